//! Reads the JSON lines that `export` writes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use krige_client::Spool;
use krige_core::{Given, Spec, TrialId};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Entries;
use super::entry::{Entry, Wanted, is_missing};

#[derive(Deserialize)]
struct Line<'a> {
    id: Option<TrialId>,
    #[serde(default)]
    state: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    metrics: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    reason: String,
}

pub fn entries(text: Spool, spec: Arc<Spec>, wanted: Wanted) -> Entries {
    let entry = move |text: &str, line: u64| {
        if text.trim_start().starts_with(r#"{"krige_backup""#) {
            return Err("this is a backup; `krige restore` takes it".into());
        }
        let problem = |cause: String| {
            format!(r#"line {line}: {cause}; expected a line such as {{"params": {{...}}, "metrics": {{...}}}}"#)
        };
        let Line { id, state, params, metrics, reason } =
            serde_json::from_str(text).map_err(|error| problem(error.to_string()))?;
        if id.is_none() && metrics.is_none() && !spec.objectives.is_empty() {
            return Err(problem("it has no `metrics`".into()));
        }
        let state = state.to_lowercase();
        if !wanted(id, &state) {
            return Ok(None);
        }
        let params = Given::from_json(&spec.space, params.map_or("{}", RawValue::get))
            .map_err(|error| problem(error.to_string()))?;
        let mut entry = Entry { line, id, state, params, reason, ..Entry::default() };
        for (name, value) in metrics.into_iter().flatten() {
            match value.as_f64() {
                Some(number) => drop(entry.metrics.insert(name, number)),
                None if value.is_null() || value.as_str().is_some_and(is_missing) => {
                    entry.has_gap |= spec.judged_metrics().any(|judged| judged == name);
                }
                None => return Err(format!("line {line}: {name} = {:.60} is not a number", value.to_string())),
            }
        }
        Ok(Some(entry))
    };
    Box::new(BufReader::with_capacity(1 << 16, text).lines().zip(1..).filter_map(move |(text, line)| match text {
        Ok(text) if text.trim().is_empty() => None,
        Ok(text) => entry(&text, line).transpose(),
        Err(error) => Some(Err(error.to_string())),
    }))
}

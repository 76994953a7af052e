//! Writes trials as CSV.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::iter::once;

use csv::ByteRecord;
use krige_client::{Client, Error, Result, Spool};
use krige_core::{Metrics, Params, Spec, Trial, TrialId};
use serde_json::Value;

use super::console::output_error;
use super::export::for_each_exported;

/// The titles of the parameters and of `metrics`, kept apart from each other and from the fixed columns.
fn titles(spec: &Spec, metrics: &[String]) -> Vec<String> {
    let is_ours =
        |name: &str| ["id", "state", "reason"].contains(&name) || (name == "feasible" && !spec.constraints.is_empty());
    let title =
        |name: &str, is_taken: bool, group: &str| if is_taken { format!("{group}.{name}") } else { as_text(name) };
    let params = spec.space.names().map(|name| title(name, is_ours(name), "params"));
    let is_param = |name: &str| spec.space.names().any(|param| param == name);
    params.chain(metrics.iter().map(|name| title(name, is_ours(name) || is_param(name), "metrics"))).collect()
}

fn unwritten(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => output_error(error),
        other => output_error(io::Error::other(format!("{other:?}"))),
    }
}

fn write_rows(rows: impl Iterator<Item = Result<ByteRecord>>) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(io::stdout());
    for row in rows {
        writer.write_byte_record(&row?).map_err(unwritten)?;
    }
    writer.flush().map_err(output_error)
}

/// Points to run by hand, with blank columns for their results.
pub fn write_batch(spec: &Spec, points: &[(TrialId, Params)]) -> Result<()> {
    let metrics = spec.distinct_metrics();
    let row = |(id, params): &(TrialId, Params)| {
        let cells = spec.space.names().map(|name| cell(params.get(name)));
        once(id.to_string()).chain(cells).chain(vec![String::new(); metrics.len()]).collect()
    };
    write_rows(once(once("id".into()).chain(titles(spec, &metrics)).collect()).chain(points.iter().map(row)).map(Ok))
}

/// What a row has for the columns that are known only once all have been seen: its metrics, and the parameters that
/// an update has removed. Between those stand its last fixed cells, and after them its duration and origin.
type Rest = (Metrics, Vec<String>, BTreeMap<String, Value>, [String; 2]);

pub async fn write_trials(client: &Client, spec: &Spec, only_best: bool) -> Result<()> {
    let (mut others, mut former, has_constraints) = (BTreeSet::new(), BTreeSet::new(), !spec.constraints.is_empty());
    let (spool, names) = (Spool::new()?, BTreeSet::from_iter(spec.space.names()));
    let mut waiting = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(spool.writer());
    let keep = |trial: Trial| {
        let all = trial.params.outside().cloned().unwrap_or_default();
        let dropped: BTreeMap<_, _> = all.into_iter().filter(|(name, _)| !names.contains(name.as_str())).collect();
        let feasible = has_constraints.then(|| cell(spec.keeps_constraints(&trial).map(Value::from).as_ref()));
        let end = feasible.into_iter().chain([trial.reason().map(as_text).unwrap_or_default()]).collect();
        former.extend(dropped.keys().cloned());
        others.extend(trial.metrics.keys().cloned());
        let last = [cell(trial.duration().map(Value::from).as_ref()), trial.origin.to_string()];
        let rest: Rest = (trial.metrics, end, dropped, last);
        let params = (0..names.len()).map(|index| cell(spec.space.value(&trial.params, index).as_ref()));
        let row = [trial.id.to_string(), trial.state.to_string()].into_iter().chain(params);
        waiting.write_record(row.chain([serde_json::to_string(&rest).expect("it is JSON")])).map_err(Spool::failed)
    };
    for_each_exported(client, spec, only_best, keep).await?;
    waiting.flush().map_err(Spool::failed)?;

    let mut metrics = spec.distinct_metrics();
    others.retain(|name| !metrics.contains(name));
    metrics.extend(others);
    let end = has_constraints.then_some("feasible").into_iter().chain(["reason"]).map(String::from);
    let end = end.chain(former.iter().map(|name| format!("params.{name}")));
    // If trials have the metric `duration`, that column is theirs.
    let has_duration = metrics.iter().any(|name| name == Spec::DURATION);
    let is_taken = |name: &str| names.contains(name) || metrics.iter().any(|metric| metric == name);
    let last =
        [Spec::DURATION, "origin"].map(|name| if is_taken(name) { format!("trial.{name}") } else { name.into() });
    let end = end.chain(last.into_iter().skip(has_duration.into()));
    let header = ["id".into(), "state".into()].into_iter().chain(titles(spec, &metrics)).chain(end).collect();
    let whole = |row: csv::Result<ByteRecord>| {
        let mut row = row.map_err(Spool::failed)?;
        let (values, end, dropped, last): Rest = serde_json::from_slice(&row[row.len() - 1]).map_err(Spool::failed)?;
        row.truncate(row.len() - 1);
        row.extend(metrics.iter().map(|name| cell(values.get(name).copied().map(Value::from).as_ref())).chain(end));
        row.extend(former.iter().map(|name| cell(dropped.get(name))));
        row.extend(last.into_iter().skip(has_duration.into()));
        Ok(row)
    };
    let rows =
        csv::ReaderBuilder::new().has_headers(false).buffer_capacity(1 << 16).from_reader(spool).into_byte_records();
    write_rows(once(Ok(header)).chain(rows.map(whole)))
}

/// Text that would read as another value, or as none, keeps its JSON quotes: `1` and `"1"` stay apart.
fn cell(value: Option<&Value>) -> String {
    match value {
        None => String::new(),
        Some(Value::String(text)) if !text.is_empty() && serde_json::from_str::<Value>(text).is_err() => as_text(text),
        Some(value) => serde_json::to_string(value).expect("it is JSON"),
    }
}

/// A leading apostrophe stops a spreadsheet from running text as a formula.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@', '\'']) { format!("'{text}") } else { text.to_owned() }
}

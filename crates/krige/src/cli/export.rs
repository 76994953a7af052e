//! `export`

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use krige_client::{Client, Result};
use krige_core::{Params, Spec, Trial, TrialState};
use serde::Serialize;
use serde_json::Value;

use super::args::Format;
use super::console::output_error;

pub async fn export(client: &Client, name: &str, format: Format) -> Result<()> {
    let spec = client.study(name).await?.spec;
    let mut output = BufWriter::new(io::stdout());
    match format {
        Format::Jsonl => {
            client
                .for_each_trial(&spec, &[], |trial| writeln!(output, "{}", json_line(&trial)).map_err(output_error))
                .await?
        }
        Format::Csv => write_csv(client, &spec, &mut output).await?,
    }
    output.flush().map_err(output_error)
}

fn reason(trial: &Trial<Params>) -> Option<&str> {
    trial.failure().filter(|_| trial.state == TrialState::Failed).map(|(reason, _)| reason)
}

pub fn json_line(trial: &Trial<Params>) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        trial: &'a Trial<Params>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
    }
    serde_json::to_string(&Line { trial, reason: reason(trial) }).expect("a trial is JSON")
}

async fn write_csv(client: &Client, spec: &Spec, output: impl Write) -> Result<()> {
    // The header needs every metric's name, so the rows wait.
    let (mut rows, mut others) = (Vec::new(), BTreeSet::new());
    client
        .for_each_trial(spec, &[], |trial| {
            let start =
                [trial.id.to_string(), trial.state.to_string()].into_iter().chain(trial.params.values().map(cell));
            others.extend(trial.metrics.keys().cloned());
            rows.push((
                start.collect::<csv::StringRecord>(),
                reason(&trial).map(as_text).unwrap_or_default(),
                trial.metrics,
            ));
            Ok(())
        })
        .await?;
    let mut metrics: Vec<String> = spec.objectives.iter().map(|objective| objective.name.clone()).collect();
    others.retain(|name| !metrics.contains(name));
    metrics.extend(others);

    let is_ours = |name: &str| ["id", "state", "reason"].contains(&name);
    let column =
        |name: &str, is_taken: bool, group: &str| if is_taken { format!("{group}.{name}") } else { as_text(name) };
    let params = spec.space.names().map(|name| column(name, is_ours(name), "params"));
    let results = metrics
        .iter()
        .map(|name| column(name, is_ours(name) || spec.space.names().any(|param| param == name), "metrics"));
    let mut writer = csv::Writer::from_writer(output);
    let failed = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => output_error(error),
        other => output_error(io::Error::other(format!("{other:?}"))),
    };
    writer
        .write_record(["id".into(), "state".into()].into_iter().chain(params).chain(results).chain(["reason".into()]))
        .map_err(failed)?;
    for (mut row, reason, values) in rows {
        row.extend(metrics.iter().map(|name| values.get(name).map(|&value| cell(&value.into())).unwrap_or_default()));
        row.push_field(&reason);
        writer.write_record(&row).map_err(failed)?;
    }
    writer.flush().map_err(output_error)
}

/// Text that would read as another value, or as none, keeps its JSON quotes: `1` and `"1"` stay apart.
fn cell(value: &Value) -> String {
    match value {
        Value::String(text) if !text.is_empty() && serde_json::from_str::<Value>(text).is_err() => as_text(text),
        _ => value.to_string(),
    }
}

/// A leading apostrophe stops a spreadsheet from running text as a formula.
fn as_text(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@', '\'']) { format!("'{text}") } else { text.to_owned() }
}

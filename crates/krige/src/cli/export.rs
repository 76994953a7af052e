//! `export`

use std::io::{self, BufWriter, Write};

use krige_client::{Client, Result};
use krige_core::{Named, Spec, Trial};
use serde::Serialize;

use super::args::Format;
use super::console::output_error;
use super::sheets;

pub async fn export(client: &Client, name: &str, format: Format, only_best: bool) -> Result<()> {
    let spec = client.study(name).await?.spec;
    if matches!(format, Format::Csv) {
        return sheets::write_trials(client, &spec, only_best).await;
    }
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout());
    for_each_exported(client, &spec, only_best, |trial| {
        writeln!(output, "{}", json_line(&trial, &spec)).map_err(output_error)
    })
    .await?;
    output.flush().map_err(output_error)
}

pub async fn for_each_exported(
    client: &Client,
    spec: &Spec,
    only_best: bool,
    visit: impl FnMut(Trial) -> Result<()>,
) -> Result<()> {
    match only_best {
        true => client.best(spec).await?.into_iter().try_for_each(visit),
        false => client.for_each_trial(spec, 0, &[], visit).await,
    }
}

pub fn json_line(trial: &Trial, spec: &Spec) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        trial: Trial<Named<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        feasible: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        duration: Option<f64>,
    }
    let (feasible, reason) = (spec.keeps_constraints(trial), trial.reason());
    let line = Line {
        trial: trial.with_params(Named(&spec.space, &trial.params)),
        feasible,
        reason,
        duration: trial.duration(),
    };
    serde_json::to_string(&line).expect("a trial is JSON")
}

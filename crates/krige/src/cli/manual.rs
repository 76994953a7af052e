//! `ask` and `tell`, for a shell script or a lab bench.

use krige_client::{Client, Kind, Result};
use krige_core::{Metrics, Outcome, Spec, TrialState};
use krige_proto::{AskStatus, TellRequest, params_from_wire};
use serde_json::json;

use super::args::Tell;
use super::console::print;

pub async fn ask(client: &Client, name: &str, count: u32) -> Result<()> {
    let spec = client.study(name).await?.spec;
    let response = client.ask_without_lease(name, count).await?;
    let advice =
        if response.status() == AskStatus::Paused { "\nThe study is paused; `krige resume` goes on." } else { "" };
    match response.assignments.len() {
        0 => return Err(Kind::Other.because(format!("there is no point to give: {}{advice}", response.reason))),
        given if given < count as usize => tracing::info!("only {given} of {count}: {}{advice}", response.reason),
        _ => {}
    }
    for assignment in response.assignments {
        print(
            json!({ "id": assignment.trial_id, "params": spec.space.in_order(params_from_wire(assignment.params)?) }),
        )?;
    }
    Ok(())
}

pub async fn tell(client: &Client, Tell { name, id, metrics, fail, release }: Tell) -> Result<()> {
    let spec = client.study(&name).await?.spec;
    let outcome = match fail {
        Some(reason) => Outcome::Failed { reason, log_tail: String::new() },
        None if release => Outcome::Released,
        None => Outcome::Completed { metrics: parse_metrics(&metrics, &spec)? },
    };
    let attempt_id = client.latest_attempt(&spec, id).await?;
    let request =
        TellRequest { study: name, trial_id: id, attempt_id, outcome: Some(outcome.into()), progress: Vec::new() };
    tracing::info!("trial {id} is {}", TrialState::try_from(client.tell(&request).await?.trial_state())?);
    Ok(())
}

fn parse_metrics(words: &[String], spec: &Spec) -> Result<Metrics> {
    let mut metrics = Metrics::new();
    for word in words {
        let (name, text) = word.rsplit_once('=').unwrap_or((&spec.objectives[0].name, word));
        let unreadable =
            |_| Kind::Input.because(format!("`{word}` has no number; write it as {name}=0.31, with a decimal point"));
        if metrics.insert(name.trim().to_owned(), text.trim().parse().map_err(unreadable)?).is_some() {
            return Err(Kind::Input.because(format!("`{name}` is given twice")));
        }
    }
    Ok(metrics)
}

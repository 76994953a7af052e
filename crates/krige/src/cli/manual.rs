//! `ask`, `tell` and `release`, for a shell script or a lab bench.

use krige_client::{Client, Kind, Result};
use krige_core::{Metrics, Outcome, Spec};
use krige_proto::{AskStatus, params_from_wire};
use serde_json::json;

use super::args::Tell;
use super::console::print;
use super::{COULD_NOT, DONE};

pub async fn ask(client: &Client, name: &str, count: u32) -> Result<u8> {
    let spec = client.study(name).await?.spec;
    let response = client.ask_without_lease(name, count).await?;
    let advice =
        if response.status() == AskStatus::Paused { "\nThe study is paused; `krige resume` goes on." } else { "" };
    let given = response.assignments.len();
    if given < count as usize {
        tracing::info!("{given} of {count} points given: {}{advice}", response.reason);
    }
    for assignment in response.assignments {
        print(
            json!({ "id": assignment.trial_id, "params": spec.space.in_order(params_from_wire(assignment.params)?) }),
        )?;
    }
    Ok(if given > 0 { DONE } else { COULD_NOT })
}

pub async fn tell(client: &Client, Tell { name, id, metrics, fail }: Tell) -> Result<()> {
    let spec = client.study(&name).await?.spec;
    let outcome = match fail {
        Some(reason) => Outcome::Failed { reason, log_tail: String::new() },
        None => Outcome::Completed { metrics: parse_metrics(&metrics, &spec)? },
    };
    let attempt_id = client.latest_attempt(&spec, id).await?;
    tracing::info!("trial {id} is {}", client.tell_outcome(&spec, id, attempt_id, outcome).await?);
    Ok(())
}

pub async fn release(client: &Client, name: &str, ids: &[u32]) -> Result<()> {
    let released = client.release(&client.study(name).await?.spec, ids).await?;
    tracing::info!("{} trials are queued again", released.len());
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

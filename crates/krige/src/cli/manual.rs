//! `ask`, `tell`, `release`, `retry`, `queue` and `stop`, for a shell script or a lab bench.

use krige_client::{Client, Conflicts, Kind, Result};
use krige_core::{Metrics, Outcome, Params, Report, Spec};
use krige_proto::{AskStatus, Assignment, params_from_wire};
use serde_json::json;

use super::args::{Format, Tell};
use super::console::print;
use super::{COULD_NOT, DONE, manage, sheets};
use crate::ImportOptions;

pub async fn ask(client: &Client, name: &str, count: u32, format: Format) -> Result<u8> {
    let spec = client.study(name).await?.spec;
    let response = client.ask_without_lease(name, count).await?;
    let advice =
        if response.status() == AskStatus::Paused { "\nThe study is paused; `krige resume` goes on." } else { "" };
    let given = response.assignments.len();
    if given < count as usize {
        tracing::info!("{given} of {count} points given: {}{advice}", response.reason);
    }
    let point =
        |assignment: Assignment| Ok((assignment.trial_id, spec.space.in_order(params_from_wire(assignment.params)?)));
    let points = response.assignments.into_iter().map(point).collect::<Result<Vec<_>>>()?;
    match format {
        _ if given == 0 => return Ok(COULD_NOT),
        Format::Jsonl => points.iter().try_for_each(|(id, params)| print(json!({ "id": id, "params": params })))?,
        Format::Csv => sheets::write_batch(&spec, &points)?,
    }
    Ok(DONE)
}

pub async fn tell(client: &Client, Tell { name, subject, metrics, fail, correct, step }: Tell) -> Result<()> {
    let is_bare = metrics.is_empty() && fail.is_none();
    let id = match subject.to_str().and_then(|id| id.parse().ok()) {
        None if is_bare && step.is_none() => {
            let conflicts = Conflicts { correct, repeat: false };
            return manage::import(client, &name, &subject, ImportOptions { by_id: true, conflicts }).await;
        }
        None => return Err(Kind::Input.because(format!("`{}` is not a trial's id", subject.display()))),
        Some(_) if is_bare => return Err(Kind::Input.because("give the result, such as loss=0.31, or --fail")),
        Some(id) => id,
    };
    let spec = client.study(&name).await?.spec;
    let metrics = parse_metrics(&metrics, &spec)?;
    if let Some(step) = step {
        let stops =
            client.report(&name, id, client.latest_attempt(&spec, id).await?, Report::new(step, metrics)).await?;
        return print(if stops { "stop" } else { "continue" });
    }
    let outcome =
        fail.map_or(Outcome::Completed { metrics }, |reason| Outcome::Failed { reason, log_tail: String::new() });
    let state = match correct {
        true => client.correct(&name, id, outcome).await?,
        false => client.tell_outcome(&spec, id, client.latest_attempt(&spec, id).await?, outcome).await?,
    };
    tracing::info!("trial {id} is {}{state}", if correct { "corrected, and " } else { "" });
    Ok(())
}

pub async fn release(client: &Client, name: &str, ids: &[u32]) -> Result<()> {
    let released = client.release(&client.study(name).await?.spec, ids).await?;
    tracing::info!("trials queued again: {}", released.len());
    Ok(())
}

pub async fn retry(client: &Client, name: &str, ids: &[u32]) -> Result<()> {
    tracing::info!("trials queued again: {}", client.retry_failed(&client.study(name).await?.spec, ids).await?.len());
    Ok(())
}

/// With `like_best`, parameters that `words` leave out are as in the best trial.
pub async fn read_point(client: &Client, spec: &Spec, words: &[String], like_best: bool) -> Result<Params> {
    let given = manage::read_params(words, spec)?;
    if !like_best {
        return Ok(given);
    }
    let none = || Kind::Other.because(format!("`{}` has no best trial yet", spec.name));
    let best = client.best(spec).await?.into_iter().next().ok_or_else(none)?.params;
    // An update may have removed some of its parameters.
    let kept = spec
        .space
        .names()
        .enumerate()
        .filter_map(|(index, name)| Some((name.to_owned(), spec.space.value(&best, index)?)));
    Ok(kept.chain(given).collect())
}

pub async fn queue(client: &Client, name: &str, words: &[String], like_best: bool) -> Result<()> {
    let params = read_point(client, &client.study(name).await?.spec, words, like_best).await?;
    print(client.queue(name, params).await?)
}

pub async fn stop(client: &Client, name: &str, ids: &[u32]) -> Result<()> {
    for &id in ids {
        tracing::info!("trial {id} is {}", client.stop(name, id).await?);
    }
    Ok(())
}

fn parse_metrics(words: &[String], spec: &Spec) -> Result<Metrics> {
    let mut metrics = Metrics::new();
    for word in words {
        let nameless = || {
            Kind::Input.because(format!("the study has several objectives; write `{}={word}`", spec.objectives[0].name))
        };
        let (name, text) =
            word.rsplit_once('=').or(spec.lone_objective().map(|name| (name, &**word))).ok_or_else(nameless)?;
        let unreadable =
            |_| Kind::Input.because(format!("`{word}` has no number; write it as {name}=0.31, with a decimal point"));
        let judged = |is_same: fn(&str, &str) -> bool| spec.judged_metrics().find(|known| is_same(known, name.trim()));
        let name = judged(str::eq).or(judged(str::eq_ignore_ascii_case)).unwrap_or(name.trim());
        if metrics.insert(name.to_owned(), text.trim().parse().map_err(unreadable)?).is_some() {
            return Err(Kind::Input.because(format!("`{name}` is given twice")));
        }
    }
    Ok(metrics)
}

//! `list`, `status`, `best` and `logs`

use std::iter::once;
use std::path::Path;
use std::time::{Duration, SystemTime};

use comfy_table::{Row, Table, presets};
use krige_client::{Client, Kind, Result, Study, StudyFolder};
use krige_core::{Counts, Origin, Outcome, Params, Spec, StudyState, Summary, Trial, TrialState, display_value};
use serde_json::json;

use super::args::Look;
use super::console::{output_error, print};
use super::export::json_line;
use crate::Session;

const MOST_RUNNING_SHOWN: u32 = 20;

pub fn table(rows: impl IntoIterator<Item = impl Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Six significant digits, for a glance.
pub fn rounded(value: f64) -> String {
    json!(format!("{value:.5e}").parse().unwrap_or(value)).to_string()
}

pub fn params_line(params: &Params) -> String {
    let short = |value: &serde_json::Value| {
        value.as_f64().filter(|_| value.is_f64()).map_or_else(|| display_value(value), rounded)
    };
    params.iter().map(|(name, value)| format!("{name}={}", short(value))).collect::<Vec<_>>().join(" ")
}

/// An objective's value, with the model's estimate beside it if there is one.
fn value<P>(trial: &Trial<P>, name: &str, show: fn(f64) -> String) -> String {
    let estimate = trial.estimate.get(name).map(|it| format!(" (estimated {} ± {:.2e})", rounded(it.mean), it.spread));
    trial.metrics.get(name).map_or("-".into(), |&value| show(value)) + &estimate.unwrap_or_default()
}

pub fn best_value(Study { spec, summary, .. }: &Study) -> String {
    match (summary.best.first(), &spec.objectives[..]) {
        (None, _) => "-".into(),
        (Some(trial), [only]) => format!("{}={}{}", only.name, value(trial, &only.name, rounded), source(trial)),
        _ if summary.best.iter().any(|trial| trial.origin == Origin::Added) => {
            format!("a front of {} trials, with imported ones", summary.best_count)
        }
        _ => format!("a front of {} trials", summary.best_count),
    }
}

/// A score from other data or another day must not pass for one that this study measured.
fn source<P>(trial: &Trial<P>) -> &'static str {
    if trial.origin == Origin::Added { " (imported)" } else { "" }
}

/// The best trial that ran here, if an imported result leads.
fn best_own(Study { spec, summary, .. }: &Study) -> Option<String> {
    let name = &spec.objectives[0].name;
    summary.best_own.as_ref().map(|trial| format!("{name}={} (trial {})", value(trial, name, rounded), trial.id))
}

fn done(summary: &Summary) -> String {
    format!("{}{}", summary.counts.done(), summary.budget.map(|budget| format!("/{budget}")).unwrap_or_default())
}

pub async fn print_best(client: &Client, best: &[Trial], spec: &Spec) -> Result<()> {
    let Some(trial) = best.first() else { return Ok(()) };
    if spec.objectives.len() > 1 {
        let judged = spec.distinct_metrics();
        let names = || judged.iter();
        let row = |trial: &Trial| {
            once(format!("{}{}", trial.id, source(trial)))
                .chain(names().map(|name| value(trial, name, rounded)))
                .chain([params_line(&spec.space.named(&trial.params))])
                .collect()
        };
        let header: Vec<String> = once("TRIAL".into()).chain(names().cloned()).chain(["PARAMS".into()]).collect();
        return print(table(once(header).chain(best.iter().map(row))));
    }
    let metrics: Vec<String> =
        trial.metrics.keys().map(|name| format!("{name}={}", value(trial, name, |it| json!(it).to_string()))).collect();
    print(format!("best trial {}{}: {}", trial.id, source(trial), metrics.join(" ")))?;
    spec.space.named(&trial.params).iter().try_for_each(|(name, value)| print(format!("  {name} = {value}")))?;
    if trial.origin == Origin::Added {
        let own = best_own(&client.rated_study(&spec.name).await?);
        let own = own.map(|own| format!(", where the best is {own}")).unwrap_or_default();
        tracing::info!(
            "that result was not measured in this study{own}; `krige queue {} --best` runs its point here",
            spec.name
        );
    }
    let params = spec.space.params.iter().zip(trial.params.coordinates());
    let bounded =
        Vec::from_iter(params.filter(|(param, x)| param.domain.bound_at(**x).is_some()).map(|(param, _)| &*param.name));
    if !bounded.is_empty() {
        tracing::info!("on a bound, beyond which better values may lie: {:.300}", bounded.join(", "));
    }
    Ok(())
}

/// A list fits no model for a study whose best trial does not depend on one.
async fn listed(client: &Client, name: &str) -> Result<Study> {
    let study = client.study(name).await?;
    Ok(if study.spec.search.repeats { client.rated_study(name).await? } else { study })
}

pub async fn list(client: &Client, as_json: bool) -> Result<()> {
    let summaries = match client.studies().await {
        Err(error) if error.kind == Kind::Missing => Vec::new(),
        summaries => summaries?,
    };
    if as_json {
        return summaries.iter().try_for_each(|summary| print(json!(summary)));
    }
    let mut rows = vec![["NAME", "STATE", "DONE", "RUNNING", "FAILED", "BEST"].map(String::from)];
    for summary in summaries {
        let Counts { running, failed, .. } = summary.counts;
        // One study that cannot be read must not hide the others.
        let study = listed(client, &summary.name).await.inspect_err(|error| tracing::warn!("{error}"));
        let best = study.map_or("?".into(), |study| best_value(&study));
        rows.push([
            summary.name.clone(),
            summary.state.to_string(),
            done(&summary),
            running.to_string(),
            failed.to_string(),
            best,
        ]);
    }
    print(table(rows))
}

/// Such as `1h 30m spent, 30m left`; `None` until there is something to say.
pub fn compute(summary: &Summary) -> Option<String> {
    let shown = |seconds: f64| match seconds.round() as u64 {
        whole @ ..3600 => humantime::format_duration(Duration::from_secs(whole)).to_string(),
        // Compute is bought by the hour, not by the day.
        whole => format!("{}h {}m", whole / 3600, whole / 60 % 60),
    };
    let spent = format!("{} spent", shown(summary.compute_spent));
    match summary.compute_left {
        Some(left) => Some(format!("{spent}, {} left", shown(left))),
        None => (summary.compute_spent >= 1.0).then_some(spent),
    }
}

pub async fn status(session: &Session, Look { name, json: as_json }: &Look) -> Result<()> {
    let client = &session.client;
    let mut study = client.rated_study(name).await?;
    let (running, more) = client.page(&study.spec, 0, MOST_RUNNING_SHOWN, &[TrialState::Running]).await?;
    let is_by_hand =
        !running.is_empty() && running.iter().all(|trial| trial.attempts.last().is_some_and(|last| !last.leased));
    if study.summary.state == StudyState::Active && !is_by_hand && session.is_owner().await {
        let nobody = "no coordinator is running, so workers wait; start `krige serve` or `krige run`";
        let reasons = [nobody, &study.summary.reason].into_iter().filter(|reason| !reason.is_empty());
        study.summary.reason = reasons.collect::<Vec<_>>().join("\n");
    }
    let summary = &study.summary;
    if *as_json {
        let (mut document, named) =
            (json!(summary), running.iter().map(|it| it.with_params(study.spec.space.named(&it.params))));
        (document["running"], document["spec"]) = (json!(Vec::from_iter(named)), study.spec.to_json());
        return print(document);
    }
    let counts = summary.counts.by_name().into_iter().filter(|(_, count)| *count > 0);
    let counts: Vec<String> = counts.map(|(state, count)| format!("{count} {state}")).collect();
    let best = match &summary.best[..] {
        [] if summary.counts.completed > 0 => Some("no trial has kept the constraints yet".into()),
        [] => None,
        [only] => Some(format!("{} (trial {})", best_value(&study), only.id)),
        _ => Some(best_value(&study)),
    };
    let rows = [
        ("study", summary.name.clone()),
        ("state", summary.state.to_string()),
        ("why", summary.reason.clone()),
        ("done", done(summary)),
        ("trials", counts.join(", ")),
        ("compute", compute(summary).unwrap_or_default()),
        ("best", best.unwrap_or_default()),
        ("best run here", best_own(&study).unwrap_or_default()),
        (
            "waiting",
            if summary.waiting > 0 {
                format!("workers have asked for {} more", summary.waiting)
            } else {
                String::new()
            },
        ),
        ("kernel", summary.kernels.join("\n")),
        ("search", summary.fallback.clone().unwrap_or_default()),
    ];
    print(table(rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| [label.to_owned(), text])))?;
    if running.is_empty() {
        return Ok(());
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let row = |trial: &Trial| {
        let attempt = trial.attempts.last()?;
        let age = humantime::format_duration(Duration::from_secs(now.saturating_sub(attempt.started_at / 1000)));
        Some([
            trial.id.to_string(),
            age.to_string(),
            format!("{:?}", attempt.worker),
            if attempt.leased { "yes" } else { "no" }.into(),
        ])
    };
    let header = ["RUNNING", "FOR", "WORKER", "LEASE"].map(String::from);
    print(format!("\n{}{}", table(once(header).chain(running.iter().filter_map(row))), if more { "\n..." } else { "" }))
}

pub async fn best(client: &Client, Look { name, json: as_json }: &Look) -> Result<()> {
    let Study { spec, summary, .. } = client.study(name).await?;
    let best = client.best(&spec).await?;
    match summary.counts.completed + summary.counts.added {
        _ if !best.is_empty() && *as_json => best.iter().try_for_each(|trial| print(json_line(trial, &spec))),
        _ if !best.is_empty() => print_best(client, &best, &spec).await,
        1.. if !spec.constraints.is_empty() => {
            Err(Kind::Other.because(format!("no trial of `{name}` has kept the constraints yet")))
        }
        _ => Err(Kind::Other.because(format!("no trial of `{name}` has completed yet"))),
    }
}

pub async fn logs(client: &Client, dir: &Path, name: &str, id: u32, number: Option<u32>) -> Result<()> {
    let study = client.study(name).await?;
    let trial = client.trial(&study.spec, id).await?;
    let number = number.unwrap_or(trial.attempts.len() as u32);
    let attempt = number.checked_sub(1).and_then(|index| trial.attempts.get(index as usize));
    let attempt = attempt
        .ok_or_else(|| Kind::Missing.because(format!("trial {id} has had {} attempts", trial.attempts.len())))?;
    let path = StudyFolder::new(dir, &study.summary.uid)?.trial(id, &trial.attempts[0].id).log(number);
    match (std::fs::File::open(&path), &attempt.outcome) {
        (Ok(mut log), _) => drop(std::io::copy(&mut log, &mut std::io::stdout()).map_err(output_error)?),
        // The log is on the worker's disk, but the coordinator has its end.
        (Err(_), Some(Outcome::Failed { log_tail, .. })) => print(log_tail)?,
        (Err(error), _) => {
            return Err(Kind::Other.at(&path)(format!("{error}; the trial went to {:?}", attempt.worker)));
        }
    }
    if let Some(Outcome::Failed { reason, .. }) = &attempt.outcome {
        tracing::info!("trial {id} failed: {reason}");
    }
    if let Some(reason) = &attempt.stop_reason {
        tracing::info!("trial {id} was {reason}");
    }
    Ok(())
}

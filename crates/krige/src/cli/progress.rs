//! Shows how a study is going while a worker runs: a bar on a terminal, and an occasional line in a log.

use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use krige_client::{Client, Study};
use krige_core::{Counts, StudyState, Summary, TrialId};
use tokio::time::{Instant, sleep, timeout};

use super::console::BARS;
use super::inspect::{best_value, compute, params_line};

const BAR_STEPS: u64 = 1000;
const BAR_INTERVAL: Duration = Duration::from_millis(200);
/// A log's lines start this close together, and thin out to the longest interval.
const LOG_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

struct Display {
    bar: ProgressBar,
    began: Instant,
    done_at_start: u32,
    shown: (Counts, Option<TrialId>),
}

/// Shows the study's progress until `work` ends. Also returns how the study then stands, if a coordinator says.
pub async fn show<T>(client: &Client, study: Study, work: impl Future<Output = T>) -> (T, Option<Summary>) {
    let has_end = study.spec.budget.is_some() || study.spec.compute_limit.is_some();
    let template = if has_end { "{bar:10} {wide_msg}" } else { "{spinner} {wide_msg}" };
    let bar = BARS.add(ProgressBar::no_length().with_style(ProgressStyle::with_template(template).expect("valid")));
    let shown = (study.summary.counts, study.summary.best.first().map(|trial| trial.id));
    let mut display = Display { bar, began: Instant::now(), done_at_start: shown.0.done(), shown };
    let client = client.with_patience(Duration::ZERO);
    let follow = async {
        loop {
            let (shortest, longest) = LOG_INTERVALS;
            sleep(if BARS.is_hidden() { (display.began.elapsed() / 4).clamp(shortest, longest) } else { BAR_INTERVAL })
                .await;
            if let Ok(study) = client.study(&study.spec.name).await {
                display.update(&study, false);
            }
        }
    };
    let result = tokio::select! { result = work => result, never = follow => never };
    display.bar.finish_and_clear();
    if let Ok(Ok(study)) = timeout(Duration::from_secs(1), client.study(&study.spec.name)).await {
        display.update(&study, true);
        return (result, Some(study.summary));
    }
    (result, None)
}

impl Display {
    fn update(&mut self, study: &Study, is_last: bool) {
        let (counts, best) = (study.summary.counts, study.summary.best.first());
        if let Some(trial) =
            best.filter(|trial| Some(trial.id) != self.shown.1 && !is_last && study.spec.objectives.len() == 1)
        {
            tracing::info!("trial {} leads with {}: {:.200}", trial.id, best_value(study), params_line(&trial.params));
        }
        let of_budget = study.summary.budget.map(|budget| format!("/{budget}")).unwrap_or_default();
        let mut line =
            format!("{}{of_budget} done, {} running, {} failed", counts.done(), counts.running, counts.failed);
        if let Some(compute) = compute(&study.summary).filter(|_| study.spec.compute_limit.is_some()) {
            line += &format!(", compute {compute}");
        }
        if best.is_some() {
            // Under noise the final choice is the model's, and may be another.
            line +=
                &format!(", {}: {}", if study.spec.search.repeats { "best seen" } else { "best" }, best_value(study));
        }
        let left = study.summary.budget.map_or(0, |budget| budget.saturating_sub(counts.done()));
        let is_by_budget = study.spec.compute_limit.is_none();
        if left > 0
            && is_by_budget
            && study.summary.state == StudyState::Active
            && counts.done() > self.done_at_start
            && !is_last
        {
            let share = f64::from(left) / f64::from(counts.done() - self.done_at_start);
            line += &format!(", {:#} left", HumanDuration(self.began.elapsed().mul_f64(share)));
        }
        if is_last || (BARS.is_hidden() && counts != self.shown.0) {
            tracing::info!("{line}");
        } else {
            let by_budget = study.summary.budget.map(|budget| f64::from(counts.done()) / f64::from(budget));
            let by_compute = study.spec.compute_limit.map(|limit| study.summary.compute_spent / limit.as_secs_f64());
            self.bar.set_length(BAR_STEPS);
            self.bar.set_position((by_budget.unwrap_or(0.0).max(by_compute.unwrap_or(0.0)) * BAR_STEPS as f64) as u64);
            self.bar.set_message(line);
        }
        self.shown = (counts, best.map(|trial| trial.id));
    }
}

//! Whatever the rule, a trial that beats all others at every step is never stopped; and one far behind is.

use std::sync::Arc;

use krige_core::{Origin, Report, Spec, Trial, TrialState};
use krige_search::Searcher;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

#[derive(Clone, Copy, Debug)]
enum Habit {
    Plain,
    /// A curve that swings from step to step by far more than trials differ.
    Jagged,
    /// Several values for each step, the first ones much worse.
    Batches,
    /// Three passes over the steps, each easier than the last.
    Folds,
    /// A fifth of the reports, and all of the first ones, never arrive.
    Lossy,
    /// Nineteen other metrics.
    Wide,
    /// Each step first has `nan`, and then its value.
    Placeholder,
    /// Two steps in three have no evaluation, and give `nan`.
    Sparse,
}

const HABITS: [Habit; 8] = [
    Habit::Plain,
    Habit::Jagged,
    Habit::Batches,
    Habit::Folds,
    Habit::Lossy,
    Habit::Wide,
    Habit::Placeholder,
    Habit::Sparse,
];

struct Race {
    searcher: Searcher,
    habit: Habit,
    length: u32,
    trials: u32,
    rng: ChaCha8Rng,
}

impl Race {
    fn new(seed: u64, habit: Habit, length: u32) -> Self {
        let stopping = [json!({}), json!({ "rule": "asha", "min_step": 1 }), json!({ "rule": "median" })]
            [seed as usize % 3]
            .clone();
        let params = json!({ "x": { "type": "float", "low": 0, "high": 1 } });
        let document = json!({ "objectives": { "score": "maximize" }, "params": params, "stopping": stopping });
        let spec = Spec::from_json(&document, "s").unwrap();
        Self { searcher: Searcher::new(&spec, seed), habit, length, trials: 0, rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    fn reports(&mut self, handicap: f64, rhythm: usize) -> Vec<Report> {
        let mut reports = Vec::new();
        for hardness in if matches!(self.habit, Habit::Folds) { &[0.3, 0.1, 0.0][..] } else { &[0.0] } {
            for step in (rhythm as u32..=self.length).step_by(rhythm).map(f64::from) {
                let swing = if matches!(self.habit, Habit::Jagged) { (step * step).sin() } else { 0.0 };
                let report = |lag: f64| {
                    let loss = handicap + hardness + swing + lag + 5.0 / step.powf(0.35);
                    Report::new(step, [("score".into(), -loss)].into())
                };
                let mut last = report(0.0);
                match self.habit {
                    Habit::Batches => reports.extend([report(2.0), report(1.0)]),
                    Habit::Lossy if step < f64::from(self.length / 20) || self.rng.random_bool(0.2) => continue,
                    Habit::Wide => last.metrics.extend((0..19).map(|index| (format!("m{index}"), 1.0))),
                    Habit::Placeholder => reports.push(report(f64::NAN)),
                    Habit::Sparse if step % (3 * rhythm) as f64 > 0.0 => last = report(f64::NAN),
                    _ => {}
                }
                reports.push(last);
            }
        }
        reports
    }

    /// Returns whether the trial was stopped.
    fn run(&mut self, handicap: f64, rhythm: usize) -> bool {
        self.trials += 1;
        let point = [1.0 / f64::from(self.trials)].into_iter().collect();
        let mut trial = Trial::queued(self.trials, point, Origin::Random);
        trial.state = TrialState::Running;
        let is_stopped = self.reports(handicap, rhythm).into_iter().any(|report| {
            trial.progress.record([report], None).is_some() && {
                self.searcher.observe_trial(Arc::new(trial.clone()));
                !self.searcher.judge(&[trial.id]).is_empty()
            }
        });
        trial.state = if is_stopped { TrialState::Stopped } else { TrialState::Completed };
        trial.metrics = trial.progress.latest();
        self.searcher.observe_trial(trial.into());
        is_stopped
    }
}

#[test]
fn a_trial_that_leads_at_every_step_is_never_stopped_and_one_far_behind_is() {
    for seed in 0..240 {
        let habit = HABITS[seed as usize / 3 % HABITS.len()];
        let length = if seed < 24 { 6000 } else { 120 };
        let mut race = Race::new(seed, habit, length);
        let has_one_rhythm = seed % 48 < 24;
        let rhythm = |race: &mut Race| if has_one_rhythm { 1 } else { race.rng.random_range(1..8) };
        for number in 0..6 {
            let rhythm = rhythm(&mut race);
            assert!(!race.run(-0.01 * f64::from(number), rhythm), "seed {seed}, {habit:?}: trial {number} was stopped");
        }
        let rhythm = rhythm(&mut race);
        assert!(race.run(20.0, rhythm), "seed {seed}, {habit:?}: a hopeless trial ran to its end");
    }
}

#[test]
fn a_trial_far_behind_is_stopped_even_with_no_step_in_common() {
    for seed in 0..3 {
        let mut race = Race::new(seed, Habit::Plain, 9000);
        let stops =
            [(0.0, 97), (-0.01, 101), (-0.02, 103), (1.0, 107)].map(|(handicap, rhythm)| race.run(handicap, rhythm));
        assert_eq!(stops, [false, false, false, true]);
    }
}

use std::collections::{HashSet, VecDeque};

use krige_core::{Origin, Params, Point, Spec};
use krige_search::{Batch, Searcher, Status};
use serde_json::{Value, json};

const MODELLED: [(&str, &str); 6] =
    [("auto", "auto"), ("thompson", "auto"), ("ei", "best"), ("ei", "mean"), ("ei", "worst"), ("ei", "believer")];

fn spec(params: Value, search: Value) -> Spec {
    let document = json!({ "budget": 20, "objectives": { "y": "minimize" }, "params": params, "search": search });
    Spec::from_json(&document, "s").unwrap()
}

fn floats(dim: usize) -> Value {
    (0..dim).map(|i| (format!("x{i}"), json!({ "type": "float", "low": 0, "high": 1 }))).collect()
}

fn number(params: &Params, name: &str) -> f64 {
    params[name].as_f64().unwrap()
}

fn bowl(params: &Params) -> f64 {
    params.values().enumerate().map(|(i, x)| (x.as_f64().unwrap() - [0.2, 0.83, 0.35][i % 3]).powi(2)).sum()
}

/// A searcher, and the workers that it feeds.
struct Run {
    spec: Spec,
    searcher: Searcher,
    running: VecDeque<(u32, Point)>,
    asked: Vec<(Point, Origin)>,
    ids: u32,
}

impl Run {
    fn new(spec: Spec, seed: u64) -> Self {
        Self { searcher: Searcher::new(&spec, seed), spec, running: VecDeque::new(), asked: Vec::new(), ids: 0 }
    }

    fn add(&mut self, coordinates: &[f64], loss: f64) {
        self.ids += 1;
        self.searcher.observe(self.ids, &coordinates.iter().copied().collect(), Status::scored(loss));
    }

    fn ask(&mut self, count: usize) -> usize {
        let Batch { proposals: batch, fallback, .. } = self.searcher.complete(Batch::new(count, 0));
        assert_eq!(fallback, None);
        for proposal in &batch {
            self.ids += 1;
            self.searcher.observe(self.ids, &proposal.point, Status::Pending);
            self.running.push_back((self.ids, proposal.point.clone()));
            self.asked.push((proposal.point.clone(), proposal.origin));
        }
        batch.len()
    }

    /// The losses, in the order that they came.
    fn optimise(&mut self, trials: usize, workers: usize, objective: impl Fn(&Params) -> f64) -> Vec<f64> {
        let mut losses = Vec::new();
        while losses.len() < trials {
            self.ask(workers - self.running.len());
            let (id, point) = self.running.pop_front().unwrap();
            let loss = objective(&self.spec.space.named(&point));
            self.searcher.observe(id, &point, if loss.is_finite() { Status::scored(loss) } else { Status::Failed });
            losses.push(loss);
        }
        losses
    }

    fn distinct(&self) -> usize {
        self.asked.iter().map(|(point, _)| point).collect::<HashSet<_>>().len()
    }
}

fn least(losses: &[f64]) -> f64 {
    losses.iter().copied().fold(f64::INFINITY, f64::min)
}

#[test]
fn every_modelled_strategy_and_kernel_beats_random_search_by_far() {
    let score = |search: Value| -> f64 {
        let run = |seed| least(&Run::new(spec(floats(4), search.clone()), seed).optimise(70, 4, bowl)).ln();
        ((0..4).map(run).sum::<f64>() / 4.0).exp()
    };
    let random = score(json!({ "strategy": "random" }));
    let strategies = MODELLED.map(|(strategy, lie)| json!({ "strategy": strategy, "lie": lie }));
    for search in strategies.into_iter().chain([json!({ "kernel": "se" }), json!({ "kernel": "matern52" })]) {
        let found = score(search.clone());
        assert!(found < random / 8.0, "{search}: {found} against {random}");
    }
}

#[test]
fn a_mixed_space_is_solved() {
    let params = json!({
        "rate": { "type": "float", "low": 1e-6, "high": 1, "log": true },
        "layers": { "type": "int", "low": 1, "high": 12 },
        "drop": { "type": "float", "low": 0, "high": 0.9, "step": 0.1 },
        "kind": { "type": "choice", "values": ["a", "b", "c", "d"] },
        "fixed": { "type": "int", "low": 3, "high": 3 },
    });
    let objective = |p: &Params| {
        let rest = (number(p, "layers") - 9.0).abs() / 4.0 + 3.0 * (number(p, "drop") - 0.2).abs();
        (number(p, "rate").log10() + 4.5).powi(2) + rest + f64::from(p["kind"] != "c")
    };
    assert!(least(&Run::new(spec(params, json!({})), 1).optimise(80, 4, objective)) < 0.05);
}

#[test]
fn a_finite_space_is_handed_out_once_and_then_ends() {
    let params = json!({ "a": { "type": "int", "low": 1, "high": 40, "log": true }, "b": { "type": "choice", "values": ["x", "y", "z"] } });
    for strategy in ["auto", "thompson", "ei", "random", "sobol", "grid"] {
        let mut run = Run::new(spec(params.clone(), json!({ "strategy": strategy })), 2);
        run.optimise(30, 5, |p| (number(p, "a") - 7.0).abs());
        run.ask(500);
        assert_eq!((run.asked.len(), run.distinct(), run.ask(1)), (120, 120, 0), "{strategy}");
    }
}

#[test]
fn a_space_of_constants_has_one_point() {
    let mut run = Run::new(spec(json!({ "a": { "type": "float", "low": 2, "high": 2 } }), json!({})), 1);
    (0..6).for_each(|i| run.add(&[0.0], i as f64));
    assert_eq!(run.ask(3), 0);
    assert_eq!(Run::new(run.spec, 1).ask(3), 1);
}

#[test]
fn a_grid_cuts_ranges_to_fit_the_budget() {
    let mut run = Run::new(spec(floats(2), json!({ "strategy": "grid" })), 1);
    assert_eq!(run.ask(100), 20);
    let firsts: Vec<f64> = run.asked.iter().step_by(4).map(|(point, _)| point.coordinates()[0]).collect();
    assert_eq!(firsts, [0.0, 0.25, 0.5, 0.75, 1.0]);
}

#[test]
fn sobol_points_fill_every_stratum_of_every_axis() {
    let mut run = Run::new(spec(floats(300), json!({ "strategy": "sobol" })), 3);
    run.ask(64);
    for axis in 0..300 {
        let strata: HashSet<u32> =
            run.asked.iter().map(|(point, _)| (point.coordinates()[axis] * 64.0) as u32).collect();
        assert_eq!(strata.len(), 64);
    }
}

#[test]
fn points_asked_one_by_one_keep_clear_of_running_trials() {
    for (strategy, lie) in MODELLED.into_iter().filter(|(strategy, _)| *strategy == "ei") {
        let mut run = Run::new(spec(floats(3), json!({ "strategy": strategy, "lie": lie })), 4);
        run.optimise(8, 1, bowl);
        (0..8).for_each(|_| assert_eq!(run.ask(1), 1));
        for (i, (_, a)) in run.running.iter().enumerate() {
            for (_, b) in run.running.iter().take(i) {
                let gap = a.coordinates().iter().zip(b.coordinates()).map(|(a, b)| (a - b).abs()).sum::<f64>();
                assert!(gap > 0.005, "{lie}: {a:?} and {b:?}");
            }
        }
    }
}

#[test]
fn a_batch_of_500_is_distinct_and_uses_both_methods() {
    let mut run = Run::new(spec(floats(5), json!({})), 5);
    run.optimise(40, 1, bowl);
    assert_eq!((run.ask(500), run.distinct()), (500, 540));
    for origin in [Origin::Ei, Origin::Thompson] {
        assert!(run.asked.iter().any(|(_, from)| *from == origin));
    }
}

#[test]
fn hostile_values_do_not_derail_the_search() {
    for hostile in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e308, f64::MAX] {
        let objective = |p: &Params| if number(p, "x0") > 0.6 { hostile } else { bowl(p) };
        let is_sound = |loss: &&f64| loss.abs() < 10.0;
        let mut wasted = 0;
        for seed in 0..4 {
            let losses = Run::new(spec(floats(3), json!({})), seed).optimise(70, 4, objective);
            assert!(losses.iter().filter(is_sound).any(|&loss| loss < 2e-3), "{hostile:e}");
            wasted += 50 - losses[20..].iter().filter(is_sound).count();
        }
        // A search that learned nothing would waste 80 of these 200.
        assert!(wasted < 45, "{hostile:e}: {wasted} trials went where trials fail");
    }
    let mut run = Run::new(spec(floats(3), json!({})), 6);
    run.add(&[0.1, 0.1, 0.1], -f64::MAX);
    run.add(&[0.9, 0.9, 0.9], f64::MAX);
    assert_eq!(run.optimise(30, 4, bowl).len(), 30);
}

#[test]
fn a_constant_objective_keeps_exploring() {
    let mut run = Run::new(spec(floats(2), json!({})), 7);
    run.optimise(80, 4, |_| 3.0);
    let cell = |(point, _): &(Point, Origin)| point.coordinates().iter().map(|x| (x * 4.0) as u8).collect::<Vec<_>>();
    assert_eq!(run.asked.iter().map(cell).collect::<HashSet<_>>().len(), 16);
}

#[test]
fn two_hundred_nearly_identical_points_do_not_trap_the_search() {
    let mut run = Run::new(spec(floats(3), json!({})), 8);
    for i in 0..200 {
        let x = [0.7 + 1e-12 * i as f64, 0.3, 0.9 - 1e-11 * (i % 7) as f64];
        run.add(&x, bowl(&run.spec.space.named(&x.into_iter().collect())));
    }
    assert!(least(&run.optimise(70, 4, bowl)) < 2e-3);
}

#[test]
fn scaling_the_objective_changes_nothing() {
    let asked = |scale: f64| {
        let mut run = Run::new(spec(floats(3), json!({})), 9);
        run.optimise(40, 4, |p| scale * bowl(p));
        run.asked
    };
    assert_eq!(asked(1.0), asked(2f64.powi(-70)));
}

#[test]
fn the_thread_count_changes_nothing() {
    let asked = |threads: usize| {
        let mut run = Run::new(spec(floats(6), json!({})), 10);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (run.optimise(120, 6, bowl), run.ask(100)));
        run.asked
    };
    assert_eq!(asked(1), asked(5));
}

#[test]
fn a_result_taken_back_leaves_no_trace() {
    let next = |detour: bool| {
        let mut run = Run::new(spec(floats(2), json!({})), 11);
        let point: Point = [0.4, 0.4].into_iter().collect();
        if detour {
            run.searcher.observe(99, &point, Status::Failed);
        }
        (0..9).for_each(|i| run.add(&[i as f64 / 9.0, (i * i % 7) as f64 / 7.0], (i as f64 - 3.0).abs()));
        run.searcher.observe(99, &point, Status::Abandoned);
        run.searcher.propose(3)
    };
    assert_eq!(next(true), next(false));
}

#[test]
fn a_long_study_leaves_a_local_optimum_and_goes_on_modelling() {
    // The basin is flat at the bottom, so nothing can improve on it.
    let mut run = Run::new(spec(floats(2), json!({})), 12);
    run.optimise(420, 4, |p| bowl(p).max(0.01));
    let origins: Vec<Origin> = run.asked[50..].iter().map(|(_, origin)| *origin).collect();
    let fresh_start = origins.iter().position(|origin| *origin == Origin::Sobol).unwrap();
    assert!(fresh_start > 250 && origins.last() == Some(&Origin::Ei));
    assert_eq!(run.distinct(), run.asked.len());
}

#[test]
fn many_poor_results_from_outside_are_no_reason_to_start_afresh() {
    let mut run = Run::new(spec(floats(2), json!({})), 13);
    run.optimise(20, 1, bowl);
    (0..400).for_each(|i| run.add(&[0.6 + i as f64 / 1000.0, (i % 20) as f64 / 50.0], 1.0));
    run.ask(1);
    assert_eq!(run.asked.last().unwrap().1, Origin::Ei);
}

#[test]
fn hyperparameters_are_learned_as_often_as_refit_every_says() {
    let fits = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let (counter, mut run) = (fits.clone(), Run::new(spec(floats(3), json!({ "refit_every": 25 })), 1));
    run.searcher = Searcher::new(&run.spec, 1).around_each_fit(std::sync::Arc::new(move |fit| {
        counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        fit()
    }));
    assert!(least(&run.optimise(110, 1, bowl)) < 1e-3);
    // At 4, 29, 54, 79 and 104 results.
    assert_eq!(fits.load(std::sync::atomic::Ordering::Relaxed), 5);
}

#[test]
fn a_model_that_panics_costs_one_batch_its_model_and_says_so() {
    let has_panicked = std::sync::atomic::AtomicBool::new(false);
    let mut run = Run::new(spec(floats(2), json!({})), 14);
    run.searcher = Searcher::new(&run.spec, 14).around_each_fit(std::sync::Arc::new(move |fit| {
        assert!(has_panicked.swap(true, std::sync::atomic::Ordering::Relaxed), "the first fit fails");
        fit()
    }));
    (0..9).for_each(|i| run.add(&[i as f64 / 9.0, (i * i % 7) as f64 / 7.0], (i as f64 - 3.0).abs()));
    let batch = run.searcher.complete(Batch::new(3, 0));
    assert_eq!(Vec::from_iter(batch.proposals.iter().map(|it| it.origin)), [Origin::Sobol; 3]);
    assert_eq!(batch.fallback.unwrap(), "the model panicked at 9 results, so Sobol points stood in");
    assert_eq!(run.searcher.propose(1)[0].origin, Origin::Ei);
}

#[test]
fn a_large_batch_comes_in_slices_and_its_later_points_are_as_spread_as_the_earlier() {
    let mut run = Run::new(spec(floats(2), json!({ "strategy": "ei" })), 15);
    run.optimise(12, 1, bowl);
    let mut batch = Batch::new(1100, 0);
    run.searcher.advance(&mut batch);
    assert!(!batch.is_done() && batch.proposals.len() < 100);
    let proposals = run.searcher.complete(batch).proposals;
    assert!(proposals.len() == 1100 && proposals.iter().all(|it| it.origin == Origin::Ei));
    let cell = |it: &krige_search::Proposal| Vec::from_iter(it.point.coordinates().iter().map(|x| (x * 1e3) as u32));
    let cells = |part: &[_]| part.iter().map(cell).collect::<HashSet<_>>().len();
    let (earlier, later) = (cells(&proposals[250..500]), cells(&proposals[850..]));
    assert!(later >= earlier, "{earlier} cells, and then {later}");
}

//! Conditions, constraints, failures, several objectives and noise, each with both ways of choosing points.

use std::collections::HashSet;

use krige_core::{Metrics, Origin, Params, Point, Spec, Trial, TrialState};
use krige_search::{Batch, Predictor, Searcher, Status, has_room, recommend};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const STRATEGIES: [&str; 2] = ["auto", "thompson"];
const WORKERS: usize = 4;

fn spec(strategy: &str, params: Value, rest: Value) -> Spec {
    let mut document =
        json!({ "objectives": { "y": "minimize" }, "params": params, "search": { "strategy": strategy } });
    document.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    Spec::from_json(&document, "s").unwrap()
}

fn floats(dim: usize) -> Value {
    (0..dim).map(|i| (format!("x{i}"), json!({ "type": "float", "low": 0, "high": 1 }))).collect()
}

fn numbers(params: &Params) -> Vec<f64> {
    params.values().filter_map(Value::as_f64).collect()
}

fn y(value: f64) -> Option<Metrics> {
    Some([("y".into(), value)].into())
}

/// `evaluate` gives `None` for a crash.
fn run(spec: &Spec, seed: u64, count: usize, mut evaluate: impl FnMut(&Params) -> Option<Metrics>) -> Vec<Trial> {
    let (mut searcher, mut trials) = (Searcher::new(spec, seed), Vec::<Trial>::new());
    for done in 0..count {
        let batch = searcher.complete(Batch::new((done + WORKERS).min(count).saturating_sub(trials.len()), 0));
        assert_eq!(batch.fallback, None);
        for proposal in batch.proposals {
            searcher.observe(trials.len() as u32 + 1, &proposal.point, Status::Pending);
            trials.push(Trial::queued(trials.len() as u32 + 1, proposal.point, proposal.origin));
        }
        let Some(trial) = trials.get_mut(done) else { break };
        (trial.state, trial.metrics) = evaluate(&spec.space.named(&trial.params))
            .map_or((TrialState::Failed, Metrics::new()), |it| (TrialState::Completed, it));
        searcher.observe(trial.id, &trial.params, Status::of(trial, spec));
    }
    trials
}

fn best(spec: &Spec, trials: &[Trial]) -> f64 {
    let feasible = trials.iter().filter(|trial| spec.is_feasible(&trial.params, &trial.metrics));
    feasible.filter_map(|trial| trial.metrics.get("y").copied()).fold(f64::INFINITY, f64::min)
}

fn observations(spec: &Spec, trials: &[Trial]) -> Vec<(u32, Point, Status)> {
    trials.iter().map(|it| (it.id, it.params.clone(), Status::of(it, spec))).collect()
}

/// Its least value is 0.
fn sphere(params: &Params) -> f64 {
    4.0 * numbers(params).iter().map(|x| (x - 0.3).powi(2)).sum::<f64>()
}

fn normals(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    move || rng.sample(rand_distr::StandardNormal)
}

fn assert_modelled(trials: &[Trial]) {
    assert!(trials[12..].iter().all(|trial| matches!(trial.origin, Origin::Ei | Origin::Thompson)));
}

#[test]
fn the_best_branch_is_found_and_tuned() {
    let float = |when: Value| json!({ "type": "float", "low": 0, "high": 1, "when": when });
    let params = json!({
        "kind": { "type": "choice", "values": ["a", "b", "c"] },
        "a": float(json!({ "kind": "a" })),
        "inner": { "type": "choice", "values": ["p", "q"], "when": { "kind": ["b", "c"] } },
        "p": float(json!({ "inner": "p" })),
        "q": float(json!({ "inner": "q" })),
    });
    for strategy in STRATEGIES {
        let spec = spec(strategy, params.clone(), json!({}));
        let trials = run(&spec, 1, 70, |p| {
            assert_eq!(p.len(), if p["kind"] == "a" { 2 } else { 3 });
            let floor = 0.2 * f64::from(p["kind"] != "c") + 0.1 * f64::from(!p.contains_key("q"));
            y(floor + (numbers(p)[0] - 0.8).powi(2))
        });
        assert_modelled(&trials);
        assert!(best(&spec, &trials) < 1e-3, "{strategy}");
    }
}

#[test]
fn a_finite_space_ends_after_each_allowed_point_has_come_once() {
    let mut params = json!({ "kind": { "type": "int", "low": 0, "high": 29 } });
    (0..30)
        .for_each(|i| params[format!("own{i}")] = json!({ "type": "int", "low": 1, "high": 5, "when": { "kind": i } }));
    for strategy in ["auto", "thompson", "random", "sobol", "grid"] {
        let spec = spec(strategy, params.clone(), json!({ "constraints": ["kind % 3 == 0", "own3 <= 2"] }));
        let trials = run(&spec, 2, 99, |p| y(numbers(p).iter().sum()));
        assert_eq!(
            (trials.len(), trials.iter().map(|it| &it.params).collect::<HashSet<_>>().len()),
            (47, 47),
            "{strategy}"
        );
    }
}

#[test]
fn a_tiny_region_is_never_left_and_its_edge_is_found() {
    // A simplex in ten dimensions fills a 3,628,800th of the cube. The optimum is (0.1, ..., 0.1), where y is 0.4.
    let sum = (0..10).map(|i| format!("x{i}")).collect::<Vec<_>>().join(" + ");
    for (strategy, sign) in [("auto", "<="), ("thompson", "<="), ("auto", "=="), ("random", "<=")] {
        let spec = spec(strategy, floats(10), json!({ "constraints": [format!("{sum} {sign} 1")] }));
        let trials = run(&spec, 3, 100, |p| {
            let total: f64 = numbers(p).iter().sum();
            assert!(if sign == "==" { (total - 1.0).abs() < 1e-9 } else { total <= 1.0 });
            y(numbers(p).iter().map(|x| (x - 0.3).powi(2)).sum())
        });
        assert_eq!(trials.len(), 100);
        if strategy != "random" {
            assert_modelled(&trials);
            assert!(best(&spec, &trials) < 0.415, "{strategy} {sign}: {}", best(&spec, &trials));
        }
    }
}

#[test]
fn impossible_constraints_are_known_and_rare_ones_are_not_mistaken_for_them() {
    let int = json!({ "type": "int", "low": 1, "high": 1000 });
    let has_room = |rules: &[&str]| {
        has_room(&spec("auto", json!({ "a": int, "b": int, "x": floats(1)["x0"] }), json!({ "constraints": rules })))
    };
    assert!(has_room(&["a * b == 991 * 997"]) && has_room(&["abs(x - 0.123) < 1e-7", "a + b <= 2"]));
    assert!(!has_room(&["a + b <= 1"]) && !has_room(&["x > 0.6", "x < 0.4"]));
}

#[test]
fn a_constraint_on_a_metric_is_learned_from_an_infeasible_start() {
    for strategy in STRATEGIES {
        let spec = spec(strategy, floats(4), json!({ "constraints": ["cost <= 0.6"] }));
        let trials = run(&spec, 4, 70, |p| {
            let x = numbers(p);
            Some([("y".into(), x.iter().map(|x| (x - 0.65).powi(2)).sum()), ("cost".into(), x.iter().sum())].into())
        });
        assert_modelled(&trials);
        assert!((1.0..1.06).contains(&best(&spec, &trials)), "{strategy}: {}", best(&spec, &trials));
    }
}

#[test]
fn search_settles_at_the_edge_of_a_crashing_region_that_the_loss_points_into() {
    let settles = |strategy| {
        let spec = spec(strategy, floats(3), json!({}));
        let evaluate =
            |p: &Params| y(numbers(p).iter().map(|x| (x - 0.8).powi(2)).sum()).filter(|_| numbers(p)[0] < 0.6);
        let runs: Vec<_> = (0..4).map(|seed| run(&spec, seed, 80, evaluate)).collect();
        let late = || runs.iter().flat_map(|trials| &trials[30..]);
        let crashes = late().filter(|it| it.state == TrialState::Failed).count();
        let far_beyond = late().filter(|it| it.params.coordinates()[0] > 0.7).count();
        let close = late().filter(|it| it.metrics.get("y").is_some_and(|&y| y < 0.07)).count();
        println!(
            "{strategy}: of 200, {crashes} crash, {far_beyond} far beyond the edge; {close} are close to the best"
        );
        [crashes < 45 && far_beyond < 20, close > 100, runs.iter().all(|trials| best(&spec, trials) < 0.055)]
    };
    assert_eq!(STRATEGIES.map(settles), [[true; 3]; 2]);
    assert_eq!(settles("random"), [false; 3], "a search that learns nothing must meet none of the bounds");
}

#[test]
fn crashes_stay_rare_long_after_search_has_converged_on_the_edge() {
    let spec = spec("auto", floats(4), json!({}));
    let trials = run(&spec, 1, 900, |p| y(sphere(p)).filter(|_| numbers(p)[0] + numbers(p)[1] > 0.8));
    let crashes = trials[300..].iter().filter(|it| it.state == TrialState::Failed).count();
    assert!(crashes < 60 && best(&spec, &trials) < 0.081, "{crashes} of 600, and {}", best(&spec, &trials));
}

#[test]
fn a_choice_whose_first_trials_crashed_by_chance_gets_a_second_chance() {
    let mut params = floats(2);
    params["kind"] = json!({ "type": "choice", "values": ["best", "b", "c"] });
    let spec = spec("auto", params, json!({}));
    for seed in 0..4 {
        let mut bad_luck = 0..3;
        let trials = run(&spec, seed, 90, |p| match p["kind"] == "best" {
            true if bad_luck.next().is_some() => None,
            is_best => y(sphere(p) + f64::from(!is_best)),
        });
        assert!(best(&spec, &trials) < 0.1, "seed {seed}");
        let broken = run(&spec, seed, 90, |p| y(sphere(p)).filter(|_| p["kind"] != "best"));
        let late_crashes = broken[30..].iter().filter(|it| it.state == TrialState::Failed).count();
        assert!(late_crashes <= 6, "seed {seed}: a choice that always crashes was tried {late_crashes} times more");
    }
}

#[test]
fn the_whole_pareto_front_is_covered() {
    // Objective j is best at its own corner, and the last axis must be 0.3 for all.
    let corner = |j: usize, x: &[f64]| {
        -(0..4).map(|i| (x[i] - f64::from(i == j)).powi(2)).sum::<f64>() - 4.0 * (x[4] - 0.3).powi(2)
    };
    // How far the worst-served objective is from its best, and the most balanced trial from the ideal one.
    let gaps = |strategy: &str, count: usize| {
        let names = || (0..count).map(|j| format!("f{j}"));
        let objectives = Value::from_iter(names().map(|name| (name, "maximize")));
        let spec = spec(strategy, floats(5), json!({ "objectives": objectives }));
        let mut gaps = [0.0; 2];
        for seed in 0..4 {
            let trials =
                run(&spec, seed, 90, |p| Some(names().zip((0..count).map(|j| corner(j, &numbers(p)))).collect()));
            let highest = |score: &dyn Fn(&Trial) -> f64| trials.iter().map(score).fold(f64::MIN, f64::max);
            let extreme = names().map(|name| -highest(&|trial| trial.metrics[&name])).fold(0.0, f64::max);
            let balanced = highest(&|trial| trial.metrics.values().copied().fold(f64::MAX, f64::min));
            gaps[0] += extreme / 4.0;
            gaps[1] += (1.0 / count as f64 - 1.0 - balanced) / 4.0;
        }
        gaps
    };
    for (strategy, count) in [("auto", 2), ("thompson", 2), ("auto", 4), ("thompson", 3)] {
        let (found, blind) = (gaps(strategy, count), gaps("random", count));
        println!("{strategy}, {count} objectives: {found:?}, and at random {blind:?}");
        assert!(found[0] < 0.6 * blind[0] && found[1] < 0.6 * blind[1]);
    }
}

#[test]
fn under_noise_the_model_picks_better_than_luck_and_its_estimate_is_fair() {
    let levels = json!({ "type": "int", "low": 0, "high": 5 });
    let spec = spec("auto", json!({ "a": levels, "b": levels }), json!({ "search": { "repeats": true } }));
    let truth = |p: &Params| 0.1 * numbers(p).iter().map(|x| (x - 1.0).powi(2)).sum::<f64>();
    let (mut picked, mut luckiest, mut bias) = (0.0, 0.0, 0.0);
    for seed in 0..12 {
        let mut normal = normals(seed);
        let trials = run(&spec, seed, 80, |p| y(truth(p) + 0.3 * normal()));
        let true_value = |trial: &Trial| truth(&spec.space.named(&trial.params));
        let choice = recommend(&spec, observations(&spec, &trials)).remove(0);
        let value = true_value(&trials[choice.trial as usize - 1]);
        (picked, bias) = (picked + value, bias + choice.estimate["y"].mean - value);
        luckiest += true_value(trials.iter().find(|trial| trial.metrics["y"] == best(&spec, &trials)).unwrap());
    }
    // The luckiest value itself is about 0.7 too low.
    assert!(
        picked < luckiest && (bias / 12.0).abs() < 0.12,
        "{picked} against {luckiest}, with a bias of {}",
        bias / 12.0
    );
}

#[test]
fn under_noise_search_and_its_pick_stay_good_past_the_models_size_and_after_a_lucky_result() {
    let spec = spec("auto", floats(6), json!({ "search": { "repeats": true } }));
    for seed in 0..2 {
        let (mut normal, mut count) = (normals(seed), 0..);
        let luck = |number: Option<u32>| if number == Some(2) { -3.0 } else { 0.0 };
        let trials = run(&spec, seed, 700, |p| y(sphere(p) + 0.1 * normal() + luck(count.next())));
        let truth = |trial: &Trial| sphere(&spec.space.named(&trial.params));
        let good = trials[500..].iter().filter(|trial| truth(trial) < 0.15).count();
        let picked = recommend(&spec, observations(&spec, &trials))[0].trial;
        let picked = truth(&trials[picked as usize - 1]);
        assert!(good > 100 && picked < 0.1, "seed {seed}: {good} of the last 200 are good, and the pick is {picked}");
    }
}

#[test]
fn without_repeats_the_best_observed_has_an_estimate_only_under_noise() {
    let spec = spec("auto", floats(3), json!({}));
    for (seed, noise) in [(0, 0.0), (1, 0.0), (2, 0.2), (3, 0.2)] {
        let mut normal = normals(seed);
        let trials = run(&spec, seed, 80, |p| y(sphere(p) + noise * normal()));
        let found = recommend(&spec, observations(&spec, &trials)).remove(0);
        let trial = &trials[found.trial as usize - 1];
        assert_eq!(trial.metrics["y"], best(&spec, &trials));
        let error = found.estimate.get("y").map(|it| (it.mean - sphere(&spec.space.named(&trial.params))).abs());
        // The observed value is more than 0.3 too low.
        assert_eq!(error.map(|error| error < 0.12), (noise > 0.0).then_some(true), "seed {seed}: {error:?}");
    }
}

#[test]
fn intervals_hold_the_values_of_a_rough_function_which_the_models_own_variance_does_not() {
    let rough = |p: &Params| {
        let ripple = numbers(p).iter().map(|x| (997.0 * x).sin()).sum::<f64>();
        sphere(p) * (1.0 + 0.15 * ripple) + 0.03 * ripple + f64::from(numbers(p)[0] > 0.7)
    };
    let plain = spec("auto", floats(4), json!({}));
    let runs = Vec::from_iter((0..10).map(|seed| run(&plain, seed, 64, |p| y(rough(p)))));
    // Of 1,000 points about `reach` from the best: how many a 90% interval holds, and its mean width.
    let held = |spec: &Spec, reach: f64| {
        let (mut held, mut width, mut normal) = (0, 0.0, normals(0));
        for trials in &runs {
            let predictor = Predictor::new(spec, observations(spec, trials)).unwrap();
            let winner = trials.iter().find(|trial| trial.metrics["y"] == best(spec, trials)).unwrap();
            let mut moved = |x: &f64| (x + reach * normal()).clamp(0.0, 1.0);
            let points: Vec<Point> =
                (0..100).map(|_| winner.params.coordinates().iter().map(&mut moved).collect()).collect();
            for (point, forecasts) in points.iter().zip(predictor.predict(&points, 0.9)) {
                held += u32::from((forecasts[0].low..=forecasts[0].high).contains(&rough(&spec.space.named(point))));
                width += (forecasts[0].high - forecasts[0].low) / 1000.0;
            }
        }
        (held, width)
    };
    let (near, far) = (held(&plain, 0.03), held(&plain, 0.5));
    assert!(near.0 >= 850 && (850..=950).contains(&far.0) && near.1 < 0.2 * far.1, "near {near:?}, and far {far:?}");
    // With `repeats`, an interval is the model's own.
    let own = held(&spec("auto", floats(4), json!({ "search": { "repeats": true } })), 0.03);
    assert!(own.0 < 850, "{own:?}");
}

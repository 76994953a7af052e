//! A curve, against a plain map of all that was ever reported.

use std::collections::BTreeMap;

use krige_core::{Curve, Metrics, Report, Spec};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

fn report(step: u32, values: &[(&str, f64)]) -> Report {
    Report::new(step.into(), values.iter().map(|&(name, value)| (name.to_owned(), value)).collect())
}

fn curve(reports: impl IntoIterator<Item = Report>) -> Curve {
    let mut curve = Curve::default();
    curve.record(reports, None);
    curve
}

fn losses(steps: impl IntoIterator<Item = u32>, offset: f64) -> Vec<Report> {
    steps.into_iter().map(|step| report(step, &[("loss", offset + 1.0 / f64::from(step))])).collect()
}

fn spec() -> Spec {
    let params = json!({ "x": { "type": "float", "low": 0, "high": 1 } });
    Spec::from_json(&json!({ "objectives": { "loss": "minimize" }, "params": params }), "s").unwrap()
}

#[test]
fn whatever_is_kept_was_reported_and_the_start_the_end_and_the_extremes_are_kept() {
    for seed in 0..60 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let rhythms: Vec<u32> = (0..[1, 2, 20, 60][seed as usize % 4]).map(|_| rng.random_range(1..12)).collect();
        let first = rng.random_range(0..3);
        let mut truth = vec![BTreeMap::new(); rhythms.len()];
        let mut reports = Vec::new();
        for step in first..rng.random_range(10..40_000 / rhythms.len() as u32) {
            for (metric, _) in rhythms.iter().enumerate().filter(|(_, rhythm)| step % *rhythm == 0) {
                let value: f64 = rng.random();
                truth[metric].insert(step, value);
                reports.push(report(step, &[(&format!("m{metric}"), value)]));
            }
        }
        let mut curve = Curve::default();
        for batch in reports.chunks(rng.random_range(1..300)) {
            for _ in 0..rng.random_range(1..3) {
                curve.record(batch.to_vec(), None);
            }
        }
        assert!(!curve.is_closed() && !curve.revises());
        let kept: usize = curve.reports().iter().map(|report| report.metrics.len()).sum();
        assert!(
            kept <= (128 * rhythms.len()).clamp(768, 5000) && kept >= reports.len().min(250),
            "seed {seed}: {kept}"
        );
        for (metric, truth) in truth.iter().enumerate().filter(|(_, truth)| !truth.is_empty()) {
            let series = curve.series(&format!("m{metric}"));
            assert!(series.points().iter().all(|&(step, value)| truth[&(step as u32)] == value));
            let extremes =
                [truth.iter().min_by(|a, b| a.1.total_cmp(b.1)), truth.iter().max_by(|a, b| a.1.total_cmp(b.1))];
            for (&step, &value) in
                truth.iter().take(4).chain(truth.last_key_value()).chain(extremes.into_iter().flatten())
            {
                assert_eq!(series.at(step.into()), Some(value), "seed {seed}, step {step}");
            }
            let (&end, _) = truth.last_key_value().unwrap();
            assert_eq!((series.around(-1.0), series.around(f64::from(end) + 0.5)), (None, None));
        }
        assert_eq!(serde_json::from_str::<Curve>(&serde_json::to_string(&curve).unwrap()).unwrap(), curve);
    }
}

#[test]
fn the_order_of_reports_does_not_matter() {
    let mut reports =
        [losses(1..200, 0.0), (1..50).map(|step| report(4 * step, &[("acc", step.into())])).collect()].concat();
    let in_order = curve(reports.clone());
    reports.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    assert_eq!(curve(reports), in_order);
    assert_eq!(in_order.reports()[3], report(4, &[("acc", 1.0), ("loss", 0.25)]));
}

#[test]
fn a_rare_metric_is_not_thinned_for_a_frequent_one_and_long_curves_share_steps() {
    let validation = (1..=200).map(|epoch| report(epoch * 997, &[("val", 1.0)]));
    let mut both = [losses(1..200_000, 0.0), validation.collect()].concat();
    both.sort_by(|a, b| a.step.total_cmp(&b.step));
    let (long, short) = (curve(both), curve(losses(1..30_000, 1.0)));
    assert_eq!(long.series("val").points().len(), 200);
    let late = long.series("loss").points().iter().filter(|point| (15_000.0..29_000.0).contains(&point.0));
    assert!(late.clone().count() >= 10 && late.clone().all(|point| short.series("loss").at(point.0).is_some()));
}

#[test]
fn between_reports_a_value_is_bounded_and_elsewhere_unknown() {
    let curve = curve([report(10, &[("loss", 3.0)]), report(20, &[("loss", 1.0)]), report(30, &[("loss", f64::NAN)])]);
    let series = curve.series("loss");
    let values = [5.0, 10.0, 12.5, 20.0, 25.0, 31.0].map(|step| series.interpolated(step));
    assert_eq!(values, [None, Some(3.0), Some(2.5), Some(1.0), None, None]);
    assert_eq!((series.at(12.5), curve.series("other").interpolated(10.0)), (None, None));
}

#[test]
fn a_second_value_revises_the_latest_step_and_closes_the_curve_at_an_earlier_one() {
    let mut folds = curve(losses(1..=9, 0.3));
    let first_fold = folds.series("loss").clone();
    folds.record([losses(1..=12, 0.1), losses(1..=9, 0.0)].concat(), None);
    let mut folds: Curve = serde_json::from_value(json!(folds)).unwrap();
    assert_eq!(folds.record(losses(13..20, 0.0), None), None);
    assert!(folds.is_closed() && !folds.revises() && *folds.series("loss") == first_fold);

    let batches = curve([losses(1..=2, 0.5), losses(2..=2, 0.0)].concat());
    assert!(batches.revises() && !batches.is_closed() && batches.series("loss").points() == [(1.0, 1.5), (2.0, 0.5)]);
}

#[test]
fn a_rewind_keeps_what_came_before_it() {
    let mut retried = losses(3..5, 1.0);
    retried[0].rewinds = true;
    let curve = curve([losses(1..9, 0.0), retried].concat());
    assert_eq!(curve.series("loss").points(), [(1.0, 1.0), (2.0, 0.5), (3.0, 1.0 + 1.0 / 3.0), (4.0, 1.25)]);
}

#[test]
fn divergence_is_seen_beside_other_metrics_and_after_storing() {
    let reports =
        [report(1, &[("loss", 1.0)]), report(2, &[("loss", f64::INFINITY), ("acc", 0.1)]), report(3, &[("acc", 0.2)])];
    let stored: Curve = serde_json::from_value(json!(curve(reports))).unwrap();
    assert!(stored.has_diverged(&spec()) && stored.latest() == Metrics::from([("acc".into(), 0.2)]));
    assert!(!curve([report(1, &[("loss", 1.0), ("acc", f64::NAN)]), report(2, &[])]).has_diverged(&spec()));
}

#[test]
fn a_curve_of_store_format_1_opens_whole() {
    let mut stored =
        Vec::from_iter((1..2500).map(|step| json!({ "step": f64::from(step), "metrics": { "loss": 0.5 } })));
    stored.push(json!({ "step": 2500.0, "metrics": {} }));
    let curve: Curve = serde_json::from_value(json!(stored)).unwrap();
    assert!(json!(curve) == json!(stored) && curve.has_diverged(&spec()));
}

//! Ranked losses, noise that grows with the loss, and predictions of left-out points.

use faer::Mat;
use krige_gp::{Axis, Distance, Fitting, Gp, Hyper, Prior, Shape, Targets, Warp};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

fn hyper() -> Hyper {
    Hyper::new([Axis::Ordered], Distance::new(Shape::Matern52, vec![0.5], 1.0), 0.01)
}

fn line(count: usize) -> Mat<f64> {
    Mat::from_fn(1, count, |_, j| j as f64 / count as f64)
}

#[test]
fn ranked_losses_above_the_median_count_by_their_order_alone() {
    let targets = |worse: [f64; 3]| Warp::ranked(&[&[1.0, 1.1, 1.5, 3.0][..], &worse].concat(), 2.0).targets(0.5);
    let plateau = targets([9.0, 9.001, 9.002]);
    assert_eq!(plateau, targets([4.0, 1e6, f64::INFINITY]));
    assert!(plateau.is_sorted_by(|a, b| a < b));
    // The better half keeps its proportions: ln(1 + gap/offset), with gaps in units of 2.
    let ratio = (plateau[2] - plateau[0]) / (plateau[1] - plateau[0]);
    assert!((ratio - 0.5f64.ln_1p() / 0.1f64.ln_1p()).abs() < 1e-9);
}

#[test]
fn noise_is_found_to_grow_only_where_it_does() {
    let growth = |noise: fn(f64) -> f64| {
        let (points, mut rng) = (line(150), ChaCha8Rng::seed_from_u64(1));
        let loss = |&x: &f64| x + noise(x) * rng.sample::<f64, _>(StandardNormal);
        let warp = Warp::new(&Vec::from_iter(points.row(0).iter().map(loss)), 10.0);
        let prior = Prior { noise_growth: Prior::new(1).noise, ..Prior::new(1) };
        let data = Fitting { points: points.as_ref(), targets: Targets::Warped(&warp), prior, tolerance: 0.05 };
        data.fit(&Hyper { noise_growth: 0.01, ..hyper() }).unwrap().noise_growth
    };
    let (growing, even) = (growth(|x| 0.2 * x), growth(|_| 0.1));
    assert!(growing > 10.0 * even, "{growing} against {even}");
}

#[test]
fn a_left_out_point_is_predicted_as_by_a_process_that_never_saw_it() {
    let (points, hyper) = (line(9), Hyper { constant: Some(0.2), ..hyper() });
    let targets = Vec::from_iter(points.row(0).iter().map(|x| (9.0 * x).sin()));
    let whole = Gp::trained(hyper.clone(), points.as_ref(), &targets).unwrap();
    for (out, found) in whole.left_out(&targets).into_iter().enumerate() {
        let kept = Vec::from_iter((0..9).filter(|&j| j != out));
        let others = Mat::from_fn(1, 8, |_, j| points[(0, kept[j])]);
        let without = Gp::trained(hyper.clone(), others.as_ref(), &Vec::from_iter(kept.iter().map(|&j| targets[j])));
        let expected = without.unwrap().predict(points.subcols(out, 1))[0];
        assert!((found.mean - expected.mean).abs() < 1e-9 && (found.variance - expected.variance).abs() < 1e-9);
    }
}

//! The classifier, against edges that are known.

use faer::Mat;
use krige_gp::{Axis, Classifier, Distance, Hyper, Shape};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn hyper() -> Hyper {
    Hyper::new([Axis::Ordered; 2], Distance::new(Shape::Matern52, vec![1.4; 2], 1.0), 1e-6)
}

/// How far a point is beyond a slanting edge.
fn beyond(x: &[f64]) -> f64 {
    x[0] + 0.5 * x[1] - 0.9
}

/// The share of a grid's points, further than `margin` from the edge, that are put on the wrong side.
fn errors(classifier: &Classifier, margin: f64) -> f64 {
    let grid = Mat::from_fn(2, 2500, |axis, j| [j % 50, j / 50][axis] as f64 / 49.0);
    let predictions = classifier.gp().predict(grid.as_ref());
    let is_wrong = |&j: &usize| {
        let truth = beyond(grid.col_as_slice(j));
        truth.abs() > margin && (predictions[j].mean > 0.0) != (truth > 0.0)
    };
    (0..2500).filter(is_wrong).count() as f64 / 2500.0
}

fn sample(count: usize, stray_share: f64, seed: u64) -> (Mat<f64>, Vec<bool>) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let points = Mat::from_fn(2, count, |_, _| rng.random());
    let labels = (0..count).map(|j| beyond(points.col_as_slice(j)) > 0.0 || rng.random_bool(stray_share)).collect();
    (points, labels)
}

#[test]
fn an_edge_is_found_and_strays_do_not_move_it() {
    for (seed, stray_share) in [(1, 0.0), (2, 0.0), (3, 0.15), (4, 0.3)] {
        let (points, labels) = sample(150, stray_share, seed);
        let classifier = Classifier::fit(hyper(), points.as_ref(), &labels).unwrap();
        assert!(errors(&classifier, 0.07) < 0.005, "with {stray_share} straying: {}", errors(&classifier, 0.07));
    }
}

#[test]
fn more_points_sharpen_the_edge_without_a_new_fit() {
    let (points, labels) = sample(200, 0.0, 5);
    let mut classifier = Classifier::fit(hyper(), points.subcols(0, 8), &labels[..8]).unwrap();
    let before = errors(&classifier, 0.0);
    classifier.extend(points.subcols(8, 192), &labels[8..]).unwrap();
    assert!(errors(&classifier, 0.0) < 0.03 && before > 0.05, "from {before} to {}", errors(&classifier, 0.0));
}

#[test]
fn one_point_with_both_labels_is_inside_and_has_strayed() {
    let points = Mat::from_fn(2, 40, |_, _| 0.5);
    let labels = Vec::from_iter((0..40).map(|j| j % 3 == 0));
    let classifier = Classifier::fit(hyper(), points.as_ref(), &labels).unwrap();
    assert!(classifier.gp().predict(points.subcols(0, 1))[0].mean < 0.0);
}

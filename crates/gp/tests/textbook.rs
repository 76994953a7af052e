//! Checks the GP against answers worked out another way: scalar formulas, an LU solve, and finite differences.

use std::f64::consts::PI;

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat};
use krige_gp::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

const AXES: [Axis; 3] = [Axis::Ordered, Axis::Unordered(4), Axis::Ordered];

fn ard(shape: Shape) -> Distance {
    Distance::new(shape, vec![0.3, 1.4, 0.8], 1.7)
}

fn plain(kernel: impl Into<Kernel>) -> Hyper {
    Hyper::new(AXES, kernel, 0.01)
}

fn hypers() -> Vec<Hyper> {
    let terms = vec![
        vec![
            Factor::periodic(0, 0.4, 0.8),
            Factor::stationary(vec![1, 2], Distance::new(Shape::Matern52, vec![2.0, 0.5], 1.0)),
        ],
        vec![Factor::linear(vec![0, 2], 0.6)],
    ];
    vec![
        Hyper { bowl: 0.7, ..plain(Distance { additive: 0.9, sharpness: 3.0, ..ard(Shape::Matern52) }) },
        plain(ard(Shape::SquaredExponential)),
        plain(ard(Shape::RationalQuadratic)),
        plain(ard(Shape::Matern52)),
        plain(Kernel { terms }),
        plain(Kernel::additive(3)),
        plain(Kernel::cylindrical(&AXES)),
    ]
}

fn points(count: usize, seed: u64) -> Mat<f64> {
    let mut rng = rng(seed);
    Mat::from_fn(3, count, |axis, _| if axis == 1 { rng.random_range(0..4) as f64 } else { rng.random() })
}

fn targets(points: &Mat<f64>) -> Vec<f64> {
    points.col_iter().map(|x| 3.0 + (5.0 * x[0]).sin() + 0.3 * x[1] * x[2]).collect()
}

fn factor(factor: &Factor, a: ColRef<f64>, b: ColRef<f64>) -> f64 {
    let dot = |a: ColRef<f64>, b: ColRef<f64>| factor.axes.iter().map(|&i| (a[i] - 0.5) * (b[i] - 0.5)).sum::<f64>();
    let norm = |x: ColRef<f64>| (dot(x, x) + 0.0025).sqrt();
    let distance = match &factor.pairing {
        Pairing::Distance(distance) => distance,
        Pairing::Polynomial(coefficients) => {
            let s = dot(a, b) / if factor.map == Map::Direction { norm(a) * norm(b) } else { 1.0 };
            return coefficients.iter().zip(0..).map(|(c, power)| c * s.powi(power)).sum();
        }
    };
    let gaps = match factor.map {
        Map::Circle { period } => vec![2.0 * (PI * (a[factor.axes[0]] - b[factor.axes[0]]) / period).sin()],
        Map::Radius { a: alpha, b: beta } => {
            let warped = |x| 1.0 - (1.0 - (norm(x) / (0.5f64.sqrt() + 0.05)).powf(alpha)).powf(beta);
            vec![warped(a) - warped(b)]
        }
        _ => factor.axes.iter().map(|&i| if i == 1 { f64::from(a[i] != b[i]) } else { a[i] - b[i] }).collect(),
    };
    let squares: Vec<f64> =
        gaps.iter().zip(&distance.lengthscales).map(|(gap, length)| (gap / length).powi(2)).collect();
    let r = squares.iter().sum::<f64>().sqrt();
    let joint = match distance.shape {
        Shape::Exponential => (-r).exp(),
        Shape::Matern52 => (1.0 + 5f64.sqrt() * r + 5.0 * r * r / 3.0) * (-(5f64.sqrt()) * r).exp(),
        Shape::SquaredExponential => (-r * r / 2.0).exp(),
        Shape::RationalQuadratic => 1.0 / (1.0 + r * r / 2.0),
    };
    let alone: f64 = squares.iter().map(|square| 1.0 / (1.0 + distance.sharpness * square)).sum();
    distance.joint * joint + distance.additive * alone / squares.len() as f64
}

fn kernel(hyper: &Hyper, a: ColRef<f64>, b: ColRef<f64>) -> f64 {
    hyper.kernel.terms.iter().map(|term| term.iter().map(|it| factor(it, a, b)).product::<f64>()).sum()
}

fn gram(hyper: &Hyper, a: &Mat<f64>, b: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(a.ncols(), b.ncols(), |i, j| kernel(hyper, a.col(i), b.col(j)))
}

struct Dense {
    means: Vec<f64>,
    covariance: Mat<f64>,
    loss: f64,
}

fn dense(hyper: &Hyper, x: &Mat<f64>, y: &[f64], mean: Option<f64>, queries: &Mat<f64>) -> Dense {
    let n = y.len();
    let trend = |x: ColRef<f64>| hyper.bowl * ((x[0] - 0.5).powi(2) + (x[2] - 0.5).powi(2));
    let y: &[f64] = &y.iter().zip(x.col_iter()).map(|(y, x)| y - trend(x)).collect::<Vec<_>>();
    let k = gram(hyper, x, x) + Mat::<f64>::identity(n, n) * hyper.noise;
    let inverse = k.partial_piv_lu().inverse();
    let mean = mean.unwrap_or_else(|| (&inverse * ColRef::from_slice(y)).sum() / inverse.sum());
    let residual = faer::Col::from_fn(n, |i| y[i] - mean);
    let (alpha, cross) = (&inverse * &residual, gram(hyper, queries, x));
    Dense {
        means: (&cross * &alpha).iter().zip(queries.col_iter()).map(|(m, x)| m + mean + trend(x)).collect(),
        covariance: gram(hyper, queries, queries) - &cross * &inverse * cross.transpose(),
        loss: 0.5 * (residual.transpose() * &alpha + k.determinant().ln() + n as f64 * std::f64::consts::TAU.ln()),
    }
}

fn trained(hyper: &Hyper, x: &Mat<f64>) -> Gp {
    Gp::trained(hyper.clone(), x.as_ref(), &targets(x)).unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "{found} is not {expected}");
}

#[track_caller]
fn assert_predicts(gp: &Gp, queries: &Mat<f64>, expected: &Dense) {
    for (i, found) in gp.predict(queries.as_ref()).iter().enumerate() {
        assert_close(found.mean, expected.means[i], 1e-9);
        assert_close(found.variance, expected.covariance[(i, i)], 1e-9);
    }
}

fn nudged(points: &Mat<f64>, axis: usize, by: f64) -> Mat<f64> {
    Mat::from_fn(3, points.ncols(), |i, j| points[(i, j)] + if i == axis { by } else { 0.0 })
}

#[test]
fn a_gp_grown_in_pieces_matches_a_dense_solve() {
    let (x, queries) = (points(45, 1), points(9, 2));
    for hyper in hypers() {
        let mut gp = Gp::new(hyper.clone());
        for (start, count) in [(0, 1), (1, 20), (21, 1), (22, 23)] {
            gp.extend(queries.as_ref(), &vec![0.0; queries.ncols()]).unwrap();
            gp.truncate(start);
            gp.extend(x.subcols(start, count), &vec![0.0; count]).unwrap();
        }
        gp.set_targets(&targets(&x));
        assert_predicts(&gp, &queries, &dense(&hyper, &x, &targets(&x), None, &queries));
        let own = dense(&hyper, &x, &targets(&x), None, &x).means;
        gp.denoise(&targets(&x)).iter().zip(own).for_each(|(found, expected)| assert_close(*found, expected, 1e-9));
    }
}

#[test]
fn assumed_values_act_as_observations() {
    let (all, queries) = (points(30, 3), points(9, 4));
    let x = all.subcols(0, 25).to_owned();
    for hyper in hypers() {
        let mut gp = trained(&hyper, &x);
        let (mut y, mean) = (targets(&x), gp.prior_mean(ColRef::from_slice(&[0.5, 0.0, 0.5])));
        gp.assume(all.subcols(25, 5), |predicted| {
            let known = all.subcols(0, y.len()).to_owned();
            let expected = dense(&hyper, &known, &y, Some(mean), &all.subcols(y.len(), 1).to_owned());
            assert_close(predicted.mean, expected.means[0], 1e-9);
            assert_close(predicted.variance, expected.covariance[(0, 0)] + hyper.noise, 1e-9);
            y.push(1.5);
            1.5
        })
        .unwrap();
        assert_predicts(&gp, &queries, &dense(&hyper, &all, &y, Some(mean), &queries));
    }
}

#[test]
fn the_likelihood_matches_a_dense_solve() {
    let x = points(37, 5);
    for hyper in hypers() {
        assert_close(-trained(&hyper, &x).log_likelihood(), dense(&hyper, &x, &targets(&x), None, &x).loss, 1e-9);
    }
}

/// A Student-t process is a GP whose covariance is divided by χ²(ν)/(ν − 2).
#[test]
fn the_student_t_process_matches_integration_over_the_scale() {
    let (x, query, gaussian) =
        (points(15, 20), points(1, 21), Hyper { constant: Some(2.0), ..plain(ard(Shape::Matern52)) });
    let (mut evidence, mut variance) = (0.0, 0.0);
    for chi in (0..4000).map(|i| (i as f64 + 0.5) * 0.02) {
        let kernel = Distance { joint: 1.7 * 3.0 / chi, ..ard(Shape::Matern52) };
        let gp = trained(&Hyper { kernel: kernel.into(), noise: 0.01 * 3.0 / chi, ..gaussian.clone() }, &x);
        let weight = 0.02 * chi.powf(1.5) * (-0.5 * chi).exp() / (3.0 * (2.0 * PI).sqrt()) * gp.log_likelihood().exp();
        (evidence, variance) = (evidence + weight, variance + weight * gp.predict(query.as_ref())[0].variance);
    }
    let student = trained(&Hyper { degrees: Some(5.0), ..gaussian }, &x);
    assert_eq!(student.tails(), Tails::Student(20.0));
    assert_close(student.log_likelihood(), evidence.ln(), 1e-6);
    assert_close(student.predict(query.as_ref())[0].variance / (variance / evidence), 1.0, 1e-6);
}

#[test]
fn gradients_by_the_point_match_finite_differences() {
    let (x, queries) = (points(40, 6), points(5, 7));
    for hyper in hypers().into_iter().flat_map(|hyper| [Hyper { degrees: Some(5.0), ..hyper.clone() }, hyper]) {
        let (gp, anchors) = (trained(&hyper, &x), points(6, 22));
        let paths =
            Paths::draw(&gp, Draw { known: x.as_ref(), anchors: anchors.as_ref(), count: 5, spread: 1.0 }, &mut rng(8))
                .unwrap();
        let score = |at: &Mat<f64>| gp.predict(at.as_ref()).iter().map(|p| p.mean * p.variance).collect::<Vec<_>>();
        let path = |at: &Mat<f64>| (0..5).map(|j| paths.values(at.as_ref())[(j, j)]).collect::<Vec<_>>();
        let sensitivity =
            |p: Prediction| Sensitivity { value: p.mean * p.variance, by_mean: p.variance, by_variance: p.mean };
        let check = |function: &dyn Fn(&Mat<f64>) -> Vec<f64>, (values, gradients): (Vec<f64>, Mat<f64>)| {
            for j in 0..5 {
                assert_close(values[j], function(&queries)[j], 1e-10);
                assert_eq!(gradients[(1, j)], 0.0);
                for axis in [0, 2] {
                    let rise = function(&nudged(&queries, axis, 1e-6))[j] - function(&nudged(&queries, axis, -1e-6))[j];
                    assert_close(gradients[(axis, j)], rise / 2e-6, 1e-5);
                }
            }
        };
        check(&score, gp.differentiate(queries.as_ref(), |_, predicted| sensitivity(predicted)));
        check(&path, paths.differentiate(queries.as_ref()));
    }
}

#[test]
fn sample_paths_have_the_posterior_mean_and_covariance() {
    let (x, queries, mut rng) = (points(12, 9), points(6, 10), rng(11));
    for (hyper, degrees) in hypers().into_iter().zip([None, Some(5.0)].into_iter().cycle()) {
        let hyper = Hyper { noise: 0.2, degrees, ..hyper };
        let (gp, mut expected) = (trained(&hyper, &x), dense(&hyper, &x, &targets(&x), None, &queries));
        expected.covariance *= gp.predict(queries.as_ref())[0].variance / expected.covariance[(0, 0)];
        let (rounds, each) = (400, 50);
        let (mut sums, mut products) = (vec![0.0; 6], Mat::<f64>::zeros(6, 6));
        for _ in 0..rounds {
            let values = Paths::draw(
                &gp,
                Draw { known: x.as_ref(), anchors: queries.as_ref(), count: each, spread: 1.0 },
                &mut rng,
            )
            .unwrap()
            .values(queries.as_ref());
            let centred = Mat::from_fn(6, each, |i, j| values[(i, j)] - expected.means[i]);
            sums.iter_mut().zip(centred.row_iter()).for_each(|(sum, row)| *sum += row.sum());
            products += &centred * centred.transpose();
        }
        let draws = (rounds * each) as f64;
        for i in 0..6 {
            assert_close(sums[i] / draws, 0.0, 0.03);
            (0..6).for_each(|j| assert_close(products[(i, j)] / draws, expected.covariance[(i, j)], 0.04));
        }
    }
}

fn fitted(start: Hyper, x: &Mat<f64>, targets: Targets) -> Hyper {
    let [lengthscale, joint, additive, sharpness, noise, offset] =
        [LogNormal { median: 1.0, spread: f64::INFINITY, low: 1e-6, high: 100.0 }; 6];
    let prior = Prior {
        bowl: LogNormal::FIXED,
        noise_growth: LogNormal::FIXED,
        lengthscale,
        scatter: f64::INFINITY,
        joint,
        additive,
        sharpness,
        noise,
        offset,
    };
    let data = Fitting { points: x.as_ref(), targets, prior, tolerance: 0.01 };
    (0..4).fold(start, |hyper, _| data.fit(&hyper).unwrap())
}

#[test]
fn the_fitted_warp_undoes_an_exponential_and_leaves_a_plain_function_alone() {
    let x = points(80, 14);
    let plain: Vec<f64> = x.col_iter().map(|x| (4.0 * x[0]).sin() + x[2]).collect();
    let steep: Vec<f64> = plain.iter().map(|y| y.exp()).collect();
    let offset = |losses: &[f64]| {
        fitted(Hyper { bowl: 0.0, ..hypers().remove(0) }, &x, Targets::Warped(&Warp::new(losses, 10.0))).offset
    };
    // The logarithm's origin is at zero if the offset is the best loss, in units of the median gap.
    let mut sorted = steep.clone();
    sorted.sort_by(f64::total_cmp);
    assert_close(offset(&steep) / (sorted[0] / (sorted[40] - sorted[0])), 1.0, 0.1);
    assert!(offset(&plain) > 30.0);
}

#[test]
fn fitting_recovers_the_hyperparameters_behind_the_data() {
    let truth = plain(Distance::new(Shape::Matern52, vec![0.15, 30.0, 0.6], 1.7));
    let (x, mut rng) = (points(300, 12), rng(13));
    let covariance = gram(&truth, &x, &x) + Mat::<f64>::identity(300, 300) * truth.noise;
    let white = faer::Col::<f64>::from_fn(300, |_| rng.sample(StandardNormal));
    let y: Vec<f64> = (covariance.llt(faer::Side::Lower).unwrap().L() * white).iter().copied().collect();
    let start = Hyper::new(AXES, Distance::new(Shape::Matern52, vec![1.0; 3], 1.0), 0.3);
    let found = fitted(start, &x, Targets::Fixed(&y));
    let within = |found: f64, truth: f64| (0.67..1.5).contains(&(found / truth));
    assert!(within(found.lengthscales()[0], 0.15) && within(found.lengthscales()[2], 0.6), "{found:?}");
    assert!(found.lengthscales()[1] > 10.0 && within(found.noise, 0.01), "{found:?}");
}

#[test]
fn repeated_points_without_noise_are_survived() {
    let hyper = Hyper { noise: 0.0, ..plain(ard(Shape::Matern52)) };
    let x = Mat::from_fn(3, 200, |axis, j| if axis == 1 { 2.0 } else { 0.5 + 1e-13 * j as f64 });
    let gp = trained(&hyper, &x);
    assert_close(gp.predict(x.subcols(0, 1))[0].mean, targets(&x)[0], 1e-6);
}

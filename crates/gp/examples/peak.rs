//! What share of one core's matrix-multiply peak does scoring candidates reach?

use std::hint::black_box;
use std::time::{Duration, Instant};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use krige_gp::{Axis, Distance, Gp, Hyper, Shape};

const CANDIDATES: usize = 192;

/// Billions of operations per second, in the fastest of a second's repeats.
fn rate(operations: usize, mut work: impl FnMut()) -> f64 {
    let (began, mut fastest) = (Instant::now(), Duration::MAX);
    while began.elapsed() < Duration::from_secs(1) {
        let start = Instant::now();
        work();
        fastest = fastest.min(start.elapsed());
    }
    operations as f64 / fastest.as_nanos() as f64
}

fn scattered(rows: usize, columns: usize) -> Mat<f64> {
    Mat::from_fn(rows, columns, |i, j| ((i * 7919 + j * j * 104_729) % 1009) as f64 / 1009.0)
}

fn main() {
    let (square, mut result) = (scattered(1024, 1024), Mat::zeros(1024, 1024));
    let peak = rate(2 << 30, || matmul(&mut result, Accum::Replace, &square, &square, 1.0, Par::Seq));
    println!("a 1024 x 1024 product: {peak:.0} GFLOP/s");
    for (size, dim) in [(100, 10), (300, 20), (428, 20), (300, 200)] {
        let kernel = Distance { additive: 1.0, ..Distance::new(Shape::Matern52, vec![1.0; dim], 1.0) };
        let mut gp = Gp::new(Hyper { bowl: 0.3, ..Hyper::new(vec![Axis::Ordered; dim], kernel, 0.01) });
        gp.extend(scattered(dim, size).as_ref(), &vec![0.0; size]).expect("there is noise");
        let candidates = scattered(dim, CANDIDATES);
        // A triangular product, and for each covariance 9 operations per axis and 35 for the Matérn function.
        let operations = CANDIDATES * size * (size + 9 * dim + 35);
        let found = rate(operations, || drop(black_box(gp.predict(candidates.as_ref()))));
        println!("{size} points, {dim} axes: {found:.0} GFLOP/s, {:.0}% of that", 100.0 * found / peak);
    }
}

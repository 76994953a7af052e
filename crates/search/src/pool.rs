//! Draws the candidates from which an acquisition's ascents start.

use faer::Mat;
use krige_gp::Axis;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Random;
use crate::cube::Cube;
use crate::history::History;
use crate::model::Model;

const LEADERS: usize = 16;
const UNIFORM_SHARE: f64 = 0.1;

/// Most candidates are variations of the best results: a uniform pool says little beyond a few dimensions.
pub struct Pool<'a> {
    pub cube: &'a Cube,
    leaders: Vec<&'a [f64]>,
    /// How far the function changes along each axis, at most the whole cube.
    pub reach: Vec<f64>,
}

impl<'a> Pool<'a> {
    pub fn new(history: &'a History, model: &Model) -> Self {
        let leaders =
            model.leaders(LEADERS).into_iter().map(|member| history.position(model.members[member])).collect();
        let reach = model.gp.hyper().lengthscales.iter().map(|length| length.min(1.0)).collect();
        Self { cube: &history.cube, leaders, reach }
    }

    pub fn draw(&self, count: usize, rng: &mut Random) -> Mat<f64> {
        let mut pool = Mat::zeros(self.cube.dim(), count);
        for j in 0..count {
            let position = pool.col_as_slice_mut(j);
            if rng.random_bool(UNIFORM_SHARE) {
                self.anywhere(position, rng);
            } else {
                self.near_a_leader(position, rng);
            }
            self.cube.snap(position);
        }
        pool
    }

    fn anywhere(&self, position: &mut [f64], rng: &mut Random) {
        for (x, axis) in position.iter_mut().zip(self.cube.axes.iter()) {
            *x = match *axis {
                Axis::Ordered => rng.random(),
                Axis::Unordered(levels) => rng.random_range(0..levels) as f64,
            };
        }
    }

    fn near_a_leader(&self, position: &mut [f64], rng: &mut Random) {
        let rank = rng.random::<f64>().powi(3) * self.leaders.len() as f64;
        position.copy_from_slice(self.leaders[rank as usize]);
        let radius = 0.5 * 0.02f64.powf(rng.random());
        let moves = (self.cube.dim() as f64).min(20.0).powf(rng.random()).round() as usize;
        for _ in 0..moves {
            let axis = rng.random_range(0..self.cube.dim());
            position[axis] = match self.cube.axes[axis] {
                Axis::Unordered(levels) => rng.random_range(0..levels) as f64,
                Axis::Ordered => {
                    // A step smaller than a level would be snapped back.
                    let level = self.cube.domain(axis).levels().map_or(0.0, |levels| 1.0 / levels as f64);
                    let step = (radius * self.reach[axis]).max(level) * rng.sample::<f64, _>(StandardNormal);
                    (position[axis] + step).clamp(0.0, 1.0)
                }
            };
        }
    }
}

//! Draws the candidates from which an acquisition's ascents start.

use faer::Mat;
use krige_gp::Axis;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Random;
use crate::history::History;
use crate::model::Surrogate;
use crate::space::Cube;

const TRIES: usize = 3;
pub const REPAIR_STEPS: usize = 8;

/// Most candidates are variations of the best results: a uniform pool says little beyond a few dimensions.
pub struct Pool<'a> {
    pub cube: &'a Cube,
    leaders: Vec<&'a [f64]>,
    /// The higher, the more the first leaders are favoured. The results of a Pareto front are all as good.
    favour: i32,
    /// How far the function changes along each axis, at most the whole cube.
    pub reach: Vec<f64>,
    uniform_share: f64,
}

impl<'a> Pool<'a> {
    pub fn new(history: &'a History, surrogate: &Surrogate) -> Self {
        let (leaders, favour) = match history.front.members() {
            [_, _, ..] => (history.front.keys().collect(), 1),
            _ => (surrogate.leaders(history, surrogate.tuning.leaders), 3),
        };
        let lengthscales: Vec<_> = surrogate.objectives().iter().map(|it| it.posterior().lengthscales()).collect();
        let reach = |axis: usize| lengthscales.iter().map(|all| all[axis]).fold(1.0, f64::min);
        let leaders = leaders.into_iter().map(|result| history.position(result)).collect();
        let reach = (0..history.cube.dim()).map(reach).collect();
        Self { cube: &history.cube, leaders, favour, reach, uniform_share: surrogate.tuning.uniform_share }
    }

    /// A few may break a constraint on parameters all the same.
    pub fn draw(&self, count: usize, rng: &mut Random) -> Mat<f64> {
        let mut pool = Mat::zeros(self.cube.dim(), count);
        for j in 0..count {
            let position = pool.col_as_slice_mut(j);
            for _ in 0..TRIES {
                if rng.random_bool(self.uniform_share) {
                    position.iter_mut().enumerate().for_each(|(axis, x)| *x = self.cube.anywhere(axis, rng));
                } else {
                    self.near_a_leader(position, rng);
                }
                self.cube.snap(position, rng);
                if self.cube.repair(position, REPAIR_STEPS, rng) {
                    break;
                }
            }
        }
        pool
    }

    fn near_a_leader(&self, position: &mut [f64], rng: &mut Random) {
        let rank = rng.random::<f64>().powi(self.favour) * self.leaders.len() as f64;
        position.copy_from_slice(self.leaders[rank as usize]);
        let radius = 0.5 * 0.02f64.powf(rng.random());
        let active = self.cube.active(position);
        let moves = (active.len() as f64).min(20.0).powf(rng.random()).round() as usize;
        for _ in 0..moves {
            let axis = active[rng.random_range(0..active.len())];
            position[axis] = match self.cube.axes[axis] {
                Axis::Unordered(_) => self.cube.anywhere(axis, rng),
                Axis::Ordered | Axis::Context => {
                    // A step smaller than a level would be snapped back.
                    let level = self.cube.domain(axis).levels().map_or(0.0, |levels| 1.0 / levels as f64);
                    let step = (radius * self.reach[axis]).max(level) * rng.sample::<f64, _>(StandardNormal);
                    (position[axis] + step).clamp(0.0, 1.0)
                }
            };
        }
    }
}

//! All that acquisitions and batches know of a model, and the Gaussian process behind it.

use faer::{Mat, MatRef};
use krige_gp::{Draw, Gp, Hyper, Paths, Prediction, Sensitivity, Singular, Tails};

use super::stages::{ends, luck};
use crate::Random;

/// Predictions that can be differentiated. Points are columns.
pub trait Surface {
    fn predict(&self, points: MatRef<f64>) -> Vec<Prediction>;

    /// `score` of each point's index and prediction, and its gradients by the points.
    fn differentiate(
        &self,
        points: MatRef<f64>,
        score: &dyn Fn(usize, Prediction) -> Sensitivity,
    ) -> (Vec<f64>, Mat<f64>);
}

/// What is believed of one output, in its targets' units.
pub trait Posterior: Surface + Send + Sync {
    /// Takes each point to have the value that `choose` gives for its prediction, and returns those values.
    fn assume(&mut self, points: MatRef<f64>, choose: &mut dyn FnMut(Prediction) -> f64) -> Result<Vec<f64>, Singular>;

    fn forget_assumed(&mut self);

    /// `count` functions, `spread` times as far from the mean as true draws. They matter most at the `anchors`.
    fn draw(
        &self,
        anchors: MatRef<f64>,
        count: usize,
        spread: f64,
        rng: &mut Random,
    ) -> Result<Box<dyn Draws + '_>, Singular>;

    /// The variance that an observation adds to a prediction's.
    fn noise(&self) -> f64;

    fn tails(&self) -> Tails;

    /// About how far the output goes along each axis before it changes.
    fn lengthscales(&self) -> Vec<f64>;
}

/// Functions that were drawn from a posterior.
pub trait Draws {
    /// Every function (column) at every point (row).
    fn values(&self, points: MatRef<f64>) -> Mat<f64>;

    /// The value and gradient of function j at point j.
    fn tangents(&self, points: MatRef<f64>) -> (Vec<f64>, Mat<f64>);
}

/// A GP, with the points that it holds. If it has stages, its surface is that of a new trial's end.
pub struct Process {
    pub gp: Gp,
    /// One after another: those with results, and then the assumed.
    points: Vec<f64>,
    observed: usize,
}

impl Process {
    pub fn new(hyper: Hyper) -> Self {
        Self { gp: Gp::new(hyper), points: Vec::new(), observed: 0 }
    }

    /// Adds the points of results, whose targets are still to be set. None may be assumed.
    pub fn extend(&mut self, points: MatRef<f64>, heights: &[f64]) -> Result<(), Singular> {
        self.gp.extend(points, heights)?;
        self.points.extend(points.col_iter().flat_map(|point| point.iter()));
        self.observed = self.gp.len();
        Ok(())
    }

    /// Takes out of a prediction the part that no choice of point can bring. Chasing that would be a lottery.
    fn without_luck(&self, Prediction { mean, variance }: Prediction) -> Prediction {
        Prediction { mean, variance: (variance - luck(self.gp.hyper())).max(1e-9 * variance) }
    }

    /// Forgets all but the first so many results.
    pub fn truncate(&mut self, results: usize) {
        self.observed = self.observed.min(results);
        self.forget_assumed();
    }
}

/// Calls `answer` with the points as a process of `dim` coordinates has them, for the `trial` of each.
fn placed<T>(
    dim: usize,
    points: MatRef<f64>,
    trial: impl Fn(usize) -> f64,
    answer: impl FnOnce(MatRef<f64>) -> T,
) -> T {
    if points.nrows() == dim { answer(points) } else { answer(ends(points, trial).as_ref()) }
}

/// A trial that is not even assumed.
fn new_trial(_column: usize) -> f64 {
    -1.0
}

/// Gradients by the points alone, without their stages.
fn by_place(dim: usize, (values, mut gradients): (Vec<f64>, Mat<f64>)) -> (Vec<f64>, Mat<f64>) {
    gradients.truncate(dim, values.len());
    (values, gradients)
}

impl Surface for Process {
    fn predict(&self, points: MatRef<f64>) -> Vec<Prediction> {
        let predictions = placed(self.gp.hyper().dim(), points, new_trial, |points| self.gp.predict(points));
        predictions.into_iter().map(|prediction| self.without_luck(prediction)).collect()
    }

    fn differentiate(
        &self,
        points: MatRef<f64>,
        score: &dyn Fn(usize, Prediction) -> Sensitivity,
    ) -> (Vec<f64>, Mat<f64>) {
        let score = |column: usize, prediction: Prediction| score(column, self.without_luck(prediction));
        let differentiate = |points: MatRef<f64>| self.gp.differentiate(points, score);
        by_place(points.nrows(), placed(self.gp.hyper().dim(), points, new_trial, differentiate))
    }
}

impl Posterior for Process {
    fn assume(&mut self, points: MatRef<f64>, choose: &mut dyn FnMut(Prediction) -> f64) -> Result<Vec<f64>, Singular> {
        let held = self.gp.len();
        placed(
            self.gp.hyper().dim(),
            points,
            |column| -2.0 - (held + column) as f64,
            |points| {
                let values = self.gp.assume(points, choose)?;
                self.points.extend(points.col_iter().flat_map(|point| point.iter()));
                Ok(values)
            },
        )
    }

    fn forget_assumed(&mut self) {
        self.gp.truncate(self.observed);
        self.points.truncate(self.observed * self.gp.hyper().dim());
    }

    fn draw(
        &self,
        anchors: MatRef<f64>,
        count: usize,
        spread: f64,
        rng: &mut Random,
    ) -> Result<Box<dyn Draws + '_>, Singular> {
        let dim = self.gp.hyper().dim();
        let known = MatRef::from_column_major_slice(&self.points, dim, self.gp.len());
        let draw = |anchors: MatRef<f64>| Paths::draw(&self.gp, Draw { known, anchors, count, spread }, rng);
        Ok(Box::new(Drawn { paths: placed(dim, anchors, new_trial, draw)?, dim }))
    }

    fn noise(&self) -> f64 {
        self.gp.hyper().noise
    }

    fn tails(&self) -> Tails {
        self.gp.tails()
    }

    fn lengthscales(&self) -> Vec<f64> {
        self.gp.hyper().lengthscales()
    }
}

struct Drawn<'a> {
    paths: Paths<'a>,
    dim: usize,
}

impl Draws for Drawn<'_> {
    fn values(&self, points: MatRef<f64>) -> Mat<f64> {
        placed(self.dim, points, new_trial, |points| self.paths.values(points))
    }

    fn tangents(&self, points: MatRef<f64>) -> (Vec<f64>, Mat<f64>) {
        by_place(points.nrows(), placed(self.dim, points, new_trial, |points| self.paths.differentiate(points)))
    }
}

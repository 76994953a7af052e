//! The model of where trials fail.

use faer::{Mat, MatRef};
use krige_core::SearchOptions;
use krige_gp::{Classifier, Distance, Hyper, Prediction, Sensitivity, Shape, Singular};

use super::{AroundFit, Model, Surface};
use crate::Tuning;
use crate::history::{History, Output};

/// The variance that blurs an edge, where the hidden function's own is 2.
pub const BLUR: f64 = 1e-8;
/// A regression shortens the lengthscales across an edge too much, so their ratios are taken to this power.
const RELEVANCE: f64 = 0.7;
/// And none is further than this factor from the usual one, or a ragged edge would seem as likely as a flat one.
const WIDEST_RATIO: f64 = 5.0;
const STEEPEST_WALL: f64 = 1e7;

/// Its surface is a hidden function, which is above zero where trials fail for their point's sake.
pub struct FailureModel {
    /// It chooses the members, and learns which parameters matter.
    regression: Model,
    classifier: Option<Classifier>,
    /// The results that the classifier holds, how many of them it was fitted to, and the history's revision then.
    held: Vec<usize>,
    fitted: (usize, u64),
    failures: usize,
}

impl FailureModel {
    pub fn new(options: &SearchOptions, tuning: &Tuning, history: &History) -> Self {
        let regression = Model::new(options, tuning, history, Output::Failure);
        Self { regression, classifier: None, held: Vec::new(), fitted: (0, 0), failures: 0 }
    }

    /// As [`Model::update`].
    pub fn update(&mut self, history: &History, anchors: &[usize], around_fit: &AroundFit) -> Result<(), Singular> {
        self.regression.update(history, anchors, around_fit)?;
        let members = &self.regression.members;
        let labels = Vec::from_iter(members.iter().map(|&result| history.value(Output::Failure, result) > 0.0));
        let (fitted, revision) = self.fitted;
        let is_close =
            revision == history.revision && members.starts_with(&self.held) && members.len() <= fitted + fitted / 16;
        match &mut self.classifier {
            Some(classifier) if is_close => {
                let held = self.held.len();
                classifier.extend(history.gather(&members[held..]).as_ref(), &labels[held..])?;
            }
            _ => {
                self.classifier = Some(Classifier::fit(self.hyper(), history.gather(members).as_ref(), &labels)?);
                self.fitted = (members.len(), history.revision);
            }
        }
        self.held.clone_from(members);
        self.failures = history.failures;
        Ok(())
    }

    /// How steeply a point's cost rises near failure. A soft wall lets search follow the edge quickly. But as search
    /// converges, the gain that the failing side seems to hold outgrows it, so it hardens with each failure.
    pub fn wall(&self, tuning: &Tuning) -> f64 {
        let doublings = self.failures as f64 / tuning.failures_per_doubling;
        (tuning.failure_wall * doublings.exp2()).min(STEEPEST_WALL)
    }

    /// The hidden function varies about as slowly as the cube is wide, so that edges are nearly flat.
    fn hyper(&self) -> Hyper {
        let learned = self.regression.hyper();
        let dim = learned.dim() as f64;
        let logs = Vec::from_iter(learned.lengthscales().into_iter().map(f64::ln));
        let centre = logs.iter().sum::<f64>() / dim;
        let ratio = |log: &f64| (RELEVANCE * (log - centre)).exp().clamp(WIDEST_RATIO.recip(), WIDEST_RATIO);
        let lengthscales = logs.iter().map(|log| dim.sqrt() * ratio(log)).collect();
        let kernel = Distance { additive: 1.0, sharpness: 2.0, ..Distance::new(Shape::Matern52, lengthscales, 1.0) };
        Hyper::new(learned.axes.clone(), kernel, BLUR)
    }

    fn classifier(&self) -> &Classifier {
        self.classifier.as_ref().expect("it is updated as soon as it is made")
    }
}

impl Surface for FailureModel {
    fn predict(&self, points: MatRef<f64>) -> Vec<Prediction> {
        self.classifier().gp().predict(points)
    }

    fn differentiate(
        &self,
        points: MatRef<f64>,
        score: &dyn Fn(usize, Prediction) -> Sensitivity,
    ) -> (Vec<f64>, Mat<f64>) {
        self.classifier().gp().differentiate(points, score)
    }
}

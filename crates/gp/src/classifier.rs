//! Learns on which side of an edge a point lies, by expectation propagation (Minka, 2001).

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatRef, Par};

use crate::{Gp, Hyper, Prediction, Singular, Tails};

const SWEEPS: usize = 4;
/// A crowd of positive labels can be read as an edge or as strays, and sweeps keep the reading that they start with.
/// So a fit starts from each of these shares of strays.
const FIRST_STRAY_SHARES: [f64; 2] = [1e-6, 0.1];
/// Before any evidence, it is as if this many points had strayed, of so many.
const PRIOR_STRAYS: (f64, f64) = (0.3, 10.0);
/// A label that may be a stray can widen a belief, which no observation can express. It narrows it this little instead.
const LEAST_NARROWING: f64 = 0.02;

/// A point is positive where a hidden function is above zero, and now and then elsewhere by chance: a stray.
///
/// The function is smooth however sharp the edge is, so the edge is known ever better as points gather round it.
pub struct Classifier {
    gp: Gp,
    stray_share: f64,
}

/// The observation of the hidden function that stands in for a label.
#[derive(Clone, Copy)]
struct Site {
    target: f64,
    noise: f64,
}

/// What a label means, given a belief about the hidden function at its point.
struct Match {
    /// It moves the belief as the label does.
    site: Site,
    /// The chance that the point is not beyond the edge.
    inside: f64,
    log_likelihood: f64,
}

impl Match {
    fn new(belief: Prediction, blur: f64, is_positive: bool, stray_share: f64) -> Self {
        let sign = if is_positive { 1.0 } else { -1.0 };
        let variance = belief.variance + blur;
        let z = sign * belief.mean / variance.sqrt();
        let tail = Tails::Normal.at(z);
        let (slope, inside, log_likelihood) = if is_positive {
            let likelihood = stray_share + (1.0 - stray_share) * tail.chance.exp();
            let slope = (1.0 - stray_share) * tail.density.exp() / likelihood;
            (slope, -stray_share * tail.chance.exp_m1() / likelihood, likelihood.ln())
        } else {
            ((tail.density - tail.chance).exp(), 1.0, tail.chance + (-stray_share).ln_1p())
        };
        let narrowing = (slope * (z + slope)).clamp(LEAST_NARROWING * slope.clamp(1e-3, 1.0), 1.0);
        let target = belief.mean + sign * variance.sqrt() * slope / narrowing;
        Self { site: Site { target, noise: variance / narrowing - belief.variance }, inside, log_likelihood }
    }
}

/// One account of all the labels, and the belief at their points that follows from it.
struct Reading {
    sites: Vec<Site>,
    means: Col<f64>,
    covariance: Mat<f64>,
    stray_share: f64,
    /// Of each label given all the others, in the last sweep.
    log_likelihood: f64,
}

impl Reading {
    fn new(prior: MatRef<f64>, stray_share: f64) -> Self {
        let sites = vec![Site { target: 0.0, noise: f64::INFINITY }; prior.nrows()];
        Self { sites, means: Col::zeros(prior.nrows()), covariance: prior.to_owned(), stray_share, log_likelihood: 0.0 }
    }

    /// One site moves at a time. Moving all at once, a crowd of like points would overshoot as many times over.
    fn sweep(&mut self, labels: &[bool], blur: f64) {
        let (mut strays, mut insiders) = PRIOR_STRAYS;
        self.log_likelihood = 0.0;
        for (point, &is_positive) in labels.iter().enumerate() {
            let found = Match::new(self.cavity(point), blur, is_positive, self.stray_share);
            self.replace(point, found.site);
            self.log_likelihood += found.log_likelihood;
            insiders += found.inside;
            strays += if is_positive { found.inside } else { 0.0 };
        }
        self.stray_share = strays / insiders;
    }

    /// The belief at a point without its own site.
    fn cavity(&self, point: usize) -> Prediction {
        let site = self.sites[point];
        let precision = self.covariance[(point, point)].recip();
        // Rounding can take the difference below zero.
        let variance = (precision - site.noise.recip()).max(1e-9 * precision).recip();
        Prediction { mean: variance * (precision * self.means[point] - site.target / site.noise), variance }
    }

    fn replace(&mut self, point: usize, new: Site) {
        let old = std::mem::replace(&mut self.sites[point], new);
        let precision = new.noise.recip() - old.noise.recip();
        let pull = new.target / new.noise - old.target / old.noise;
        let column = self.covariance.col(point).to_owned();
        let scale = (1.0 + precision * column[point]).recip();
        self.means += scale * (pull - precision * self.means[point]) * &column;
        let column = column.as_mat();
        matmul(&mut self.covariance, Accum::Add, column, column.transpose(), -scale * precision, Par::Seq);
    }
}

impl Classifier {
    /// From a label for each point (column), and at least one. The noise of `hyper` blurs the edge.
    pub fn fit(hyper: Hyper, points: MatRef<f64>, labels: &[bool]) -> Result<Self, Singular> {
        let mut gp = Gp::new(Hyper { constant: Some(0.0), ..hyper });
        let mut inputs = gp.inputs.clone();
        inputs.push(points);
        let prior = inputs.covariance(points, false, |_| labels.len());
        let [trusting, doubting] = FIRST_STRAY_SHARES.map(|share| {
            let mut reading = Reading::new(prior.values(), share);
            (0..SWEEPS).for_each(|_| reading.sweep(labels, gp.hyper().noise));
            reading
        });
        let Reading { sites, stray_share, .. } =
            if trusting.log_likelihood >= doubting.log_likelihood { trusting } else { doubting };
        gp.append(points, &Vec::from_iter(sites.iter().map(|site| site.noise)), |predicted| predicted.mean)?;
        gp.set_targets(&Vec::from_iter(sites.iter().map(|site| site.target)));
        Ok(Self { gp, stray_share })
    }

    /// Takes in a few more points at O(n²) each, without reconsidering the earlier ones.
    pub fn extend(&mut self, points: MatRef<f64>, labels: &[bool]) -> Result<(), Singular> {
        for (column, &is_positive) in labels.iter().enumerate() {
            let point = points.subcols(column, 1);
            let belief = self.gp.predict(point)[0];
            let site = Match::new(belief, self.gp.hyper().noise, is_positive, self.stray_share).site;
            self.gp.append(point, &[site.noise], |_| site.target)?;
        }
        Ok(())
    }

    /// The hidden function.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }
}

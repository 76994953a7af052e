//! Learns on which side of an edge a point lies, by expectation propagation (Minka, 2001).

use faer::MatRef;

use crate::{Gp, Hyper, Prediction, Singular, Tails};

/// All sites move at once, so each goes only this share of its way in a round.
const DAMPING: f64 = 0.5;
const ROUNDS: usize = 15;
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

impl Site {
    /// The site that moves `belief` as the label does, and the chance that the point is not beyond the edge.
    fn matching(belief: Prediction, blur: f64, is_positive: bool, stray_share: f64) -> (Self, f64) {
        let sign = if is_positive { 1.0 } else { -1.0 };
        let variance = belief.variance + blur;
        let z = sign * belief.mean / variance.sqrt();
        let tail = Tails::Normal.at(z);
        let (slope, inside) = if is_positive {
            let likelihood = stray_share + (1.0 - stray_share) * tail.chance.exp();
            ((1.0 - stray_share) * tail.density.exp() / likelihood, -stray_share * tail.chance.exp_m1() / likelihood)
        } else {
            ((tail.density - tail.chance).exp(), 1.0)
        };
        let narrowing = (slope * (z + slope)).clamp(LEAST_NARROWING * slope.clamp(1e-3, 1.0), 1.0);
        let target = belief.mean + sign * variance.sqrt() * slope / narrowing;
        (Self { target, noise: variance / narrowing - belief.variance }, inside)
    }

    fn towards(self, other: Self) -> Self {
        let (kept, taken) = ((1.0 - DAMPING) / self.noise, DAMPING / other.noise);
        Self { target: (kept * self.target + taken * other.target) / (kept + taken), noise: (kept + taken).recip() }
    }
}

impl Classifier {
    /// From a label for each point (column), and at least one. The noise of `hyper` blurs the edge.
    pub fn fit(hyper: Hyper, points: MatRef<f64>, labels: &[bool]) -> Result<Self, Singular> {
        let prior = Gp::new(Hyper { constant: Some(0.0), ..hyper });
        let blur = prior.hyper().noise;
        let posterior = |sites: &[Site]| {
            let mut gp = prior.clone();
            gp.append(points, &Vec::from_iter(sites.iter().map(|site| site.noise)), |predicted| predicted.mean)?;
            gp.set_targets(&Vec::from_iter(sites.iter().map(|site| site.target)));
            Ok(gp)
        };
        let noise = prior.inputs.variance(points.col(0));
        let first =
            |&is_positive: &bool| Site { target: if is_positive { noise.sqrt() } else { -noise.sqrt() }, noise };
        let mut sites = Vec::from_iter(labels.iter().map(first));
        let mut stray_share = PRIOR_STRAYS.0 / PRIOR_STRAYS.1;
        for _ in 0..ROUNDS {
            let targets = Vec::from_iter(sites.iter().map(|site| site.target));
            let beliefs = posterior(&sites)?.left_out(&targets);
            let (mut strays, mut insiders) = PRIOR_STRAYS;
            for ((site, belief), &is_positive) in sites.iter_mut().zip(beliefs).zip(labels) {
                let (matching, inside) = Site::matching(belief, blur, is_positive, stray_share);
                *site = site.towards(matching);
                insiders += inside;
                strays += if is_positive { inside } else { 0.0 };
            }
            stray_share = strays / insiders;
        }
        Ok(Self { gp: posterior(&sites)?, stray_share })
    }

    /// Takes in a few more points at O(n²) each, without reconsidering the earlier ones.
    pub fn extend(&mut self, points: MatRef<f64>, labels: &[bool]) -> Result<(), Singular> {
        for (column, &is_positive) in labels.iter().enumerate() {
            let point = points.subcols(column, 1);
            let belief = self.gp.predict(point)[0];
            let (site, _) = Site::matching(belief, self.gp.hyper().noise, is_positive, self.stray_share);
            self.gp.append(point, &[site.noise], |_| site.target)?;
        }
        Ok(())
    }

    /// The hidden function.
    pub fn gp(&self) -> &Gp {
        &self.gp
    }
}

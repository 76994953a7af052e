//! Covariance functions, as sums of products of simple factors.

use crate::prior::{Knob, Role};
use crate::{Axis, Distance, LogNormal, Map, Shape};

/// How a factor compares two points' features.
#[derive(Clone, Debug, PartialEq)]
pub enum Pairing {
    /// By how far apart they are.
    Distance(Distance),
    /// By their dot product s: Σₚ cₚ·sᵖ, with these positive cₚ from p = 0.
    Polynomial(Vec<f64>),
}

/// A covariance function of some of a point's coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    /// The coordinates that it reads.
    pub axes: Vec<usize>,
    /// What it makes of them.
    pub map: Map,
    /// How it compares the outcome.
    pub pairing: Pairing,
    /// For a [`Distance`] on the [context](Axis::Context), in place of the [`crate::Prior`]'s: the beliefs about its
    /// one lengthscale, and its `joint`, `additive` and `sharpness`.
    pub beliefs: Option<[LogNormal; 4]>,
}

impl Factor {
    fn new(axes: Vec<usize>, map: Map, pairing: Pairing) -> Self {
        Self { axes, map, pairing, beliefs: None }
    }

    /// On the context, with each hyperparameter at the median of its [belief](Self::beliefs).
    pub fn of_context(axes: Vec<usize>, shape: Shape, beliefs: [LogNormal; 4]) -> Self {
        let [lengthscale, joint, additive, sharpness] = beliefs.map(|belief| belief.median);
        let distance = Distance { shape, lengthscales: vec![lengthscale], joint, additive, sharpness };
        Self { beliefs: Some(beliefs), ..Self::stationary(axes, distance) }
    }

    /// Matérn, squared exponential or rational quadratic.
    pub fn stationary(axes: Vec<usize>, distance: Distance) -> Self {
        Self::new(axes, Map::Plain, Pairing::Distance(distance))
    }

    /// variance·exp(−2·sin²(π·(x − x')/period)/ℓ²), from ℓ = 1.
    pub fn periodic(axis: usize, period: f64, variance: f64) -> Self {
        let pairing = Pairing::Distance(Distance::new(Shape::SquaredExponential, vec![1.0], variance));
        Self::new(vec![axis], Map::Circle { period }, pairing)
    }

    /// c₀ + c₁·(x − ½)·(x' − ½)
    pub fn linear(axes: Vec<usize>, variance: f64) -> Self {
        let slope = 6.0 * variance / axes.len() as f64;
        Self::new(axes, Map::Centred, Pairing::Polynomial(vec![0.5 * variance, slope]))
    }

    /// Its [`Distance`], if that is between the coordinates themselves.
    pub fn plain(&self) -> Option<&Distance> {
        match (&self.map, &self.pairing) {
            (Map::Plain, Pairing::Distance(distance)) => Some(distance),
            _ => None,
        }
    }

    /// `share` is the role of its variance, and its part of the whole; only the first factor of a term has one.
    pub(crate) fn knobs(&mut self, dim: usize, share: Option<(Role, f64)>) -> Vec<Knob<'_>> {
        let knob = |value, role, unit| Knob { value, role, unit };
        let mut knobs = Vec::new();
        match &mut self.pairing {
            Pairing::Distance(Distance { lengthscales, joint, additive, sharpness, .. }) => {
                // Distances grow with the root of the number of axes.
                let (role, unit) = match self.map {
                    Map::Plain => (Role::Lengthscale, (self.axes.len() as f64 / dim as f64).sqrt()),
                    _ => (Role::Form, 1.0),
                };
                knobs.extend(lengthscales.iter_mut().map(|length| knob(length, role, unit)));
                let (scale, share) = share.unwrap_or((Role::Fixed, 1.0));
                let roles = if *additive > 0.0 { [Role::Additive, Role::Sharpness] } else { [Role::Fixed; 2] };
                knobs.push(knob(joint, scale, share));
                knobs.extend([knob(additive, roles[0], 1.0), knob(sharpness, roles[1], 1.0)]);
            }
            Pairing::Polynomial(coefficients) => {
                knobs.extend(coefficients.iter_mut().map(|it| knob(it, Role::Joint, share.map_or(0.5, |it| it.1))));
            }
        }
        match &mut self.map {
            Map::Circle { period } => knobs.push(knob(period, Role::Period, 1.0)),
            Map::Radius { a, b } => knobs.extend([knob(a, Role::Bend, 0.5), knob(b, Role::Bend, 1.0)]),
            _ => {}
        }
        for (knob, belief) in knobs.iter_mut().zip(self.beliefs.into_iter().flatten()) {
            knob.role = Role::Own(belief);
            knob.unit = 1.0;
        }
        knobs
    }

    /// Such as `periodic(x)`.
    fn describe(&self, names: &[&str]) -> String {
        let kind = match (&self.map, self.plain().map(|it| it.shape)) {
            (_, Some(Shape::Matern52)) => "matern52",
            (_, Some(Shape::SquaredExponential)) => "se",
            (_, Some(Shape::RationalQuadratic)) => "rq",
            (Map::Circle { .. }, _) => "periodic",
            (Map::Radius { .. }, _) => "radius",
            (Map::Direction, _) => "direction",
            (_, Some(Shape::Exponential)) => "exponential",
            _ => "linear",
        };
        let named = || self.axes.iter().map(|&axis| names[axis]).collect::<Vec<_>>().join(", ");
        let axes = if self.axes.len() == names.len() && names.len() > 3 { "all".into() } else { named() };
        let alone = if self.plain().is_some_and(|it| it.additive > 0.0) { " + each alone" } else { "" };
        format!("{kind}({axes}){alone}")
    }
}

/// A covariance function: the sum of its terms, each the product of its factors.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// None is empty.
    pub terms: Vec<Vec<Factor>>,
}

impl From<Distance> for Kernel {
    /// A stationary kernel with an axis for each lengthscale.
    fn from(distance: Distance) -> Self {
        Self { terms: vec![vec![Factor::stationary((0..distance.lengthscales.len()).collect(), distance)]] }
    }
}

impl Kernel {
    /// BOCK (Oh, Gavves and Welling, 2018): Matérn in the warped distance from the centre, times a cubic in the cosine
    /// between directions. Unordered axes have a Matérn factor of their own.
    pub fn cylindrical(axes: &[Axis]) -> Self {
        let (ordered, unordered): (Vec<_>, Vec<_>) = (0..axes.len()).partition(|&axis| axes[axis] == Axis::Ordered);
        let matern = |count: usize, length: f64| Distance::new(Shape::Matern52, vec![length; count], 1.0);
        let radius = Map::Radius { a: 0.75, b: 1.5 };
        let factors = [
            Factor::new(ordered.clone(), Map::Direction, Pairing::Polynomial(vec![0.5; 4])),
            Factor::new(ordered, radius, Pairing::Distance(matern(1, 1.0))),
            Factor::stationary(unordered.clone(), matern(unordered.len(), (unordered.len() as f64).sqrt())),
        ];
        Self { terms: vec![factors.into_iter().filter(|factor| !factor.axes.is_empty()).collect()] }
    }

    /// Its factor, if it has only one.
    pub fn lone(&self) -> Option<&Factor> {
        (self.terms.len() == 1 && self.terms[0].len() == 1).then(|| &self.terms[0][0])
    }

    /// The same without its factors on the [context](Axis::Context).
    pub fn of_place(&self) -> Self {
        let term = |term: &Vec<Factor>| Vec::from_iter(term.iter().filter(|it| it.beliefs.is_none()).cloned());
        Self { terms: self.terms.iter().map(term).filter(|term| !term.is_empty()).collect() }
    }

    /// Every hyperparameter, factor by factor.
    pub(crate) fn knobs(&mut self, dim: usize) -> Vec<Knob<'_>> {
        let Self { terms } = self.of_place();
        let share = 1.0 / terms.len() as f64;
        let widths = terms.iter().flatten().map(|factor| factor.plain().map(|_| factor.axes.len()));
        let role =
            if terms.len() > 1 && widths.sum::<Option<usize>>() == Some(dim) { Role::Share } else { Role::Joint };
        let factors = self.terms.iter_mut().flat_map(|term| term.iter_mut().enumerate());
        factors.flat_map(|(place, factor)| factor.knobs(dim, (place == 0).then_some((role, share)))).collect()
    }

    /// The shortest along each of `dim` axes, as a factor of all the axes would have it.
    pub(crate) fn lengthscales(&self, dim: usize) -> Vec<f64> {
        let mut shortest = vec![f64::INFINITY; dim];
        for factor in self.of_place().terms.iter().flatten() {
            for (place, &axis) in factor.axes.iter().enumerate() {
                let length = match (&factor.map, factor.plain()) {
                    (_, Some(plain)) => {
                        plain.lengthscales[place % plain.lengthscales.len()]
                            * (dim as f64 / factor.axes.len() as f64).sqrt()
                    }
                    (Map::Circle { period }, _) => *period,
                    _ => 1.0,
                };
                shortest[axis] = shortest[axis].min(length);
            }
        }
        shortest
    }

    /// Its formula, such as `periodic(x) + linear(x)`, given each axis's name.
    pub fn describe(&self, names: &[&str]) -> String {
        let term = |term: &Vec<Factor>| term.iter().map(|it| it.describe(names)).collect::<Vec<_>>().join(" * ");
        self.of_place().terms.iter().map(term).collect::<Vec<_>>().join(" + ")
    }
}

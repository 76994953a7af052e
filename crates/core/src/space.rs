//! A study's parameters, and the points that they span.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Domain, did_you_mean};

/// A point as users see it: a value for each active parameter's name.
pub type Params = serde_json::Map<String, serde_json::Value>;

/// The coordinate of a parameter whose conditions do not hold.
pub const INACTIVE: f64 = f64::NEG_INFINITY;

#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: String,
    pub domain: Domain,
    /// It is active if all of these hold.
    pub when: Vec<Condition>,
}

/// The parameter at index `parent` has one of `coordinates`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub parent: usize,
    pub coordinates: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub params: Vec<Param>,
    /// The parameters' indices as in the file, but with every parent before its children.
    pub order: Vec<usize>,
}

/// One coordinate (see [`Domain`]) for each parameter of a [`Space`], in its order. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    coordinates: Arc<[f64]>,
    /// The values of a trial that the space does not hold, as after an update or an import. Its coordinates then only
    /// say where it lies in relation to the space.
    outside: Option<Arc<Params>>,
}

impl Point {
    pub fn coordinates(&self) -> &[f64] {
        &self.coordinates
    }

    pub fn is_outside(&self) -> bool {
        self.outside.is_some()
    }

    /// Its values, if it is outside.
    pub fn outside(&self) -> Option<&Params> {
        self.outside.as_deref()
    }
}

impl FromIterator<f64> for Point {
    fn from_iter<I: IntoIterator<Item = f64>>(coordinates: I) -> Self {
        // Adding zero turns -0.0 into 0.0, so that equal points hash alike.
        Self { coordinates: coordinates.into_iter().map(|x| x + 0.0).collect(), outside: None }
    }
}

// Coordinates are never NaN.
impl Eq for Point {}

impl Hash for Point {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.coordinates.iter().for_each(|x| state.write_u64(x.to_bits()));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ParamsError(pub(crate) String);

impl Param {
    /// `coordinates` must be settled as far as its parents.
    pub fn is_active(&self, coordinates: &[f64]) -> bool {
        self.when.iter().all(|condition| condition.coordinates.contains(&coordinates[condition.parent]))
    }
}

impl Space {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.params.iter().map(|param| param.name.as_str())
    }

    pub fn has_conditions(&self) -> bool {
        self.params.iter().any(|param| !param.when.is_empty())
    }

    /// Goes through the parameters, parents first, and takes each active one's coordinate from `coordinate`.
    pub fn build<E>(&self, mut coordinate: impl FnMut(usize, &Param) -> Result<f64, E>) -> Result<Vec<f64>, E> {
        let mut coordinates = vec![INACTIVE; self.params.len()];
        for &index in &self.order {
            if self.params[index].is_active(&coordinates) {
                coordinates[index] = coordinate(index, &self.params[index])?;
            }
        }
        Ok(coordinates)
    }

    pub fn named(&self, point: &Point) -> Params {
        if let Some(params) = &point.outside {
            return Params::clone(params);
        }
        let active = self.params.iter().zip(point.coordinates()).filter(|&(_, &x)| x != INACTIVE);
        active.map(|(param, &x)| (param.name.clone(), param.domain.value(x))).collect()
    }

    /// The value of one parameter, if it is active.
    pub fn value(&self, point: &Point, index: usize) -> Option<serde_json::Value> {
        let (param, x) = (&self.params[index], point.coordinates[index]);
        match &point.outside {
            Some(params) => params.get(&param.name).cloned(),
            None => (x != INACTIVE).then(|| param.domain.value(x)),
        }
    }

    /// The point that `params` names, which must give every active parameter a value of its domain.
    /// A value for an inactive one is dropped.
    pub fn point(&self, params: &Params) -> Result<Point, ParamsError> {
        let inside = |Param { name, domain, .. }: &Param, value: &serde_json::Value| {
            let outside = || ParamsError(format!("{name} = {value} is outside its domain, {domain}"));
            domain.coordinate(value).ok_or_else(outside)
        };
        Ok(self.coordinates(params, inside)?.into_iter().collect())
    }

    /// As [`Self::point`], but values may lie outside their domains.
    pub fn point_anywhere(&self, params: &Params) -> Result<Point, ParamsError> {
        let anywhere = |Param { name, domain, .. }: &Param, value: &serde_json::Value| {
            let no_number = || ParamsError(format!("{name} = {value} is not a number"));
            Some(domain.place(value)).filter(|x| x.is_finite()).ok_or_else(no_number)
        };
        let coordinates = self.coordinates(params, anywhere)?;
        let active = self.names().zip(coordinates).filter(|&(_, x)| x != INACTIVE);
        Ok(self.place(active.map(|(name, _)| (name.to_owned(), params[name].clone())).collect()))
    }

    fn coordinates(
        &self,
        params: &Params,
        coordinate: impl Fn(&Param, &serde_json::Value) -> Result<f64, ParamsError>,
    ) -> Result<Vec<f64>, ParamsError> {
        let unknown = || {
            let name = params.keys().find(|name| self.names().all(|known| known != *name))?;
            Some(ParamsError(format!("unknown parameter `{name}`; {}", did_you_mean(name, self.names()))))
        };
        let mut found = 0;
        let coordinates = self.build(|_, param| {
            let missing =
                || unknown().unwrap_or_else(|| ParamsError(format!("parameter `{}` has no value", param.name)));
            found += 1;
            coordinate(param, params.get(&param.name).ok_or_else(missing)?)
        })?;
        (found < params.len()).then(unknown).flatten().map_or(Ok(coordinates), Err)
    }

    /// The point with these coordinates, if the space holds it.
    pub fn at(&self, coordinates: &[f64]) -> Option<Point> {
        let fits = |(param, &x): (&Param, &f64)| {
            if param.is_active(coordinates) { param.domain.holds(x) } else { x == INACTIVE }
        };
        (coordinates.len() == self.params.len() && self.params.iter().zip(coordinates).all(fits))
            .then(|| coordinates.iter().copied().collect())
    }

    /// Any trial's point, with its values kept exactly, whether or not the space still holds it.
    pub fn place(&self, params: Params) -> Point {
        let is_whole = |point: &Point| point.coordinates.iter().filter(|&&x| x != INACTIVE).count() == params.len();
        self.point(&params).ok().filter(is_whole).unwrap_or_else(|| {
            let coordinate =
                |param: &Param| params.get(&param.name).map_or(INACTIVE, |value| param.domain.place(value));
            Point { coordinates: self.params.iter().map(coordinate).collect(), outside: Some(params.into()) }
        })
    }

    /// `params` in the order of the study file, which maps on the wire do not keep.
    pub fn in_order(&self, mut params: Params) -> Params {
        let mut ordered: Params = self.names().filter_map(|name| params.swap_remove_entry(name)).collect();
        ordered.append(&mut params);
        ordered
    }
}

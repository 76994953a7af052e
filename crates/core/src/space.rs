//! A study's parameters, and the points that they span.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Domain, did_you_mean};

/// A point as users see it: a value for each parameter's name.
pub type Params = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: String,
    pub domain: Domain,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub params: Vec<Param>,
}

/// One coordinate (see [`Domain`]) for each parameter of a [`Space`], in its order. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Point(Arc<[f64]>);

impl Point {
    pub fn coordinates(&self) -> &[f64] {
        &self.0
    }
}

impl FromIterator<f64> for Point {
    fn from_iter<I: IntoIterator<Item = f64>>(coordinates: I) -> Self {
        // Adding zero turns -0.0 into 0.0, so that equal points hash alike.
        Self(coordinates.into_iter().map(|x| x + 0.0).collect())
    }
}

// Coordinates are never NaN.
impl Eq for Point {}

impl Hash for Point {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|x| state.write_u64(x.to_bits()));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ParamsError(String);

impl Space {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.params.iter().map(|param| param.name.as_str())
    }

    /// How many points there are; `None` if more than can be counted.
    pub fn size(&self) -> Option<u64> {
        self.params.iter().try_fold(1u64, |size, param| size.checked_mul(param.domain.levels()?))
    }

    pub fn named(&self, point: &Point) -> Params {
        self.params
            .iter()
            .zip(point.coordinates())
            .map(|(param, &x)| (param.name.clone(), param.domain.value(x)))
            .collect()
    }

    /// The point that `params` names, which must give every parameter a value of its domain.
    pub fn point(&self, params: &Params) -> Result<Point, ParamsError> {
        let unknown = || {
            let name = params.keys().find(|name| self.names().all(|known| known != *name))?;
            Some(ParamsError(format!("unknown parameter `{name}`; {}", did_you_mean(name, self.names()))))
        };
        if params.len() > self.params.len() {
            return Err(unknown().expect("more names than parameters"));
        }
        let coordinate = |Param { name, domain }: &Param| {
            let missing = || unknown().unwrap_or_else(|| ParamsError(format!("parameter `{name}` has no value")));
            let value = params.get(name).ok_or_else(missing)?;
            let outside = || ParamsError(format!("{name} = {value} is outside its domain, {}", domain.to_json()));
            domain.coordinate(value).ok_or_else(outside)
        };
        self.params.iter().map(coordinate).collect()
    }

    /// `params` in the order of the study file, which maps on the wire do not keep.
    pub fn in_order(&self, mut params: Params) -> Params {
        let mut ordered: Params = self.names().filter_map(|name| params.swap_remove_entry(name)).collect();
        ordered.append(&mut params);
        ordered
    }
}

//! Validates the parameters' `when` tables.

use serde_json::Value;

use super::node::{Node, Result};
use crate::{Condition, Param, did_you_mean};

pub fn read(node: &Node, params: &[Param]) -> Result<Vec<Condition>> {
    let names = || params.iter().map(|param| param.name.as_str());
    let condition = |(name, node): &(&str, Node)| {
        let unknown = || node.error(format!("there is no such parameter; {}", did_you_mean(name, names())));
        let parent = names().position(|known| known == *name).ok_or_else(unknown)?;
        let domain = &params[parent].domain;
        node.require(domain.levels().is_some(), "a condition needs a choice, an int or a float with a `step`")?;
        // A list is several values, unless only as a whole it is one.
        let several = |values: &Vec<Value>| values.iter().map(|it| domain.coordinate(it)).collect::<Option<Vec<_>>>();
        let several = node.value.as_array().and_then(several).filter(|found| !found.is_empty());
        let coordinates = several.or_else(|| domain.coordinate(node.value).map(|one| vec![one]));
        let foreign =
            || node.expected(&format!("a value or a list of values from {:.300}", domain.to_json().to_string()));
        Ok(Condition { parent, coordinates: coordinates.ok_or_else(foreign)? })
    };
    node.entries(r#"when = { optimizer = "sgd" }"#)?.iter().map(condition).collect()
}

/// The parameters' indices with parents first; or one that waits on a circle of conditions.
pub fn order(params: &[Param]) -> std::result::Result<Vec<usize>, usize> {
    let (mut order, mut is_placed) = (Vec::new(), vec![false; params.len()]);
    while let Some(waiting) = is_placed.iter().position(|&is_placed| !is_placed) {
        let before = order.len();
        for (index, param) in params.iter().enumerate() {
            if !is_placed[index] && param.when.iter().all(|condition| is_placed[condition.parent]) {
                is_placed[index] = true;
                order.push(index);
            }
        }
        if order.len() == before {
            return Err(waiting);
        }
    }
    Ok(order)
}

pub fn to_json(param: &Param, params: &[Param]) -> Value {
    let entry = |Condition { parent, coordinates }: &Condition| {
        let Param { name, domain, .. } = &params[*parent];
        (name.as_str(), Value::from_iter(coordinates.iter().map(|&coordinate| domain.value(coordinate))))
    };
    Value::from_iter(param.when.iter().map(entry))
}

//! Constraints on parameters and on reported metrics, such as `layers * width <= 4096`.

mod expression;
mod parse;
mod tokens;

use self::expression::{Expression, Scope};
use crate::{Metrics, Space};

pub use self::expression::Verdict;

#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    pub text: String,
    /// The indices of the parameters that it names.
    pub params: Vec<usize>,
    /// With none, it can be judged before a trial runs.
    pub metrics: Vec<String>,
    /// It names only parameters with levels, whose values are exact decimals.
    is_decimal: bool,
    expression: Expression,
}

impl Constraint {
    /// A name that is not a parameter's is a metric's. `objectives` are known to be metrics, whatever they resemble.
    pub fn parse(text: &str, space: &Space, objectives: &[&str]) -> Result<Self, String> {
        parse::constraint(text, space, objectives)
    }

    /// A metric that is missing breaks it.
    pub fn judge(&self, space: &Space, coordinates: &[f64], metrics: &Metrics) -> Verdict {
        self.expression.judge(&Scope { space, coordinates, metrics, is_decimal: self.is_decimal })
    }

    /// How it was understood, for the user to check.
    pub fn reading(&self, space: &Space) -> String {
        let params = || self.params.iter().map(|&index| &space.params[index]);
        let conditional: Vec<&str> = params().filter(|it| !it.when.is_empty()).map(|it| it.name.as_str()).collect();
        let kind = match self.metrics.is_empty() {
            true => "is on parameters: no trial will break it".into(),
            false => {
                format!("needs each trial to report {}: one that breaks it cannot be best", self.metrics.join(", "))
            }
        };
        let inactive = match conditional.join(" or ") {
            names if names.is_empty() => names,
            names => format!(". While {names} is inactive, sums leave it out and other comparisons with it hold"),
        };
        format!("`{}` {kind}{inactive}", self.text)
    }
}

//! A parsed constraint, and its value.

use crate::{INACTIVE, Metrics, Space};

/// Floats are equal within this share of their size, since sums such as 0.1 + 0.2 round.
const TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(f64),
    Param(usize),
    Metric(String),
    Arithmetic(Operation, Vec<Expression>),
    Compare(Comparison, Box<[Expression; 2]>),
    /// Whether the parameter has that coordinate, for values that are no numbers.
    Is {
        param: usize,
        coordinate: f64,
        wanted: bool,
    },
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Sum,
    Negate,
    Multiply,
    Divide,
    Remainder,
    Power,
    Min,
    Max,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Log2,
    Log10,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub holds: bool,
    /// How far it is from holding; negative by the room that is left. Infinite if that cannot be said.
    pub gap: f64,
    /// If the gap is that of an equality: the left side less the right.
    pub residual: Option<f64>,
}

pub struct Scope<'a> {
    pub space: &'a Space,
    pub coordinates: &'a [f64],
    pub metrics: &'a Metrics,
    /// Sides that differ only by rounding are equal in inequalities too.
    pub is_decimal: bool,
}

const MOOT: Verdict = Verdict::new(true, f64::NEG_INFINITY);

impl Verdict {
    const fn new(holds: bool, gap: f64) -> Self {
        Self { holds, gap, residual: None }
    }

    fn plain(holds: bool) -> Self {
        Self::new(holds, if holds { -1.0 } else { 1.0 })
    }

    fn is_worse_than(self, other: Self) -> bool {
        (!self.holds, self.gap) > (!other.holds, other.gap)
    }
}

impl Expression {
    pub fn is_condition(&self) -> bool {
        matches!(self, Self::Compare(..) | Self::Is { .. } | Self::All(_) | Self::Any(_))
    }

    pub fn has_condition(&self) -> bool {
        self.is_condition() || matches!(self, Self::Arithmetic(_, operands) if operands.iter().any(Self::has_condition))
    }

    pub fn judge(&self, scope: &Scope) -> Verdict {
        let each = |parts: &[Self], join: fn(Verdict, Verdict) -> Verdict| {
            parts.iter().map(|part| part.judge(scope)).reduce(join).unwrap_or(MOOT)
        };
        match self {
            Self::All(parts) => each(parts, |a, b| if a.is_worse_than(b) { a } else { b }),
            Self::Any(parts) => each(parts, |a, b| if a.is_worse_than(b) { b } else { a }),
            Self::Is { param, .. } if scope.coordinates[*param] == INACTIVE => MOOT,
            Self::Is { param, coordinate, wanted } => {
                Verdict::plain((scope.coordinates[*param] == *coordinate) == *wanted)
            }
            Self::Compare(comparison, sides) => sides[0]
                .value(scope)
                .zip(sides[1].value(scope))
                .map_or(MOOT, |(left, right)| comparison.judge(left, right, scope.is_decimal)),
            _ => unreachable!("the parser puts no number where a condition belongs"),
        }
    }

    /// `None` if it rests on an inactive parameter.
    fn value(&self, scope: &Scope) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Param(index) => {
                let coordinate = scope.coordinates[*index];
                (coordinate != INACTIVE).then(|| scope.space.params[*index].domain.number(coordinate))
            }
            Self::Metric(name) => Some(scope.metrics.get(name).copied().unwrap_or(f64::NAN)),
            Self::Arithmetic(operation, operands) => operation.apply(operands.iter().map(|it| it.value(scope))),
            // A condition counts as 1 or 0, as in `(a > 0) + (b > 0) <= 1`.
            condition => Some(condition.judge(scope)).filter(|it| it.gap != MOOT.gap).map(|it| it.holds.into()),
        }
    }
}

impl Operation {
    fn apply(self, mut operands: impl Iterator<Item = Option<f64>>) -> Option<f64> {
        // These pass a NaN on, as `f64::min` does not.
        let pick = |a: f64, b: f64, takes_a: bool| if takes_a || a.is_nan() { a } else { b };
        match self {
            Self::Sum => return operands.flatten().reduce(|a, b| a + b),
            Self::Min => return operands.flatten().reduce(|a, b| pick(a, b, a <= b)),
            Self::Max => return operands.flatten().reduce(|a, b| pick(a, b, a >= b)),
            _ => {}
        }
        let (x, mut next) = (operands.next()??, || operands.next().flatten());
        Some(match self {
            Self::Multiply => x * next()?,
            Self::Divide => x / next()?,
            Self::Remainder => x.rem_euclid(next()?),
            Self::Power => x.powf(next()?),
            Self::Negate => -x,
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Log2 => x.log2(),
            Self::Log10 => x.log10(),
            Self::Sum | Self::Min | Self::Max => x,
        })
    }
}

impl Comparison {
    fn judge(self, left: f64, right: f64, is_decimal: bool) -> Verdict {
        let (gap, are_whole) = (left - right, left.fract() == 0.0 && right.fract() == 0.0);
        let size = if left == 0.0 || right == 0.0 { 1e-3 } else { left.abs().max(right.abs()) };
        let is_equal = || gap == 0.0 || (!are_whole && gap.is_finite() && gap.abs() <= TOLERANCE * size);
        match self {
            _ if gap.is_nan() => Verdict::new(false, f64::INFINITY),
            Self::Less | Self::AtMost if is_decimal && is_equal() => Verdict::new(self == Self::AtMost, 0.0),
            Self::Less => Verdict::new(left < right, gap),
            Self::AtMost => Verdict::new(left <= right, gap),
            Self::Equal => Verdict { holds: is_equal(), gap: gap.abs(), residual: Some(gap) },
            Self::Unequal => Verdict::plain(!is_equal()),
        }
    }
}

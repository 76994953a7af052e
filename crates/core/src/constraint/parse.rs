//! Reads a constraint, with Python's precedence.

use std::iter::Peekable;

use serde_json::Value;

use super::Constraint;
use super::expression::{Comparison, Expression, Operation};
use super::tokens::{Token, tokens};
use crate::{Space, Spec, did_you_mean, near_miss};

const LONGEST: usize = 20_000;
const DEEPEST: usize = 40;
const FUNCTIONS: [(&str, Operation); 8] = [
    ("abs", Operation::Abs),
    ("min", Operation::Min),
    ("max", Operation::Max),
    ("sqrt", Operation::Sqrt),
    ("exp", Operation::Exp),
    ("log", Operation::Ln),
    ("log2", Operation::Log2),
    ("log10", Operation::Log10),
];

type Parsed<T = Expression> = Result<T, String>;

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    space: &'a Space,
    objectives: &'a [&'a str],
    depth: usize,
    params: Vec<usize>,
    metrics: Vec<String>,
}

pub fn constraint(text: &str, space: &Space, objectives: &[&str]) -> Parsed<Constraint> {
    if text.len() > LONGEST {
        return Err(format!("it is longer than {LONGEST} bytes"));
    }
    let known: Vec<&str> = space.names().chain(objectives.iter().copied()).collect();
    let tokens = tokens(text, &known)?.into_iter().peekable();
    let mut parser = Parser { tokens, space, objectives, depth: 0, params: Vec::new(), metrics: Vec::new() };
    let expression = parser.alternatives()?;
    if let Some(token) = parser.tokens.next() {
        return Err(unexpected(Some(token)));
    }
    let Parser { params, metrics, .. } = parser;
    let is_decimal = metrics.is_empty() && params.iter().all(|&index| space.params[index].domain.levels().is_some());
    match condition(expression)? {
        _ if params.is_empty() && metrics.is_empty() => Err("it names no parameter and no metric".into()),
        expression => Ok(Constraint { text: text.trim().to_owned(), params, metrics, is_decimal, expression }),
    }
}

fn unexpected(token: Option<Token>) -> String {
    match token {
        None => "it ends too soon".into(),
        Some(Token::Sign(",")) => "a comma is out of place; write numbers as 4096 or 0.5".into(),
        Some(Token::Text(text)) => format!("\"{text}\" can only follow a choice and == or !="),
        Some(Token::Number(number)) => format!("a sign is missing before {number}"),
        Some(Token::Name(word) | Token::Sign(word)) => format!("`{word}` is out of place"),
    }
}

fn condition(expression: Expression) -> Parsed {
    if expression.is_condition() { Ok(expression) } else { Err("it needs a comparison, such as <= or ==".into()) }
}

fn arithmetic<const N: usize>(operation: Operation, operands: [Expression; N]) -> Expression {
    Expression::Arithmetic(operation, operands.into())
}

impl Parser<'_> {
    fn take(&mut self, signs: &[&str]) -> Option<&'static str> {
        match self.tokens.next_if(|token| matches!(token, Token::Sign(sign) if signs.contains(sign)))? {
            Token::Sign(sign) => Some(sign),
            _ => None,
        }
    }

    fn list(&mut self, between: &str, item: fn(&mut Self) -> Parsed) -> Parsed<Vec<Expression>> {
        let mut items = vec![item(self)?];
        while self.take(&[between]).is_some() {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn joined(&mut self, word: &str, item: fn(&mut Self) -> Parsed, join: fn(Vec<Expression>) -> Expression) -> Parsed {
        match self.list(word, item)? {
            mut lone if lone.len() == 1 => Ok(lone.remove(0)),
            parts => Ok(join(parts.into_iter().map(condition).collect::<Parsed<_>>()?)),
        }
    }

    fn alternatives(&mut self) -> Parsed {
        self.joined("or", |parser| parser.joined("and", Self::comparisons, Expression::All), Expression::Any)
    }

    /// `0 < x < 1` is two of them.
    fn comparisons(&mut self) -> Parsed {
        let (mut left, mut chain) = (self.sum()?, Vec::new());
        while let Some(sign) = self.take(&["<", "<=", ">", ">=", "==", "!="]) {
            if let Some(test) = self.named_value(&left, sign)? {
                chain.push(test);
                continue;
            }
            let right = self.sum()?;
            // Each link copies a side, and copies of copies would grow without bound.
            if !chain.is_empty() && left.has_condition() {
                return Err("it compares a comparison twice; split it".into());
            }
            let mut sides = [std::mem::replace(&mut left, right.clone()), right];
            sides.iter().try_for_each(|side| self.check_numeric(side))?;
            if sign.starts_with('>') {
                sides.reverse();
            }
            let comparison = match sign {
                "<" | ">" => Comparison::Less,
                "==" => Comparison::Equal,
                "!=" => Comparison::Unequal,
                _ => Comparison::AtMost,
            };
            chain.push(Expression::Compare(comparison, sides.into()));
        }
        Ok(if chain.is_empty() { left } else { Expression::All(chain) })
    }

    /// Reads the rest of `optimizer == "sgd"`, with or without the quotes.
    fn named_value(&mut self, left: &Expression, sign: &str) -> Parsed<Option<Expression>> {
        let (&Expression::Param(param), "==" | "!=") = (left, sign) else { return Ok(None) };
        let crate::Param { name, domain, .. } = &self.space.params[param];
        let coordinate = match self.tokens.peek() {
            Some(Token::Name(word)) if self.space.names().any(|other| other == *word) => return Ok(None),
            Some(Token::Text(text)) => domain.coordinate(&Value::from(*text)),
            Some(Token::Name(word)) if !domain.is_ordered() => domain.coordinate_of_word(word),
            Some(&Token::Number(number)) if !domain.is_ordered() => domain
                .coordinate(&number.into())
                .or_else(|| domain.coordinate(&(number == 1.0).into()).filter(|_| number == 0.0 || number == 1.0)),
            _ => return Ok(None),
        };
        self.tokens.next();
        let coordinate = coordinate.ok_or_else(|| format!("`{name}` has no such value; it is {}", domain.to_json()))?;
        Ok(Some(Expression::Is { param, coordinate, wanted: sign == "==" }))
    }

    fn check_numeric(&self, expression: &Expression) -> Parsed<()> {
        match expression {
            Expression::Param(index) if !self.space.params[*index].domain.has_numbers() => {
                Err(format!("`{0}` is not a number; compare it as in {0} == \"value\"", self.space.params[*index].name))
            }
            Expression::Arithmetic(_, operands) => operands.iter().try_for_each(|it| self.check_numeric(it)),
            _ => Ok(()),
        }
    }

    fn sum(&mut self) -> Parsed {
        let mut terms = vec![self.product()?];
        while let Some(sign) = self.take(&["+", "-"]) {
            let term = self.product()?;
            terms.push(if sign == "-" { arithmetic(Operation::Negate, [term]) } else { term });
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { Expression::Arithmetic(Operation::Sum, terms) })
    }

    fn product(&mut self) -> Parsed {
        let (mut product, depth) = (self.power()?, self.depth);
        while let Some(sign) = self.take(&["*", "/", "%"]) {
            self.depth += 1;
            let operation = match sign {
                "*" => Operation::Multiply,
                "/" => Operation::Divide,
                _ => Operation::Remainder,
            };
            product = arithmetic(operation, [product, self.power()?]);
        }
        self.depth = depth;
        Ok(product)
    }

    fn power(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("it nests or multiplies more than {DEEPEST} deep"));
        }
        let power = match self.take(&["-", "+"]) {
            Some("-") => arithmetic(Operation::Negate, [self.power()?]),
            Some(_) => self.power()?,
            None => match (self.atom()?, self.take(&["^"])) {
                (base, Some(_)) => arithmetic(Operation::Power, [base, self.power()?]),
                (atom, None) => atom,
            },
        };
        self.depth -= 1;
        Ok(power)
    }

    fn atom(&mut self) -> Parsed {
        let inner = match self.tokens.next() {
            Some(Token::Number(number)) => return Ok(Expression::Number(number)),
            Some(Token::Name(name)) if self.take(&["("]).is_none() => return self.variable(name),
            Some(Token::Name(name)) => {
                let unknown =
                    || format!("there is no function `{name}`; {}", did_you_mean(name, FUNCTIONS.map(|it| it.0)));
                let &(_, operation) =
                    FUNCTIONS.iter().find(|it| it.0.eq_ignore_ascii_case(name)).ok_or_else(unknown)?;
                let operands = self.list(",", Self::alternatives)?;
                if operands.len() > 1 && !matches!(operation, Operation::Min | Operation::Max) {
                    return Err(format!("`{name}` takes one number"));
                }
                Expression::Arithmetic(operation, operands)
            }
            Some(Token::Sign("(")) => self.alternatives()?,
            other => return Err(unexpected(other)),
        };
        self.take(&[")"]).map(|_| inner).ok_or_else(|| "a ( is not closed".into())
    }

    fn variable(&mut self, name: &str) -> Parsed {
        if let Some(index) = self.space.names().position(|param| param == name) {
            self.params.extend((!self.params.contains(&index)).then_some(index));
            return Ok(Expression::Param(index));
        }
        if let Ok(flag) = name.to_lowercase().parse::<bool>() {
            return Ok(Expression::Number(flag.into()));
        }
        let is_known = self.objectives.contains(&name) || name == Spec::DURATION;
        let swapped = self.space.names().find(|param| name.len() == 2 && param.chars().rev().eq(name.chars()));
        let other_case = self.objectives.iter().copied().find(|known| known.eq_ignore_ascii_case(name));
        if let Some(meant) = near_miss(name, self.space.names()).or(other_case).or(swapped).filter(|_| !is_known) {
            return Err(format!(
                "`{name}` is unknown; did you mean `{meant}`? Another metric needs a less similar name"
            ));
        }
        if !(1..=Spec::LONGEST_NAME).contains(&name.len()) {
            return Err(format!("a metric's name needs from 1 to {} bytes", Spec::LONGEST_NAME));
        }
        self.metrics.extend((!self.metrics.iter().any(|metric| metric == name)).then(|| name.to_owned()));
        Ok(Expression::Metric(name.to_owned()))
    }
}

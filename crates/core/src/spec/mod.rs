//! What a study asks for. Files, Python dicts and the wire all carry the same JSON shape through one validator.

mod file;
mod locate;
mod node;
mod params;
mod results;
mod validate;

use std::time::Duration;

use serde_json::{Value, json};

pub use file::SpecFileError;
pub use node::SpecError;

use crate::{Metrics, Space};

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub name: String,
    /// How many trials to run.
    pub budget: Option<u32>,
    pub seed: Option<u64>,
    /// The longest that one attempt may take.
    pub timeout: Option<Duration>,
    /// How long a silent worker keeps its trial.
    pub lease: Duration,
    /// Never empty.
    pub objectives: Vec<Objective>,
    pub space: Space,
    pub search: SearchOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    pub name: String,
    pub direction: Direction,
}

impl Objective {
    /// The objective's value, signed so that less is better.
    pub fn loss(&self, metrics: &Metrics) -> Option<f64> {
        let value = *metrics.get(&self.name)?;
        Some(if self.direction == Direction::Maximize { -value } else { value })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SearchOptions {
    pub strategy: Strategy,
    pub lie: Lie,
    pub kernel: Kernel,
}

/// An enum that a study file spells as one of a few words.
trait Keyword: Copy + PartialEq + 'static {
    const WORDS: &[(&str, Self)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).expect("every variant has a word").0
    }
}

macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $first:ident = $first_word:literal, $($variant:ident = $word:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name { #[default] $first, $($variant),* }

        impl Keyword for $name {
            const WORDS: &[(&str, Self)] = &[($first_word, Self::$first), $(($word, Self::$variant)),*];
        }
    };
}
use keywords;

keywords!(Direction { Minimize = "minimize", Maximize = "maximize" });
keywords!(Strategy { Auto = "auto", Thompson = "thompson", Ei = "ei", Random = "random", Sobol = "sobol", Grid = "grid" });
keywords!(
    /// What expected improvement assumes of running trials.
    Lie { Auto = "auto", Best = "best", Mean = "mean", Worst = "worst", Believer = "believer" }
);
keywords!(Kernel { Auto = "auto", Matern52 = "matern52", SquaredExponential = "se" });

impl Spec {
    /// The spec in the shape of a study file, with every default written out.
    pub fn to_json(&self) -> Value {
        let text = |duration: Duration| humantime::format_duration(duration).to_string();
        json!({
            "name": self.name,
            "budget": self.budget,
            "seed": self.seed,
            "timeout": self.timeout.map(text),
            "lease": text(self.lease),
            "objectives": Value::from_iter(self.objectives.iter().map(|o| (o.name.as_str(), o.direction.word()))),
            "params": Value::from_iter(self.space.params.iter().map(|p| (p.name.as_str(), p.domain.to_json()))),
            "search": {
                "strategy": self.search.strategy.word(),
                "lie": self.search.lie.word(),
                "kernel": self.search.kernel.word(),
            },
        })
    }

    /// This spec with the limits of `other`: the part of a study that may change without touching its history.
    pub fn with_limits_of(&self, other: &Self) -> Self {
        Self { budget: other.budget, timeout: other.timeout, lease: other.lease, ..self.clone() }
    }

    /// One line for each key that `other` sets differently.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut lines = Vec::new();
        compare("", &self.to_json(), &other.to_json(), &mut lines);
        lines
    }
}

fn compare(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    if let (Value::Object(old_keys), Value::Object(new_keys)) = (old, new) {
        for key in old_keys.keys().chain(new_keys.keys().filter(|key| !old_keys.contains_key(*key))) {
            compare(&format!("{path}.{key}"), &old[key], &new[key], lines);
        }
    } else if old != new {
        let show = |value: &Value| if value.is_null() { "(not set)".into() } else { value.to_string() };
        lines.push(format!("{}: {} -> {}", &path[1..], show(old), show(new)));
    }
}

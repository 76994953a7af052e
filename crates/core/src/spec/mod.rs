//! What a study asks for. Files, Python dicts and the wire all carry the same JSON shape through one validator.

mod conditions;
mod cost;
mod file;
mod locate;
mod node;
mod params;
mod results;
mod search;
mod sweep;
mod validate;

use std::time::Duration;

use serde_json::{Value, json};

pub use file::{SpecFileError, StudyFile};
pub use node::SpecError;
pub use search::{Beta, Estimator, Fixed, Kernel, Lie, Process, SearchOptions, Strategy};
pub use sweep::{Launch, Macro, Word};

use crate::{Constraint, Metrics, Param, Point, Space};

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
    /// No trial starts once this long has passed since the first did.
    pub time_limit: Option<Duration>,
    /// No trial starts once all have cost this much together.
    pub compute_limit: Option<Duration>,
    /// The reported metric, in seconds, that is charged in place of the clock.
    pub cost: Option<String>,
    /// No trial starts once one is this good.
    pub target: Option<f64>,
    /// Never empty.
    pub objectives: Vec<Objective>,
    pub space: Space,
    pub constraints: Vec<Constraint>,
    /// Tried first.
    pub start: Vec<Point>,
    pub search: SearchOptions,
    pub stopping: Option<Stopping>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stopping {
    /// `None` in a file that names none. A new study then takes the default, and one that exists keeps its own.
    pub named_rule: Option<StoppingRule>,
    /// The printed name that counts progress.
    pub step: String,
    pub min_step: Option<f64>,
    /// The last step of a whole trial. Without it, completed trials show that.
    pub max_step: Option<f64>,
    /// One trial in so many goes on from each of `asha`'s rungs, which lie that many times apart.
    pub reduction: f64,
}

impl Stopping {
    pub const USUAL_STEP: &str = "step";
    /// The step that is not printed: the number of lines so far that gave the objective.
    pub const COUNTED_STEP: &str = "#";
    pub const USUAL_REDUCTION: f64 = 3.0;

    pub fn rule(&self) -> StoppingRule {
        self.named_rule.unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Objective {
    pub name: String,
    pub direction: Direction,
    /// Which step of a trial gives its result.
    pub uses: Use,
}

impl Objective {
    /// The objective's value, signed so that less is better.
    pub fn loss(&self, metrics: &Metrics) -> Option<f64> {
        metrics.get(&self.name).map(|&value| self.signed(value))
    }

    /// Turns a value into a loss, or back.
    pub fn signed(&self, value: f64) -> f64 {
        if self.direction == Direction::Maximize { -value } else { value }
    }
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
keywords!(Use { Last = "last", Best = "best" });
keywords!(StoppingRule { Auto = "auto", Asha = "asha", Median = "median" });

impl std::fmt::Display for StoppingRule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.word())
    }
}

impl Spec {
    /// The spec in the shape of a study file, with every default written out.
    pub fn to_json(&self) -> Value {
        let text = |duration: Duration| humantime::format_duration(duration).to_string();
        let param = |param: &Param| {
            let mut table = param.domain.to_json();
            if !param.when.is_empty() {
                table["when"] = conditions::to_json(param, &self.space.params);
            }
            (param.name.clone(), table)
        };
        let stopping = |it: &Stopping| {
            let mut table =
                json!({ "rule": it.named_rule.map(Keyword::word), "step": it.step, "min_step": it.min_step });
            if let Some(step) = it.max_step {
                table["max_step"] = step.into();
            }
            if it.reduction != Stopping::USUAL_REDUCTION {
                table["reduction"] = it.reduction.into();
            }
            table
        };
        let objective = |it: &Objective| match it.uses {
            Use::Last => (it.name.clone(), json!(it.direction.word())),
            Use::Best => (it.name.clone(), json!({ "goal": it.direction.word(), "use": it.uses.word() })),
        };
        let mut document = json!({
            "name": self.name,
            "budget": self.budget,
            "seed": self.seed,
            "timeout": self.timeout.map(text),
            "lease": text(self.lease),
            "time_limit": self.time_limit.map(text),
            "target": self.target,
            "objectives": Value::from_iter(self.objectives.iter().map(objective)),
            "params": Value::from_iter(self.space.params.iter().map(param)),
            "constraints": Value::from_iter(self.constraints.iter().map(|constraint| constraint.text.as_str())),
            "start": Value::from_iter(self.start.iter().map(|point| self.space.named(point))),
            "search": self.search.to_json(&self.space),
            "stopping": self.stopping.as_ref().map(stopping),
        });
        // A worker refuses keys that it does not know, so those that most studies lack are left out.
        for (key, value) in [("compute_limit", self.compute_limit.map(text)), ("cost", self.cost.clone())] {
            value.into_iter().for_each(|value| document[key] = value.into());
        }
        document
    }

    /// This spec with the limits of `other`: the part of a study that may change without touching its history.
    pub fn with_limits_of(&self, other: &Self) -> Self {
        let Self { budget, timeout, lease, time_limit, compute_limit, target, .. } = *other;
        Self { budget, timeout, lease, time_limit, compute_limit, target, ..self.clone() }
    }

    /// This spec with its stopping rule named: as it is in `earlier`, if this names none, and otherwise the default.
    pub fn with_rule_of(&self, earlier: Option<&Self>) -> Self {
        let inherited = earlier.and_then(|spec| spec.stopping.as_ref()).map(Stopping::rule).unwrap_or_default();
        let mut spec = self.clone();
        if let Some(stopping) = &mut spec.stopping {
            stopping.named_rule.get_or_insert(inherited);
        }
        spec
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

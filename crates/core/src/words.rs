//! Parameters as the words of a command line.

use serde_json::Value;

use crate::space::ParamsError;
use crate::{Params, Space, did_you_mean, hydra};

/// A value as a command line has it: text without quotes, and all else as JSON.
pub fn display_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A way to pass all parameters at once.
#[derive(Clone, Copy)]
pub enum Listing {
    /// `--lr=0.01`
    Args,
    /// The same, but true is `--x` and false is left out.
    Flags,
    /// `lr=0.01`, in Hydra's grammar.
    Overrides,
}

impl Listing {
    pub fn words(self, params: &Params) -> Vec<String> {
        let word = |(name, value): (&String, &Value)| match (self, value) {
            (Self::Flags, Value::Bool(is_set)) => is_set.then(|| format!("--{name}")),
            (Self::Overrides, _) => Some(hydra::assignment(name, value)),
            _ => Some(format!("--{name}={}", display_value(value))),
        };
        params.iter().filter_map(word).collect()
    }
}

impl Space {
    /// Reads names and values as people type them. A value need not be one that the space holds.
    pub fn read<'a>(&self, typed: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Params, ParamsError> {
        let mut params = Params::new();
        for (name, text) in typed {
            let unknown =
                || ParamsError(format!("there is no parameter `{name}`; {}", did_you_mean(name, self.names())));
            let domain = &self.params.iter().find(|param| param.name == name).ok_or_else(unknown)?.domain;
            let value = match (domain.coordinate_of_word(text), serde_json::from_str::<Value>(text)) {
                (Some(level), _) => domain.value(level),
                (None, parsed) if !domain.is_ordered() => parsed.unwrap_or_else(|_| text.into()),
                (None, Ok(number)) if number.is_number() => number,
                _ => (text.trim().parse().ok().and_then(serde_json::Number::from_f64))
                    .ok_or_else(|| ParamsError(format!("`{name}={text}` has no number; write one such as 0.5")))?
                    .into(),
            };
            if params.insert(name.to_owned(), value).is_some() {
                return Err(ParamsError(format!("`{name}` is given twice")));
            }
        }
        Ok(params)
    }
}

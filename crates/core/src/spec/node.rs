//! Reads typed values out of a JSON document, keeping the path so that every error names its key.

use std::time::Duration;

use serde_json::Value;

use super::Keyword;
use crate::{did_you_mean, name_invisible};

/// The largest whole number that a float, and so every worker's language, holds exactly.
const LARGEST_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Debug, thiserror::Error)]
#[error("{}{}{problem}", path.join("."), if path.is_empty() { "" } else { ": " })]
pub struct SpecError {
    /// The keys that lead to the fault.
    pub path: Vec<String>,
    pub problem: String,
}

pub type Result<T> = std::result::Result<T, SpecError>;

#[derive(Clone)]
pub struct Node<'a> {
    path: Vec<&'a str>,
    pub value: &'a Value,
}

/// A node whose keys are all known.
pub struct Table<'a> {
    node: Node<'a>,
    entries: Vec<(&'a str, Node<'a>)>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { path: Vec::new(), value }
    }

    /// Another value in the same place.
    pub fn with_value<'b>(&self, value: &'b Value) -> Node<'b>
    where
        'a: 'b,
    {
        Node { path: self.path.clone(), value }
    }

    pub fn error(&self, problem: impl Into<String>) -> SpecError {
        let mut problem = problem.into();
        problem += &name_invisible(&format!("{}\n{problem}", self.path.join(".")));
        SpecError { path: self.path.iter().map(|key| key.to_string()).collect(), problem }
    }

    pub fn require(&self, holds: bool, problem: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(problem)) }
    }

    pub fn expected(&self, what: &str) -> SpecError {
        self.error(format!("expected {what}, found {:.60}", self.value.to_string()))
    }

    pub fn entries(&self, example: &str) -> Result<Vec<(&'a str, Self)>> {
        let map = self.value.as_object().ok_or_else(|| self.expected(&format!("a table such as {example}")))?;
        let child = |key: &'a str, value| (key, Self { path: [&self.path[..], &[key]].concat(), value });
        Ok(map.iter().map(|(key, value)| child(key, value)).collect())
    }

    /// The items of a list, of which there may be `most`. A lone item needs no brackets.
    pub fn items(&self, most: usize) -> Result<Vec<Self>> {
        let items = self.value.as_array().map_or(std::slice::from_ref(self.value), Vec::as_slice);
        self.require(items.len() <= most, &format!("has more than {most} entries"))?;
        Ok(items.iter().map(|value| Self { path: self.path.clone(), value }).collect())
    }

    /// A table of the `known` keys, in any letter case.
    pub fn table(&self, known: &[&str], example: &str) -> Result<Table<'a>> {
        let entries = self.entries(example)?;
        for (index, (key, node)) in entries.iter().enumerate() {
            if !known.iter().any(|name| name.eq_ignore_ascii_case(key)) {
                return Err(node.error(format!("unknown key; {}", did_you_mean(key, known.iter().copied()))));
            }
            let is_new = entries[..index].iter().all(|(earlier, _)| !earlier.eq_ignore_ascii_case(key));
            node.require(is_new, "is set twice; remove one")?;
        }
        Ok(Table { node: self.clone(), entries })
    }

    /// A number, quoted or not.
    pub fn number(&self) -> Result<f64> {
        let number = self.value.as_f64().or_else(|| self.value.as_str()?.trim().parse().ok());
        number.filter(|x| x.is_finite()).ok_or_else(|| self.expected("a finite number such as 0.5 or 1e-4"))
    }

    pub fn integer(&self) -> Result<i64> {
        let number = self.number().ok().filter(|x| x.fract() == 0.0).ok_or_else(|| self.expected("a whole number"))?;
        self.require(number.abs() <= LARGEST_INTEGER, "must lie within ±2^53")?;
        Ok(number as i64)
    }

    pub fn trials(&self) -> Result<u32> {
        const MOST: i64 = 1_000_000_000;
        let count = self.integer()?;
        self.require((1..=MOST).contains(&count), &format!("must be from 1 to {MOST} trials")).and(Ok(count as u32))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    pub fn keyword<K: Keyword>(&self) -> Result<K> {
        let word = self.value.as_str().map_or_else(|| self.value.to_string(), |word| word.trim().to_owned());
        let found = K::WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&word));
        let fix = || did_you_mean(&word, K::WORDS.iter().map(|(known, _)| *known));
        found.map(|(_, value)| *value).ok_or_else(|| self.error(format!("unknown value `{word:.60}`; {}", fix())))
    }

    pub fn duration(&self) -> Result<Duration> {
        const LONGEST: Duration = Duration::from_secs(10 * 366 * 86_400);
        // In lower case, since the parser would read `30M` as months.
        let duration = self.value.as_str().and_then(|text| humantime::parse_duration(&text.to_lowercase()).ok());
        let duration = duration.ok_or_else(|| self.expected(r#"a duration with its unit, such as "30s" or "2h""#))?;
        self.require((Duration::from_millis(1)..=LONGEST).contains(&duration), "must be from 1ms to 10 years")?;
        Ok(duration)
    }
}

impl<'a> Table<'a> {
    /// A null counts as unset, as Python's `None` does.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        let (_, node) = self.entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        (!node.value.is_null()).then_some(node)
    }

    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn required(&self, key: &str, example: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.node.error(format!("`{key}` is missing; add it, as in {example}")))
    }
}

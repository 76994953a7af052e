//! Recognises named numbers in a line of output.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Kind, Result};

const NAME_CHARACTERS: &str = r"\w/.@\-";
/// From the end of a name to the end of its number, which libraries may wrap, as in `tensor(0.5)`.
const VALUE: &str = r#"["']?\s*[=:]\s*["']?(?:(?:tensor|np\.(?:float|int)\d+|[aA]rray)\()?(?<number>[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?)|null|None))"#;

static ANY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?:^|[^{NAME_CHARACTERS}])(?<name>[\pL_][{NAME_CHARACTERS}]*){VALUE}")).expect("valid")
});

pub fn parse_number(text: &str) -> Option<f64> {
    match text.trim() {
        "null" | "None" => Some(f64::NAN),
        // Fortran writes exponents with a D.
        number => number.replace(['d', 'D'], "e").parse().ok(),
    }
}

/// Whether a number ends where `rest` begins, unlike those in `0:04:31`, `12ms`, `1.2.3`, `3/10` or `0,31`.
fn ends_here(rest: &str, is_counter: bool) -> bool {
    let mut after = rest.chars();
    match (after.next(), after.next().is_some_and(|c| c.is_ascii_digit())) {
        (Some('/'), true) => is_counter,
        (Some(',' | ':' | '.' | '-' | '\''), true) => false,
        (next, _) => !next.is_some_and(|c| c.is_alphanumeric() || c == '_'),
    }
}

/// Each name and number that `pattern` finds, with `None` for something that only starts like a number.
fn pairs<'a>(pattern: &'a Regex, line: &'a str, is_counter: bool) -> impl Iterator<Item = (&'a str, Option<f64>)> {
    pattern.captures_iter(line).filter_map(move |found| {
        let (name, number) = (found.name("name")?, found.name("number")?);
        let is_whole = ends_here(&line[number.end()..], is_counter);
        Some((name.as_str(), parse_number(number.as_str()).filter(|_| is_whole)))
    })
}

pub fn named_numbers(line: &str) -> impl Iterator<Item = (&str, f64)> {
    pairs(&ANY_NAME, line, false).filter_map(|(name, number)| Some((name, number?)))
}

/// Finds one metric.
pub struct Pattern {
    pub name: String,
    regex: Regex,
    is_custom: bool,
    /// It may be printed as `3/10`.
    is_counter: bool,
}

/// One appearance of a metric in a line.
pub struct Sighting {
    /// The name has the very letter case that was asked for.
    pub is_exact: bool,
    pub number: Option<f64>,
}

impl Pattern {
    pub fn named(name: &str) -> Self {
        let regex = format!(r"(?:^|[^{NAME_CHARACTERS}])(?<name>(?i:{})){VALUE}", regex::escape(name));
        Self {
            name: name.into(),
            regex: Regex::new(&regex).expect("the name is escaped"),
            is_custom: false,
            is_counter: false,
        }
    }

    pub fn counter(name: &str) -> Self {
        Self { is_counter: true, ..Self::named(name) }
    }

    /// From `NAME` or `NAME=REGEX`. The number is the regex's first group, or else all that it matches.
    pub fn from_option(option: &str) -> Result<Self> {
        let Some((name, regex)) = option.split_once('=') else { return Ok(Self::named(option)) };
        let regex = Regex::new(regex).map_err(|error| Kind::Input.because(format!("--metric {name}: {error}")))?;
        Ok(Self { name: name.into(), regex, is_custom: true, is_counter: false })
    }

    pub fn sightings(&self, line: &str) -> Vec<Sighting> {
        if self.is_custom {
            let number = |found: regex::Captures| parse_number(found.get(1).unwrap_or(found.get_match()).as_str());
            return self
                .regex
                .captures_iter(line)
                .map(|found| Sighting { is_exact: true, number: number(found) })
                .collect();
        }
        pairs(&self.regex, line, self.is_counter)
            .map(|(name, number)| Sighting { is_exact: name == self.name, number })
            .collect()
    }
}

//! Recognises named numbers in a line of output.

use std::sync::LazyLock;

use regex::Regex;

use super::dicts::Outline;
use crate::{Kind, Result};

pub const NAME_CHARACTERS: &str = r"\w/.@\-";
pub const EQUALS: &str = r#"["']?\s*[=:]\s*"#;
pub const NUMBER: &str =
    r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?)|null|None|N/?A|\*{3,})";
/// What libraries put before a number, as in `tensor(0.5)`.
const WRAPPER: &str = r#"["']?(?:(?:(?:tf\.)?[tT]ensor|np\.(?:float|int)\d+|[aA]rray)\(|<tf\.Tensor: shape=\(\), dtype=\w+, numpy=)?(?<list>\[)?"#;

/// What follows the start of a clock time, a date, a version or a word.
static NO_NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[:.\-][0-9]").expect("valid"));
/// What follows a part of `0,31`, `1 234`, `3/10`, `12ms`, `1.#INF`, `3 x 10^4`, `9 -> 3` or a clipped `0.2…`.
static GOES_ON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[,'/][0-9]|[\w#^…]|\s[0-9]{3}(?:[\s.,]|$)|\s*[x×*]\s*10|\s*(?:-+>|=>|→)\s*[-+]?\.?[0-9])")
        .expect("valid")
});

/// What follows a count in a sentence, as in `no better loss: 5 epochs in a row`.
static COUNTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^ (?:epochs|steps|iterations|rounds|times)(?:$|[.,)]| \pL)").expect("valid"));
/// What stands before the name and after the number in `train_loss, loss: 0.1, 0.3`.
static NAME_BEFORE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\pL ?[,/] ?$").expect("valid"));
static NUMBER_AFTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ ?[,/] ?[-+]?[0-9]*\.[0-9]").expect("valid"));
/// The rest of a counter such as `12,000`.
static THOUSANDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((?:,[0-9]{3})+)(?:$|[\s/|:\]]|, )").expect("valid"));
/// A row of a table, with only a name and a number.
static ROW: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"^[\s|│┃]*([^\s|│┃]+)[\s|│┃]+({NUMBER})[\s|│┃]*$")).expect("valid"));

static ANY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"(?:^|[^{NAME_CHARACTERS}])(?<name>[\pL_][{NAME_CHARACTERS}]*){EQUALS}{WRAPPER}(?<number>{NUMBER})"
    ))
    .expect("valid")
});

const NO_VALUE: [&str; 4] = ["null", "None", "NA", "N/A"];

pub fn parse_number(text: &str) -> Option<f64> {
    match text.trim() {
        // Fortran prints stars for a number that overflows its field, and writes exponents with a D.
        text if NO_VALUE.contains(&text) || text.starts_with("***") => Some(f64::NAN),
        number => number.replace(['d', 'D'], "e").parse().ok(),
    }
}

pub enum Value {
    Number(f64),
    /// Such as `None`. At a step it means that there is no value yet, and at the end that there is no result.
    Absent,
    /// Empty if it goes on in the next line, or holds more than numbers.
    List(Vec<f64>),
    /// Meant as a number, but not one that can be read safely.
    Garbled,
    /// Something else, such as `0:04:31`.
    Other,
}

/// Each name and value that `pattern` finds.
fn pairs<'a>(pattern: &'a Regex, line: &'a str, is_counter: bool) -> impl Iterator<Item = (&'a str, Value)> {
    pattern.captures_iter(line).filter_map(move |found| {
        let (name, number) = (found.name("name")?, found.name("number")?);
        let rest = &line[number.end()..];
        let is_word = number.as_str().ends_with(char::is_alphabetic) && rest.starts_with(char::is_alphanumeric);
        let is_part = GOES_ON.is_match(rest);
        let is_count = !number.as_str().contains('.') && COUNTED.is_match(rest);
        let is_one_of_several = NUMBER_AFTER.is_match(rest) && NAME_BEFORE.is_match(&line[..name.start()]);
        let value = match parse_number(number.as_str()) {
            _ if is_word || NO_NUMBER.is_match(rest) => Value::Other,
            _ if is_counter && let Some(groups) = THOUSANDS.captures(rest) => {
                let digits = [number.as_str(), &groups[1].replace(',', "")].concat();
                digits.parse().map_or(Value::Garbled, Value::Number)
            }
            Some(number) if is_counter && rest.starts_with('/') => Value::Number(number),
            _ if found.name("list").is_some() && !rest.starts_with(']') => {
                Value::List(list_items(&line[number.start()..]).unwrap_or_default())
            }
            Some(number) if is_counter && rest.starts_with(' ') => Value::Number(number),
            _ if is_count => Value::Other,
            _ if is_part || is_one_of_several => Value::Garbled,
            _ if NO_VALUE.contains(&number.as_str()) => Value::Absent,
            number => number.map_or(Value::Garbled, Value::Number),
        };
        Some((name.as_str(), value))
    })
}

fn list_items(after_bracket: &str) -> Option<Vec<f64>> {
    let (items, _) = after_bracket.split_once(']')?;
    items.split([',', ' ']).filter(|item| !item.is_empty()).map(parse_number).collect()
}

impl Value {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Absent => Some(f64::NAN),
            _ => None,
        }
    }
}

pub fn named_numbers(line: &str) -> impl Iterator<Item = (&str, f64)> {
    pairs(&ANY_NAME, line, false).filter_map(|(name, value)| Some((name, value.number()?)))
}

/// Finds one metric.
pub struct Pattern {
    pub name: String,
    regex: Regex,
    /// The user's own regex, which sees each line as it is.
    pub is_custom: bool,
    /// It may be printed as `3/10`.
    is_counter: bool,
}

/// One appearance of a metric in a line.
pub struct Sighting {
    /// The name has the very letter case that was asked for.
    pub is_exact: bool,
    pub value: Value,
}

impl Pattern {
    fn new(name: &str, flags: &str, between: &str) -> Self {
        let regex = format!(
            r"(?:^|[^{NAME_CHARACTERS}])(?<name>(?{flags}:{})){between}{WRAPPER}(?<number>{NUMBER})",
            regex::escape(name)
        );
        Self {
            name: name.into(),
            regex: Regex::new(&regex).expect("the name is escaped"),
            is_custom: false,
            is_counter: false,
        }
    }

    pub fn named(name: &str) -> Self {
        Self::new(name, "i", EQUALS)
    }

    /// In this letter case only.
    pub fn exactly(name: &str) -> Self {
        Self::new(name, "", EQUALS)
    }

    /// A space will do before its number, as in `Epoch 3/10`.
    pub fn counter(name: &str) -> Self {
        Self { is_counter: true, ..Self::new(name, "i", &format!("(?:{EQUALS}| +)")) }
    }

    /// From `NAME` or `NAME=REGEX`. The number is the regex's first group, or else all that it matches.
    pub fn from_option(option: &str) -> Result<Self> {
        let Some((name, regex)) = option.split_once('=') else { return Ok(Self::named(option)) };
        let regex = Regex::new(regex).map_err(|error| Kind::Input.because(format!("--metric {name}: {error}")))?;
        Ok(Self { name: name.into(), regex, is_custom: true, is_counter: false })
    }

    /// Whether the line ends in the name and its `:` or `=`, with no value.
    pub fn dangles_in(&self, line: &str) -> bool {
        let before = line.strip_suffix([':', '=']).and_then(|line| line.trim_end().strip_suffix(&self.name));
        !self.is_custom && before.is_some_and(|before| before.is_empty() || before.ends_with(char::is_whitespace))
    }

    /// The number, if the line is a row of a table that holds only that and the name.
    pub fn row_value(&self, line: &str) -> Option<f64> {
        let row = (!self.is_custom && line.contains(&self.name)).then(|| ROW.captures(line))??;
        parse_number(&row[2]).filter(|_| row[1] == self.name)
    }

    /// Those among a dict's own entries, or else in its tables, or else in its text; and whether it came to that.
    pub fn outermost_sightings(&self, line: &str, outline: Option<&Outline>) -> (Vec<Sighting>, bool) {
        let Some(outline) = outline.filter(|_| !self.is_custom) else { return (self.sightings(line), false) };
        let mut among_entries = [&outline.top_level, &outline.entries].into_iter().map(|text| self.sightings(text));
        among_entries
            .find(|found| !found.is_empty())
            .map_or_else(|| (self.sightings(line), true), |found| (found, false))
    }

    fn sightings(&self, line: &str) -> Vec<Sighting> {
        if self.is_custom {
            let number = |found: regex::Captures| parse_number(found.get(1).unwrap_or(found.get_match()).as_str());
            return self
                .regex
                .captures_iter(line)
                .map(|found| Sighting { is_exact: true, value: number(found).map_or(Value::Garbled, Value::Number) })
                .collect();
        }
        pairs(&self.regex, line, self.is_counter)
            .map(|(name, value)| Sighting { is_exact: name == self.name, value })
            .collect()
    }
}

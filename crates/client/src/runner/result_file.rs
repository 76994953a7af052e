//! Reads the JSON file that a trial may write its result to.

use std::path::Path;
use std::sync::LazyLock;

use krige_core::{Metrics, Spec};
use regex::Regex;
use serde_json::Value;

use crate::read_text;

const LARGEST_FILE: usize = 1 << 20;
const MOST_METRICS: usize = 500;

/// Python writes these though JSON has no such numbers. Strings match too, so that nothing inside them does.
static NOT_FINITE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("valid"));

/// The numbers in the file by name, or none if there is no file. A lone number is the first of `objectives`.
pub fn read(path: &Path, objectives: &[&str]) -> Result<Metrics, String> {
    if !path.exists() {
        return Ok(Metrics::new());
    }
    let text = read_text(path, LARGEST_FILE).map_err(|error| error.message)?;
    let quote = |found: &regex::Captures| {
        found.get(1).map_or_else(|| found[0].to_owned(), |word| format!("{:?}", word.as_str()))
    };
    let document = serde_json::from_str(&NOT_FINITE.replace_all(text.trim_start_matches('\u{feff}'), quote));
    let number = |value: &Value| match value {
        Value::Null => Some(f64::NAN),
        Value::String(text) => text.trim().parse().ok(),
        value => value.as_f64(),
    };
    let example = format!(r#"write an object such as {{"{}": 0.31}}"#, objectives[0]);
    let entries = match document.map_err(|error| format!("the result file is not JSON ({error}); {example}"))? {
        Value::Object(entries) => entries,
        lone => [(objectives[0].to_owned(), lone)].into_iter().collect(),
    };
    let usable = entries.iter().filter(|(name, _)| name.len() <= Spec::LONGEST_NAME);
    let mut metrics: Metrics =
        usable.filter_map(|(name, value)| Some((name.clone(), number(value)?))).take(MOST_METRICS).collect();
    for &name in objectives {
        let folded = || entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        if let Some((key, value)) = entries.get_key_value(name).or_else(folded) {
            let unreadable = || format!("the result file gives `{name}` as {:.60}; {example}", value.to_string());
            metrics.remove(key);
            metrics.insert(name.to_owned(), number(value).ok_or_else(unreadable)?);
        }
    }
    Ok(metrics)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(text: &str) -> Result<f64, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path(), &["loss"]).map(|metrics| metrics["loss"])
    }

    #[test]
    fn results_as_programs_write_them_read() {
        for text in [
            r#"{"loss": 0.5, "f1": NaN, "curve": [Infinity], "tag": "x, NaN"}"#,
            "0.5\n",
            "\u{feff}{\"Loss\": \"0.5\"}",
        ] {
            assert_eq!(loss(text), Ok(0.5), "{text}");
        }
        assert!(loss(r#"{"loss": NaN}"#).unwrap().is_nan());
        assert!(loss(r#"{"loss": 0."#).unwrap_err().contains("not JSON"));
        assert!(loss(r#"{"loss": [1, 2]}"#).unwrap_err().contains("gives `loss` as [1,2]"));
    }
}

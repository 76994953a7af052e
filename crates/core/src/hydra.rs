//! Writes values in the grammar of Hydra's overrides, so that Hydra reads back the same value and type.

use serde_json::Value;

/// Besides letters and digits, these may stand in text without quotes.
const BARE: &str = "_/-+.$%*@: ";
/// A key cannot be quoted, so these get a backslash.
const ESCAPED_IN_KEYS: &str = "\\()[]{}:=, \t";

pub fn assignment(name: &str, value: &Value) -> String {
    if value == "" { format!("{name}=") } else { format!("{name}={}", written(value)) }
}

fn written(value: &Value) -> String {
    match value {
        Value::String(text) if is_bare(text) => text.clone(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(written)).join(",")),
        Value::Object(table) => {
            let entries = table.iter().map(|(key, value)| format!("{}:{}", escaped(key), written(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(","))
        }
        _ => value.to_string(),
    }
}

/// Whether Hydra takes the text, unquoted, for that text and not for a number, a flag, null or a sweep.
fn is_bare(text: &str) -> bool {
    let is_keyword = ["true", "false", "null"].iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_number = text.replace('_', "").parse::<f64>().is_ok();
    let has_odd_characters = text.contains(|it: char| !it.is_ascii_alphanumeric() && !BARE.contains(it));
    !(text.is_empty() || text.trim() != text || is_keyword || is_number || has_odd_characters)
}

/// Backslashes are doubled only where they come before a quote, the closing one included.
fn quoted(text: &str) -> String {
    let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("'{}'", Vec::from_iter(text.split('\'').map(doubled)).join("\\'"))
}

fn escaped(key: &str) -> String {
    key.chars().flat_map(|it| ESCAPED_IN_KEYS.contains(it).then_some('\\').into_iter().chain([it])).collect()
}

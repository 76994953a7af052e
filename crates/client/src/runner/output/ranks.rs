//! Parts the texts of several processes that share a line. Python writes a text and its newline apart, so two ranks
//! that print at once give `val_loss=0.375epoch=2 val_loss=0.375`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::patterns::{EQUALS, NAME_CHARACTERS, NUMBER};

static WORD_AFTER_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let word = format!(r"(?<word>[\pL_][{NAME_CHARACTERS}]*)");
    Regex::new(&format!(r"(?<value>[=:]\s*(?:{NUMBER})){word}")).expect("valid")
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("^{EQUALS}(?:{NUMBER})")).expect("valid"));

/// The line with a space where another text begins; or just one copy, if it is the same text over and over.
pub fn parted(line: &str) -> String {
    let line = one_copy(line);
    let first_word = line.split(|it: char| !it.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
    let part = |found: &Captures| {
        let word = found["word"].split(|it: char| !it.is_alphabetic()).next();
        let begins_text = word == Some(first_word) || ASSIGNMENT.is_match(&line[found.get_match().end()..]);
        format!("{}{}{}", &found["value"], if begins_text { " " } else { "" }, &found["word"])
    };
    WORD_AFTER_VALUE.replace_all(line, part).into_owned()
}

/// Digits alone are left as they are: `11` need not be two ones.
pub fn one_copy(line: &str) -> &str {
    let first = line.ceil_char_boundary(1);
    let period = [&line[first..], line].concat().find(line).map_or(line.len(), |at| at + first);
    if line.contains(['=', ':', '.']) { &line[..period] } else { line }
}

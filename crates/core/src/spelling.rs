//! Recognises typos, so that an error can suggest the fix.

/// The known name that `typed` most likely misspells.
pub fn near_miss<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.to_lowercase().replace('-', "_");
    let typed = fold(typed);
    let length = typed.chars().count();
    known
        .into_iter()
        .filter(|name| name.chars().count().abs_diff(length) <= 2)
        .map(|name| (strsim::osa_distance(&typed, &fold(name)), name))
        // Short names are all one edit apart, so the allowance grows with length.
        .filter(|(edits, name)| *edits <= ((length.max(name.chars().count()) + 1) / 4).min(2))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, name)| name)
}

/// The end of an error message: the likely fix, or else what would have been accepted.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    match near_miss(typed, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none".into(),
        None if known.len() > MOST_LISTED => format!("expected one of: {}, ...", known[..MOST_LISTED].join(", ")),
        None => format!("expected one of: {}", known.join(", ")),
    }
}

/// Characters that show as nothing or as a plain space, and come along with text pasted from a page or a document.
fn invisible_kind(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{ad}' => Some("a soft hyphen"),
        '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}' => Some("a zero-width character"),
        '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some("a direction mark"),
        _ => (character.is_whitespace() && !character.is_ascii()).then_some("an unusual space"),
    }
}

pub fn is_invisible(character: char) -> bool {
    invisible_kind(character).is_some()
}

/// The end of an error message about `text`, which names its first invisible character. Empty if it has none.
pub fn name_invisible(text: &str) -> String {
    let Some((index, character, kind)) = text.char_indices().find_map(|(at, it)| Some((at, it, invisible_kind(it)?)))
    else {
        return String::new();
    };
    let line_before = text[..index].rsplit('\n').next().unwrap_or_default();
    let place = match line_before.rsplit([' ', '\t', '`']).find(|word| !word.is_empty()) {
        Some(word) => format!("after `{word:.40}`"),
        None => "at the start of the line".into(),
    };
    format!(" (there is an invisible character {place}: U+{:04X}, {kind}; type that part again)", character as u32)
}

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

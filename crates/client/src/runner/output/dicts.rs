//! Tells a JSON line's or a printed dict's own entries from the tables and the text inside it.

/// A line with parts of its dicts left out.
pub struct Outline {
    /// Without the strings that hold `name=value` text.
    pub entries: String,
    /// Without the nested dicts either.
    pub top_level: String,
}

impl Outline {
    /// `None` unless the line holds a whole dict with quoted keys.
    pub fn of(line: &str) -> Option<Self> {
        let mut outline = Self { entries: String::new(), top_level: String::new() };
        let mut rest = line;
        while let Some(start) = dict_start(rest) {
            outline.keep(&rest[..start], 0);
            rest = outline.take_dict(&rest[start..])?;
        }
        (rest.len() < line.len()).then(|| {
            outline.keep(rest, 0);
            outline
        })
    }

    fn keep(&mut self, text: &str, depth: usize) {
        self.entries += text;
        if depth <= 1 {
            self.top_level += text;
        }
    }

    /// Returns what follows the dict that `rest` begins with, if it ends.
    fn take_dict<'a>(&mut self, mut rest: &'a str) -> Option<&'a str> {
        let mut depth = 0;
        loop {
            let (plain, marked) = rest.split_at(rest.find(['{', '}', '"', '\''])?);
            self.keep(plain, depth);
            let (token, after) =
                marked.split_at(if marked.starts_with(['{', '}']) { 1 } else { string_length(marked)? });
            let is_text = token.contains(['=', ':']) && !after.trim_start().starts_with(':');
            depth += usize::from(token == "{");
            self.keep(if is_text { "''" } else { token }, depth);
            depth -= usize::from(token == "}");
            rest = after;
            if depth == 0 {
                return Some(rest);
            }
        }
    }
}

fn dict_start(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(at, _)| at).find(|at| text[at + 1..].trim_start().starts_with(['"', '\'']))
}

/// Of the quoted string that `text` begins with, quotes included.
fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    loop {
        match bytes.next()? {
            (_, b'\\') => drop(bytes.next()),
            (index, byte) if byte == quote => return Some(index + 1),
            _ => {}
        }
    }
}

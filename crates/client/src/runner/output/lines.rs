//! Cuts a stream of output into plain lines, in bounded memory.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Longer lines are skipped whole, since a piece of one could end in a piece of a number.
const LONGEST_LINE: usize = 1 << 20;

/// Progress bars redraw themselves with carriage returns or backspaces.
const ENDINGS: &[u8] = b"\n\r\x08";

static ESCAPES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\(B)?").expect("valid"));

pub fn without_colours(text: &str) -> Cow<'_, str> {
    ESCAPES.replace_all(text, "")
}

/// tqdm's marks: `45%|`, or the time in `[00:01<00:02, `.
static BAR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]%\||\[[0-9]+:[0-9:]+(?:<|, +[0-9?.]+\S*/)").expect("valid"));
/// Rich draws its bars with this, and wraps the text beside them in a column at least so far in.
const RICH_BAR: char = '━';
const LEAST_WRAPPED_INDENT: usize = 20;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without colours, or space at its ends.
    pub text: &'a str,
    /// The next line is drawn over it.
    pub is_overwritten: bool,
    /// It goes on from a column of the line before.
    pub is_wrapped: bool,
}

impl Line<'_> {
    pub fn is_progress_bar(&self) -> bool {
        self.is_overwritten || BAR.is_match(self.text)
    }
}

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    /// The line has ended in a carriage return, and the next byte shows whether a newline follows.
    awaits_newline: bool,
    /// Of the last line, if that was wrapped.
    wrapped_indent: Option<usize>,
    last_had_bar: bool,
}

impl Lines {
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|byte| ENDINGS.contains(byte)) {
            // Text that ends in \r\n can reach a terminal as \r\r\n.
            if self.awaits_newline && piece != b"\r" {
                self.finish(piece != b"\n", &mut visit);
            }
            if self.unfinished.len() <= LONGEST_LINE {
                self.unfinished.extend(piece);
            }
            match piece.last() {
                Some(b'\r') => self.awaits_newline = true,
                Some(&ending) if ENDINGS.contains(&ending) => self.finish(ending != b'\n', &mut visit),
                _ => {}
            }
        }
    }

    fn finish(&mut self, is_overwritten: bool, visit: &mut impl FnMut(Line)) {
        let raw = match self.unfinished.len() {
            ..=LONGEST_LINE => String::from_utf8_lossy(&self.unfinished),
            _ => "(a very long line)".into(),
        };
        let plain = without_colours(&raw).replace('−', "-");
        let text = plain.trim_matches(|c: char| c.is_whitespace() || c.is_control());
        if !text.is_empty() {
            let indent = plain.len() - plain.trim_start_matches(' ').len();
            let is_wrapped =
                indent >= LEAST_WRAPPED_INDENT && (self.last_had_bar || Some(indent) == self.wrapped_indent);
            visit(Line { text, is_overwritten, is_wrapped });
            self.wrapped_indent = is_wrapped.then_some(indent);
            self.last_had_bar = text.contains(RICH_BAR);
        }
        self.unfinished.clear();
        self.awaits_newline = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_whole_however_the_bytes_arrive() {
        let output = format!("a\r\x1b[1;32mé=1\x1b[0m\n{}=2\nb\n", "x".repeat(3 * LONGEST_LINE));
        for size in [1, 7, 4096] {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            output.as_bytes().chunks(size).for_each(|chunk| lines.feed(chunk, |line| seen.push(line.text.to_owned())));
            assert_eq!(seen, ["a", "é=1", "(a very long line)", "b"]);
            assert!(lines.unfinished.capacity() < 3 * LONGEST_LINE);
        }
    }
}

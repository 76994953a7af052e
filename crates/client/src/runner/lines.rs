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

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    pub fn feed(&mut self, bytes: &[u8], mut visit: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| ENDINGS.contains(byte)) {
            if self.unfinished.len() <= LONGEST_LINE {
                self.unfinished.extend(piece);
            }
            if piece.last().is_some_and(|byte| ENDINGS.contains(byte)) {
                match self.unfinished.len() {
                    ..=LONGEST_LINE => visit(
                        without_colours(&String::from_utf8_lossy(&self.unfinished))
                            .trim_matches(|c: char| c.is_whitespace() || c.is_control()),
                    ),
                    _ => visit("(a very long line)"),
                }
                self.unfinished.clear();
            }
        }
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
            output.as_bytes().chunks(size).for_each(|chunk| lines.feed(chunk, |line| seen.push(line.to_owned())));
            assert_eq!(seen, ["a", "é=1", "(a very long line)", "b"]);
            assert!(lines.unfinished.capacity() < 3 * LONGEST_LINE);
        }
    }
}

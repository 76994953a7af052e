//! Works out a trial's metrics and progress from its lines.

use krige_core::{Metrics, Report, Spec};

use super::dicts::Outline;
use super::lines::Line;
use super::patterns::{Pattern, named_numbers, parse_number};
use super::ranks::{one_copy, parted};
use super::track::{Flaw, Found, Track};

const MOST_COMPANIONS: usize = 100;

/// What to look for. The first `required` patterns must be found.
pub struct Wanted {
    pub patterns: Vec<Pattern>,
    pub required: usize,
    /// Whether a bare number as the last line counts for the first.
    pub takes_bare_number: bool,
    /// Without one, the lines that give the first metric are counted.
    pub step: Option<Pattern>,
}

pub struct Reading<'a> {
    wanted: &'a Wanted,
    tracks: Vec<Track>,
    last_line: String,
    /// The last line goes on from the one before it.
    is_wrapped: bool,
    /// The line before the last ended in the first metric's name.
    was_announced: bool,
    /// The latest values that came with a step.
    reported: Metrics,
    counted_lines: u32,
    /// The first line that gave an objective.
    pub first_match: Option<String>,
}

impl<'a> Reading<'a> {
    pub fn new(wanted: &'a Wanted) -> Self {
        Self {
            wanted,
            tracks: vec![Track::default(); wanted.patterns.len()],
            last_line: String::new(),
            is_wrapped: false,
            was_announced: false,
            reported: Metrics::new(),
            counted_lines: 0,
            first_match: None,
        }
    }

    /// Returns the line as progress if it has a metric and the step.
    pub fn read(&mut self, line: Line) -> Option<Report> {
        if line.text.is_empty() {
            return None;
        }
        self.remember(line);
        let text = &self.last_line;
        let outline = Outline::of(text);
        let mut metrics = Metrics::new();
        for (index, (pattern, track)) in self.wanted.patterns.iter().zip(&mut self.tracks).enumerate() {
            let Some(value) = track.read(pattern, text, outline.as_ref()) else { continue };
            metrics.insert(pattern.name.clone(), value);
            if index < self.wanted.required {
                self.first_match.get_or_insert_with(|| text.clone());
            }
        }
        if metrics.is_empty() {
            return None;
        }
        self.progress(metrics, outline.as_ref(), line.is_progress_bar())
    }

    /// Joins a wrapped line to the name that the line before ended in.
    fn remember(&mut self, line: Line) {
        self.was_announced = self.wanted.patterns.first().is_some_and(|first| first.dangles_in(&self.last_line));
        self.is_wrapped = line.is_wrapped;
        if line.is_wrapped && self.last_line.ends_with(':') {
            let name = self.last_line.split_whitespace().next_back().unwrap_or_default();
            self.last_line = format!("{name} {}", line.text);
        } else {
            line.text.clone_into(&mut self.last_line);
        }
    }

    fn progress(&mut self, mut metrics: Metrics, outline: Option<&Outline>, is_bar: bool) -> Option<Report> {
        let step = match &self.wanted.step {
            Some(step) => step.outermost_sightings(&self.last_line, outline).0.first()?.value.number()?,
            // How often a bar is drawn goes by the clock, and says nothing of progress.
            None if is_bar || !metrics.contains_key(&self.wanted.patterns[0].name) => return None,
            None => {
                // Two ranks count the same whether or not they happen to share a line.
                self.counted_lines += (self.last_line.len() / one_copy(&self.last_line).len()) as u32;
                self.counted_lines.into()
            }
        };
        // A bar goes on showing the last epoch's value under the next epoch's number, so only a change is news.
        let is_stale =
            |name: &String, value: &f64| self.reported.get(name).is_some_and(|it| it.total_cmp(value).is_eq());
        metrics.retain(|name, value| !(is_bar && is_stale(name, value)));
        self.reported.extend(metrics.clone());
        (!metrics.is_empty()).then(|| Report::new(step, metrics))
    }

    /// The last line and its number, if the objective can only come from there.
    pub fn bare_number(&self) -> Option<(&str, f64)> {
        let is_unnamed = self
            .tracks
            .first()?
            .found()
            .is_none_or(|found| self.was_announced && found.value.is_err() && self.first_match.is_none());
        // A row of stars ends many a log without being a result.
        let may_be_result = self.wanted.takes_bare_number && !self.is_wrapped && !self.last_line.starts_with('*');
        let number = parse_number(one_copy(&self.last_line)).filter(|_| is_unnamed && may_be_result)?;
        Some((&self.last_line, number))
    }

    /// Completes `metrics`, which take precedence, from the output; or says why an objective cannot be had.
    pub fn complete(&self, mut metrics: Metrics) -> Result<Metrics, String> {
        let mut companions = Metrics::new();
        for (index, (Pattern { name, .. }, track)) in self.wanted.patterns.iter().zip(&self.tracks).enumerate() {
            let value = match track.found() {
                _ if metrics.contains_key(name) => continue,
                Some(Found { line, value: Ok(value) }) => {
                    companions.extend(companions_of(name, line));
                    *value
                }
                _ if index >= self.wanted.required => continue,
                _ if let Some((_, number)) = self.bare_number().filter(|_| index == 0) => number,
                Some(Found { line, value: Err(flaw) }) => return Err(explain(name, *flaw, line)),
                None => {
                    let fix = format!(
                        "print a line such as {name}=0.31 to stdout, or give a --metric '{name}=REGEX' that matches"
                    );
                    return Err(format!("`{name}` was not reported; {fix}"));
                }
            };
            metrics.insert(name.clone(), value);
        }
        let is_unasked = |(name, _): &(String, f64)| self.wanted.patterns.iter().all(|pattern| pattern.name != *name);
        for (name, value) in companions.into_iter().filter(is_unasked).take(MOST_COMPANIONS) {
            metrics.entry(name).or_insert(value);
        }
        Ok(metrics)
    }
}

/// The other named values on the line that gave `name`.
fn companions_of(name: &str, line: &str) -> Metrics {
    let line = parted(line);
    let names_it = |text: &String| named_numbers(text).any(|(other, _)| other.eq_ignore_ascii_case(name));
    let text = Outline::of(&line).map(|outline| outline.entries).filter(names_it).unwrap_or(line);
    let is_new = |(other, _): &(&str, f64)| other.len() <= Spec::LONGEST_NAME && !other.eq_ignore_ascii_case(name);
    named_numbers(&text).filter(is_new).map(|(other, value)| (other.to_owned(), value)).collect()
}

fn explain(name: &str, flaw: Flaw, line: &str) -> String {
    let problem = match flaw {
        Flaw::Ambiguous => "has two different values",
        Flaw::Unreadable => "is not followed by a number",
        Flaw::OtherHistory => "is a list that does not end in the last value printed before it,",
    };
    let fix = format!("print one plain number such as 0.31, or use --metric '{name}=REGEX'");
    format!("`{name}` {problem} in the line `{line:.200}`; {fix}")
}

//! Follows one metric through a trial's output, to the value that counts.

use super::dicts::Outline;
use super::patterns::{Pattern, Sighting, Value};
use super::ranks::parted;

/// The last line that gave a metric.
#[derive(Clone)]
pub struct Found {
    pub line: String,
    pub value: Result<f64, Flaw>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Ambiguous,
    Unreadable,
    /// It is a list, which the last plain value has no place in.
    OtherHistory,
}

/// How a metric appears, by precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Exact,
    OtherCase,
    /// Inside a string of a JSON line or a dict.
    InText,
    /// With no number at all, which only serves to explain a failure.
    NoNumber,
}

/// A metric's last appearance in the best form so far.
#[derive(Clone, Default)]
pub struct Track(Option<(Form, Found)>);

impl Track {
    pub fn found(&self) -> Option<&Found> {
        self.0.as_ref().map(|(_, found)| found)
    }

    /// Returns the line's value, if it has one that counts as progress.
    pub fn read(&mut self, pattern: &Pattern, line: &str, outline: Option<&Outline>) -> Option<f64> {
        let (mut sightings, is_in_text) = pattern.outermost_sightings(line, outline);
        if !pattern.is_custom && !is_in_text && is_in_doubt(&sightings) {
            let parted = parted(line);
            (sightings, _) = pattern.outermost_sightings(&parted, Outline::of(&parted).as_ref());
        }
        let non_values: Vec<_> =
            sightings.extract_if(.., |it| matches!(it.value, Value::Other | Value::List(_))).collect();
        if !non_values.is_empty() || pattern.dangles_in(line) {
            // `loss=` is a result that is missing, as from an empty variable. After `loss:` it may yet follow.
            let form = if line.ends_with('=') && non_values.is_empty() { Form::Exact } else { Form::NoNumber };
            self.note(form, line, Err(Flaw::Unreadable));
        }
        // Alone such a row may be a setting, but it shows an earlier value to be stale.
        if let (Some((Form::Exact, _)), Some(value)) = (&self.0, pattern.row_value(line)) {
            self.note(Form::Exact, line, Ok(value));
        }
        let is_exact = sightings.iter().any(|sighting| sighting.is_exact);
        sightings.retain(|sighting| sighting.is_exact == is_exact);
        let form = match is_exact {
            _ if is_in_text => Form::InText,
            true => Form::Exact,
            false => Form::OtherCase,
        };
        let counted = value_of(&sightings).and_then(|value| self.note(form, line, value));
        for sighting in non_values.iter().filter(|sighting| sighting.is_exact && !is_in_text) {
            self.check_history(&sighting.value, line);
        }
        counted.filter(|_| !matches!(sightings[0].value, Value::Absent))
    }

    /// Returns the value if it counts.
    fn note(&mut self, form: Form, line: &str, value: Result<f64, Flaw>) -> Option<f64> {
        if self.0.as_ref().is_some_and(|(best, _)| *best < form) {
            return None;
        }
        self.0 = Some((form, Found { line: line.to_owned(), value }));
        value.ok()
    }

    /// A script may end by printing its history. That is passed over, unless it shows the last value to be stale.
    fn check_history(&mut self, value: &Value, line: &str) {
        if let Value::List(history) = value
            && let Some((_, found)) = &mut self.0
            && found.value.is_ok_and(|last| !sums_up(last, history))
        {
            *found = Found { line: line.to_owned(), value: Err(Flaw::OtherHistory) };
        }
    }
}

fn value_of(sightings: &[Sighting]) -> Option<Result<f64, Flaw>> {
    match sightings.iter().map(|sighting| sighting.value.number()).collect::<Option<Vec<f64>>>().as_deref() {
        Some([]) => None,
        Some([first, rest @ ..]) if rest.iter().all(|other| other.total_cmp(first).is_eq()) => Some(Ok(*first)),
        Some(_) => Some(Err(Flaw::Ambiguous)),
        None => Some(Err(Flaw::Unreadable)),
    }
}

fn is_in_doubt(sightings: &[Sighting]) -> bool {
    value_of(sightings).is_some_and(|value| value.is_err())
}

/// Whether `value`, to the digits it was printed with, is the history's end, its mean, or its best after the start.
fn sums_up(value: f64, history: &[f64]) -> bool {
    let Some(&end) = history.last().filter(|_| value.is_finite()) else { return true };
    let decimals = value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len() as i32);
    // Single precision holds about seven digits, whatever is printed.
    let slack = (0.501 * 10f64.powi(-decimals)).clamp(1e-6 * value.abs(), 0.05 * value.abs().max(1e-3));
    let mean = history.iter().sum::<f64>() / history.len() as f64;
    let extremes = [f64::min, f64::max].map(|pick| history.iter().copied().fold(end, pick));
    let mut summaries = [end, mean].into_iter().chain(extremes.into_iter().filter(|&it| it != history[0]));
    summaries.any(|summary| (summary - value).abs() <= slack)
}

//! Plans the rows that are results from elsewhere.

use std::collections::{BTreeMap, HashSet};

use krige_core::{Outcome, Point, Spec};

use super::known::Known;
use super::rounding::Rounding;
use super::{OtherResult, Plan, Row, Step, Subject, result_of};
use crate::{Refusal, Study};

const MOST_NOTES: usize = 10;

pub struct Earlier<'a> {
    study: &'a Study,
    known: Known<'a>,
    rounding: Rounding<'a>,
    /// The lines whose points were moved onto the constraints.
    moved: HashSet<u64>,
}

impl<'a> Earlier<'a> {
    pub fn new(study: &'a Study, rows: &[Row]) -> Self {
        let points =
            rows.iter().filter_map(|row| if let Subject::Earlier(it) = &row.subject { Some(it) } else { None });
        let points: Vec<&Point> = points.collect();
        let rounding = Rounding::new(study.spec(), &points);
        let moved: Vec<Point> = points.iter().filter_map(|point| rounding.undo(point)).collect();
        let known =
            Known::new(study.spec(), &study.trials, &study.point_index, &[points, moved.iter().collect()].concat());
        Self { study, known, rounding, moved: HashSet::new() }
    }

    /// `None` if the study has that result already.
    pub fn plan(&mut self, line: u64, point: Point, outcome: Outcome) -> Result<Option<Step>, Refusal> {
        let outcome = self.study.vet(outcome, true)?;
        let (_, metrics) = result_of(&outcome);
        if self.known.take(&point, metrics) {
            return Ok(None);
        }
        let Some(exact) = self.rounding.undo(&point) else { return Ok(Some(Step::Add(point, outcome))) };
        self.moved.insert(line);
        Ok((!self.known.take(&exact, metrics)).then_some(Step::Add(exact, outcome)))
    }

    /// Tells corrections from new results. Only after the last row is it known which ones the table no longer has.
    pub fn settle(mut self, plan: &mut Plan, other_result: OtherResult) {
        let spec = self.study.spec();
        // Under noise, another result at the same point is what is expected.
        let are_repeats =
            other_result == OtherResult::Repeat || (other_result == OtherResult::Refuse && spec.search.repeats);
        let mut notes: BTreeMap<String, (u32, u64)> = BTreeMap::new();
        for (line, step) in &mut plan.steps {
            let Step::Add(point, outcome) = step else { continue };
            match (!are_repeats).then(|| self.known.take_superseded(point)).flatten() {
                Some(id) if other_result == OtherResult::Correct => {
                    self.study.note_correction(id, outcome, &mut plan.imported);
                    *step = Step::Decide(id, outcome.clone());
                }
                Some(id) => {
                    let problem =
                        format!("trial {id} was imported with another result: {}", self.study.difference(id, outcome));
                    let refusal =
                        Refusal::Conflict(format!("{problem}; --correct replaces it, and --repeat keeps both"));
                    plan.refusals.push((*line, refusal));
                }
                None => {
                    plan.imported.added += 1;
                    plan.imported.repeats += u32::from(self.known.has_point(point));
                    for note in remarks(spec, point, outcome, self.moved.contains(line)) {
                        notes.entry(note).or_insert((0, *line)).0 += 1;
                    }
                }
            }
        }
        let counted = |(note, (count, line)): (String, (u32, u64))| match line {
            0 => format!("{count} {note}"),
            _ => format!("{count} {note} (first on line {line})"),
        };
        plan.imported.notes = notes.into_iter().map(counted).take(MOST_NOTES).collect();
    }
}

/// What a user might not expect of a result that is added.
fn remarks(spec: &Spec, point: &Point, outcome: &Outcome, was_moved: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    if was_moved {
        remarks.push("broke a constraint only by rounding, and were moved onto it within their last digit".into());
    }
    if point.is_outside() {
        let mut params = spec.space.params.iter().zip(point.coordinates());
        let beyond = params.find(|&(param, &x)| param.is_active(point.coordinates()) && !param.domain.holds(x));
        let how = beyond.map(|(param, _)| format!(" in `{}`", param.name)).unwrap_or_default();
        remarks.push(format!("lie outside the space{how}, and are kept"));
    }
    let Outcome::Completed { metrics } = outcome else { return remarks };
    if let Some(rule) = spec.broken_rule(point) {
        remarks.push(format!("break the constraint `{:.200}`, and cannot be best", rule.text));
    }
    if let Some(name) = spec.judged_metrics().find(|name| !metrics.contains_key(*name)) {
        remarks.push(format!("have no `{name}`, which a constraint needs, and cannot be best"));
    }
    remarks
}

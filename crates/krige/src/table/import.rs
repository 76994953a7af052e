//! Sends a table's rows to a study, each as the result of one of its trials or as an earlier result.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use krige_client::{Client, Conflicts, Kind, Result};
use krige_core::{Origin, Outcome, Point, Spec, Trial, TrialId};
use krige_proto::{ImportResultsResponse, ImportedResult, point_to_wire};

use super::Table;
use super::entry::{Entry, Wanted};

const MOST_PROBLEMS_LISTED: usize = 100;

#[derive(Clone, Copy)]
pub struct ImportOptions {
    /// Every row is the result of the study's own trial with that id.
    pub by_id: bool,
    pub conflicts: Conflicts,
}

pub struct Imported {
    pub taken: ImportResultsResponse,
    /// How many rows had no final result: those that are blank or marked as missing, still running, stopped part of
    /// the way, or failed before they had all their parameters.
    pub left: u32,
}

impl Imported {
    /// One line on where the rows went.
    pub fn counts(&self) -> String {
        let counts = [
            (self.taken.added, "added as earlier results"),
            (self.taken.told, "taken as results of running trials"),
            (self.taken.corrected, "corrected"),
            (self.taken.known, "known already"),
            (self.left, "left, with no final result"),
        ];
        let said = counts.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!("{count} {how}"));
        said.reduce(|all, one| format!("{all}, {one}")).unwrap_or("it has no rows".into())
    }
}

/// Tells whose result a row is.
struct Matcher {
    spec: Arc<Spec>,
    /// The points of the trials that rows may name.
    own: HashMap<TrialId, Point>,
    by_id: bool,
    is_batch: bool,
}

/// Takes in all of the file, or nothing.
pub async fn import(client: &Client, name: &str, path: &Path, options: ImportOptions) -> Result<Imported> {
    let spec = Arc::new(client.study(name).await?.spec);
    let table = Table::open(path, spec.clone())?;
    let matcher = Arc::new(Matcher::new(client, &table, spec.clone(), options.by_id).await?);
    let left = Arc::new(AtomicU32::new(0));
    let results = || {
        let (matcher, left) = (matcher.clone(), left.clone());
        left.store(0, Ordering::Relaxed);
        let mut rows = table.entries(|_, _| true).filter_map(move |entry| {
            let result = entry
                .and_then(|mut entry| matcher.result(&mut entry).map_err(|it| format!("line {}: {it}", entry.line)));
            left.fetch_add(matches!(result, Ok(None)).into(), Ordering::Relaxed);
            result.transpose()
        });
        let next = move || {
            let row = rows.next()?;
            Some(
                row.map_err(|first| Kind::Input.because(list_problems(first, rows.by_ref().filter_map(|it| it.err())))),
            )
        };
        Box::new(std::iter::from_fn(next)) as _
    };
    let taken = client.import(&spec, &results, options.conflicts).await;
    let mut taken = taken.map_err(|error| error.kind.at(path)(error))?;
    if let Table::Sheet(sheet) = &table {
        taken.notes.extend(sheet.notes());
    }
    Ok(Imported { taken, left: left.load(Ordering::Relaxed) })
}

/// So that a file is mended in one go.
fn list_problems(first: String, mut others: impl Iterator<Item = String>) -> String {
    let listed: Vec<String> = others.by_ref().take(MOST_PROBLEMS_LISTED - 1).collect();
    if listed.is_empty() {
        return first;
    }
    let unlisted = others.count();
    let end = if unlisted > 0 { format!("\n  and {unlisted} more") } else { String::new() };
    let count = 1 + listed.len() + unlisted;
    format!("{count} rows cannot be read, so none was taken:\n  {first}\n  {}{end}", listed.join("\n  "))
}

impl Matcher {
    /// It passes over bad rows, which the import itself then names.
    async fn new(client: &Client, table: &Table, spec: Arc<Spec>, by_id: bool) -> Result<Self> {
        // A sheet that `ask` wrote has no states, and its ids name this study's points.
        let is_numbered: Wanted = |id, state| id.is_some() && state.is_empty();
        let may_be_own: Wanted = |id, state| id.is_some() && ["", "running"].contains(&state);
        let mut ids: Vec<TrialId> = Vec::new();
        if by_id || table.entries(may_be_own).next().is_some() {
            ids.extend(table.entries(|id, _| id.is_some()).filter_map(|entry| entry.ok()?.id));
        }
        ids.sort_unstable();
        let mut matcher = Self { spec: spec.clone(), own: HashMap::new(), by_id, is_batch: false };
        let Some(&first) = ids.first() else { return Ok(matcher) };
        // An earlier result's id is ours, and says nothing of a sheet's own numbering.
        let keep = |Trial { id, params, origin, .. }| {
            matcher
                .own
                .extend((ids.binary_search(&id).is_ok() && (by_id || origin != Origin::Added)).then_some((id, params)));
            Ok(())
        };
        client.for_each_trial(&spec, first.saturating_sub(1), &[], keep).await?;
        let votes =
            table.entries(is_numbered).flatten().map(|entry| if matcher.mismatch(&entry).is_none() { 1 } else { -1 });
        matcher.is_batch = !matcher.own.is_empty() && votes.sum::<i64>() > 0;
        Ok(matcher)
    }

    fn mismatch(&self, entry: &Entry) -> Option<String> {
        match entry.id.map(|id| (id, self.own.get(&id))) {
            Some((id, Some(point))) => entry.differs_from(point, &self.spec).map(|difference| {
                let advice = "move the row to a file without ids, `krige import` that, and `krige stop` the trial";
                format!("trial {id} was handed out with {difference}. If other settings were run, {advice}")
            }),
            Some((id, None)) => Some(format!("the study has no trial {id}")),
            None => Some("it has no id; `krige import` takes results that were not asked for".into()),
        }
    }

    fn result(&self, entry: &mut Entry) -> std::result::Result<Option<ImportedResult>, String> {
        let Some(outcome) = entry.outcome(&self.spec)? else { return Ok(None) };
        let row = ImportedResult { line: entry.line, ..Default::default() };
        let row = match (entry.id.unwrap_or(0), self.mismatch(entry)) {
            (trial_id, None) if self.by_id || self.is_batch || entry.state == "running" => {
                let is_decided = !entry.has_gap || self.has_failed(&outcome);
                is_decided.then_some(ImportedResult { trial_id, ..row })
            }
            (id, Some(problem))
                if self.by_id || (id > 0 && (self.is_batch || (entry.state.is_empty() && !entry.has_params()))) =>
            {
                return Err(problem);
            }
            _ if entry.is_unfinished() => None,
            _ => self.earlier_point(entry, &outcome)?.map(|point| {
                let (params, coordinates) = point_to_wire(&self.spec.space, &point, true);
                ImportedResult { params, coordinates, ..row }
            }),
        };
        Ok(row.map(|row| ImportedResult { outcome: Some(outcome.into()), ..row }))
    }

    fn has_failed(&self, outcome: &Outcome) -> bool {
        !matches!(outcome, Outcome::Completed { metrics } if self.spec.fault_of(metrics).is_none())
    }

    /// `None` if the row lacks an objective, or failed before it had all its parameters.
    fn earlier_point(&self, entry: &mut Entry, outcome: &Outcome) -> std::result::Result<Option<Point>, String> {
        entry.complete(&self.spec);
        let is_left = match outcome {
            Outcome::Failed { .. } => entry.is_partial(&self.spec),
            _ => !self.has_failed(outcome) && self.spec.losses(&entry.metrics).is_none(),
        };
        (!is_left).then(|| entry.point(&self.spec)).transpose()
    }
}

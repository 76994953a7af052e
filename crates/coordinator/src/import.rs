//! Takes in results from outside, all or none.

use std::collections::BTreeMap;
use std::sync::Arc;

use krige_core::{Outcome, Params, ParamsError, Point, Space, Spec};
use krige_proto::{self as wire, ImportResultsRequest, ImportResultsResponse, params_from_wire, required, space_stamp};
use krige_study::{Imported, OtherResult, Refusal, Row, Study, Subject};
use tonic::{Status, Streaming};

use crate::Coordinator;

const MOST_IMPORTED: usize = 2_000_000;
const UPDATED: &str = "the study's parameters have just changed; try again";

/// Turns the wire's points into a study's, outside its task, which a large message would hold up.
struct Reader(Arc<Spec>);

impl Reader {
    fn check_stamp(&self, stamp: Option<u64>) -> Result<bool, Status> {
        if stamp.is_some_and(|stamp| stamp != space_stamp(&self.0)) {
            Err(Status::aborted(UPDATED))
        } else {
            Ok(stamp.is_some())
        }
    }

    /// `coordinates` are given only with a stamp. An error begins with `place`.
    fn point(
        &self,
        params: BTreeMap<String, wire::Value>,
        coordinates: Option<&[f64]>,
        by_name: fn(&Space, &Params) -> Result<Point, ParamsError>,
        place: impl Fn() -> String,
    ) -> Result<Point, Status> {
        let point = match coordinates.filter(|coordinates| !coordinates.is_empty()) {
            Some(coordinates) => {
                self.0.space.at(coordinates).ok_or_else(|| "its coordinates are no point of the space".to_owned())
            }
            None => by_name(&self.0.space, &params_from_wire(params)?).map_err(|cause| cause.to_string()),
        };
        point.map_err(|cause| Status::invalid_argument(format!("{}: {cause:.1400}", place())))
    }

    fn read_rows(
        &self,
        results: Vec<wire::ImportedResult>,
        is_packed: bool,
        rows: &mut Vec<Row>,
    ) -> Result<(), Status> {
        for wire::ImportedResult { line, trial_id, params, outcome, coordinates } in results {
            let point = || {
                self.point(params, is_packed.then_some(&coordinates), Space::point_anywhere, || format!("line {line}"))
            };
            let subject = if trial_id > 0 { Subject::Own(trial_id) } else { Subject::Earlier(point()?) };
            rows.push(Row { line, subject, outcome: required(outcome, "outcome")?.try_into()? });
        }
        Ok(())
    }

    fn check_current(&self, study: &Study) -> Result<(), Refusal> {
        if self.0.space == study.spec().space { Ok(()) } else { Err(Refusal::Conflict(UPDATED.into())) }
    }
}

impl Coordinator {
    async fn reader(&self, study: &str) -> Result<Reader, Status> {
        self.find(study)?.spec().await.map(Reader)
    }

    pub(crate) async fn add(
        &self,
        study: &str,
        results: Vec<wire::EarlierResult>,
        stamp: Option<u64>,
    ) -> Result<(), Status> {
        let reader = self.reader(study).await?;
        let is_packed = reader.check_stamp(stamp)?;
        let row = |(wire::EarlierResult { params, metrics, coordinates }, number): (_, usize)| {
            let place = || format!("result {number}");
            let point = reader.point(params, is_packed.then_some(&coordinates), Space::point, place)?;
            let refused = |cause| Status::invalid_argument(format!("{}: {cause}", place()));
            reader.0.check_earlier_result(&metrics).map_err(refused)?;
            Ok(Row { line: 0, subject: Subject::Earlier(point), outcome: Outcome::Completed { metrics } })
        };
        let rows = results.into_iter().zip(1..).map(row).collect::<Result<_, Status>>()?;
        self.take_in(study, reader, rows, OtherResult::Repeat).await.map(drop)
    }

    async fn take_in(
        &self,
        study: &str,
        reader: Reader,
        rows: Vec<Row>,
        other_result: OtherResult,
    ) -> Result<Imported, Status> {
        self.command(study, move |live| {
            reader.check_current(&live.study)?;
            live.study.import(rows, other_result)
        })
        .await
    }

    pub(crate) async fn import(
        &self,
        mut messages: Streaming<ImportResultsRequest>,
    ) -> Result<ImportResultsResponse, Status> {
        let (mut last, mut reader, mut rows, mut named) =
            (ImportResultsRequest::default(), None, Vec::new(), Vec::new());
        while let Some(message) = messages.message().await? {
            last = message;
            if last.space_stamp.is_none() {
                // The study may be named only at the end.
                named.append(&mut last.results);
            } else {
                let known = match &reader {
                    Some(known) => known,
                    None => reader.insert(self.reader(&last.study).await?),
                };
                known.check_stamp(last.space_stamp)?;
                known.read_rows(std::mem::take(&mut last.results), true, &mut rows)?;
            }
            if rows.len() + named.len() > MOST_IMPORTED {
                return Err(Status::invalid_argument(format!("one import holds at most {MOST_IMPORTED} results")));
            }
        }
        // tonic reports a stream that its sender cancelled as one that ended.
        if last.more {
            return Err(Status::aborted("the results were cut short, so none was taken"));
        }
        let reader = if let Some(known) = reader { known } else { self.reader(&last.study).await? };
        reader.read_rows(named, false, &mut rows)?;
        let other_result = match (last.correct, last.repeat) {
            (false, false) => OtherResult::Refuse,
            (true, false) => OtherResult::Correct,
            (false, true) => OtherResult::Repeat,
            (true, true) => {
                return Err(Status::invalid_argument("another result is a correction or a repeat, not both"));
            }
        };
        let Imported { added, told, corrected, known, repeats, changes, notes } =
            self.take_in(&last.study, reader, rows, other_result).await?;
        Ok(ImportResultsResponse { added, told, corrected, known, repeats, changes, notes })
    }
}

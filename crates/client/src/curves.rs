//! Keeps each running attempt's whole curve, so that a coordinator that has lost a part can be sent it again.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use krige_core::{AttemptId, Curve, Report};
use krige_proto as wire;

#[derive(Default)]
pub struct Curves(Mutex<HashMap<AttemptId, Kept>>);

#[derive(Default)]
struct Kept {
    curve: Curve,
    unsent_from: Option<f64>,
    /// Of the study, when it last took a part.
    incarnation: Option<u64>,
    /// The coordinator may lack any part.
    is_lost: bool,
    /// Nobody else reports on the attempt, so this curve may replace the coordinator's.
    is_sole: bool,
}

impl Kept {
    fn whole(&self) -> Vec<Report> {
        let mut reports = self.curve.reports();
        if let Some(first) = reports.first_mut() {
            // A value that was later revised would pass for steps that start again.
            first.rewinds = self.is_sole || self.curve.revises();
        }
        reports
    }
}

fn to_wire(reports: Vec<Report>) -> Vec<wire::Report> {
    reports.into_iter().map(Into::into).collect()
}

impl Curves {
    fn kept(&self) -> MutexGuard<'_, HashMap<AttemptId, Kept>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    /// For an attempt that this process runs from start to end.
    pub fn own(&self, attempt_id: &str) {
        self.kept().insert(attempt_id.to_owned(), Kept { is_sole: true, ..Kept::default() });
    }

    /// As [`Curve::record`]. Returns whether there is something to send.
    pub fn record(&self, attempt_id: &str, reports: Vec<Report>, duration: Option<f64>) -> bool {
        let mut all = self.kept();
        let kept = all.entry(attempt_id.to_owned()).or_default();
        let changed_from = kept.curve.record(reports, duration);
        kept.unsent_from = kept.unsent_from.into_iter().chain(changed_from).reduce(f64::min);
        changed_from.is_some()
    }

    /// Whether the attempt's steps have started again.
    pub fn is_closed(&self, attempt_id: &str) -> bool {
        self.kept().get(attempt_id).is_some_and(|kept| kept.curve.is_closed())
    }

    pub fn take_unsent(&self, attempt_id: &str) -> Vec<wire::Report> {
        let mut all = self.kept();
        let Some(kept) = all.get_mut(attempt_id) else { return Vec::new() };
        let unsent_from = kept.unsent_from.take();
        to_wire(match std::mem::take(&mut kept.is_lost) {
            true => kept.whole(),
            false => unsent_from.map(|step| kept.curve.reports_since(step)).unwrap_or_default(),
        })
    }

    /// Notes which incarnation of the study took a heartbeat; `None` if none did. Returns whether to send again.
    pub fn note_answer(&self, attempt_id: &str, incarnation: Option<u64>) -> bool {
        let mut all = self.kept();
        let Some(kept) = all.get_mut(attempt_id) else { return false };
        let is_lost = incarnation.is_none() || (kept.incarnation.is_some() && kept.incarnation != incarnation);
        kept.is_lost |= is_lost;
        kept.incarnation = incarnation;
        is_lost && !kept.curve.is_empty()
    }

    /// For the attempt's `Tell`, which may be the first that a new coordinator hears of it.
    pub fn whole(&self, attempt_id: &str) -> Vec<wire::Report> {
        to_wire(self.kept().get(attempt_id).map(Kept::whole).unwrap_or_default())
    }

    pub fn forget(&self, attempt_id: &str) {
        self.kept().remove(attempt_id);
    }
}

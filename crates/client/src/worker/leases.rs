//! Renews the leases of all of a worker's trials with one heartbeat.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use krige_core::{AttemptId, Report, TrialId};
use krige_proto::{self as wire, Beat, HeartbeatRequest};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{Client, Kind};

/// A trial may print faster than anyone could use; past this many unsent reports, every second one goes.
const MOST_UNSENT: usize = 1000;
/// Progress and stop orders should flow even under a long lease.
const SLOWEST_BEAT: Duration = Duration::from_secs(10);
/// Progress that may stop a trial is sent at once, but no oftener than this, nor than a twentieth of the trial's age.
const FASTEST_BEAT: Duration = Duration::from_millis(10);

struct Lease {
    began: Instant,
    sent_at: Instant,
    trial_id: TrialId,
    unsent: Vec<wire::Report>,
    unwanted: CancellationToken,
}

pub struct Leases {
    held: Mutex<HashMap<AttemptId, Lease>>,
    next_beat: watch::Sender<Instant>,
}

impl Leases {
    pub fn new() -> Self {
        Self { held: Mutex::default(), next_beat: watch::Sender::new(Instant::now()) }
    }

    fn held(&self) -> MutexGuard<'_, HashMap<AttemptId, Lease>> {
        self.held.lock().expect("nothing panics under this lock")
    }

    /// The token is cancelled if the coordinator says to stop.
    pub fn hold(&self, attempt_id: &str, trial_id: TrialId) -> CancellationToken {
        let (unwanted, began) = (CancellationToken::new(), Instant::now());
        let lease =
            Lease { began, sent_at: began - FASTEST_BEAT, trial_id, unsent: Vec::new(), unwanted: unwanted.clone() };
        self.held().insert(attempt_id.to_owned(), lease);
        unwanted
    }

    pub fn report(&self, attempt_id: &str, report: Report, may_stop: bool) {
        if let Some(Lease { unsent, began, sent_at, .. }) = self.held().get_mut(attempt_id) {
            if unsent.len() >= MOST_UNSENT {
                *unsent = unsent.drain(..).step_by(2).collect();
            }
            unsent.push(report.into());
            if may_stop {
                let due = *sent_at + FASTEST_BEAT.max(began.elapsed() / 20);
                self.next_beat.send_if_modified(|next| due < *next && std::mem::replace(next, due) != due);
            }
        }
    }

    pub fn take_unsent(&self, attempt_id: &str) -> Vec<wire::Report> {
        self.held().get_mut(attempt_id).map(|lease| std::mem::take(&mut lease.unsent)).unwrap_or_default()
    }

    pub fn let_go(&self, attempt_id: &str) {
        self.held().remove(attempt_id);
    }

    pub async fn keep_renewing(&self, client: &Client, study: &str, mut lease: Duration) {
        let mut next_beat = self.next_beat.subscribe();
        loop {
            let due = *next_beat.borrow_and_update();
            if timeout_at(due, next_beat.changed()).await.is_ok() {
                continue;
            }
            let interval = (lease / 3).min(SLOWEST_BEAT).mul_f64(rand::random_range(0.8..1.0));
            self.next_beat.send_replace(Instant::now() + interval);
            let beat = |(attempt_id, lease): (&AttemptId, &mut Lease)| {
                if !lease.unsent.is_empty() {
                    lease.sent_at = Instant::now();
                }
                Beat {
                    trial_id: lease.trial_id,
                    attempt_id: attempt_id.clone(),
                    progress: std::mem::take(&mut lease.unsent),
                }
            };
            let mut beats = self.held().iter_mut().map(beat).collect::<Vec<_>>().into_iter().peekable();
            while beats.peek().is_some() {
                let request = HeartbeatRequest { study: study.to_owned(), beats: wire::page(&mut beats, usize::MAX).0 };
                match timeout(lease.max(SLOWEST_BEAT), client.heartbeat(&request)).await {
                    Ok(Ok(response)) => {
                        lease = Duration::try_from_secs_f64(response.lease_seconds).unwrap_or(lease);
                        let held = self.held();
                        response
                            .stop_attempt_ids
                            .iter()
                            .filter_map(|id| held.get(id))
                            .for_each(|lease| lease.unwanted.cancel());
                    }
                    // The study was deleted.
                    Ok(Err(error)) if error.kind == Kind::Missing && !error.may_come => {
                        self.held().values().for_each(|lease| lease.unwanted.cancel());
                    }
                    _ => {
                        for Beat { attempt_id, progress, .. } in request.beats {
                            self.held().entry(attempt_id).and_modify(|lease| drop(lease.unsent.splice(..0, progress)));
                        }
                    }
                }
            }
        }
    }
}

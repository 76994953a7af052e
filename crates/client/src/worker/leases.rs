//! Renews the leases of all of a worker's trials with one heartbeat.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use krige_core::{AttemptId, Report, TrialId};
use krige_proto::{self as wire, Beat, HeartbeatRequest};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Client;

/// A trial may print faster than anyone could use; past this many unsent reports, every second one goes.
const MOST_UNSENT: usize = 1000;
/// Progress and stop orders should flow even under a long lease.
const SLOWEST_BEAT: Duration = Duration::from_secs(10);

struct Lease {
    trial_id: TrialId,
    unsent: Vec<wire::Report>,
    unwanted: CancellationToken,
}

#[derive(Default)]
pub struct Leases(Mutex<HashMap<AttemptId, Lease>>);

impl Leases {
    fn held(&self) -> MutexGuard<'_, HashMap<AttemptId, Lease>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    /// The token is cancelled if the coordinator says to stop.
    pub fn hold(&self, attempt_id: &str, trial_id: TrialId) -> CancellationToken {
        let unwanted = CancellationToken::new();
        self.held().insert(attempt_id.to_owned(), Lease { trial_id, unsent: Vec::new(), unwanted: unwanted.clone() });
        unwanted
    }

    pub fn report(&self, attempt_id: &str, report: Report) {
        if let Some(Lease { unsent, .. }) = self.held().get_mut(attempt_id) {
            if unsent.len() >= MOST_UNSENT {
                *unsent = unsent.drain(..).step_by(2).collect();
            }
            unsent.push(report.into());
        }
    }

    pub fn take_unsent(&self, attempt_id: &str) -> Vec<wire::Report> {
        self.held().get_mut(attempt_id).map(|lease| std::mem::take(&mut lease.unsent)).unwrap_or_default()
    }

    pub fn let_go(&self, attempt_id: &str) {
        self.held().remove(attempt_id);
    }

    pub async fn keep_renewing(&self, client: &Client, study: &str, mut lease: Duration) {
        loop {
            let interval = (lease / 3).min(SLOWEST_BEAT);
            sleep(interval.mul_f64(rand::random_range(0.8..1.0))).await;
            let beat = |(attempt_id, lease): (&AttemptId, &mut Lease)| Beat {
                trial_id: lease.trial_id,
                attempt_id: attempt_id.clone(),
                progress: std::mem::take(&mut lease.unsent),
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

//! Renews the leases of all of a worker's trials with one heartbeat.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use krige_core::{AttemptId, Report, TrialId, heartbeat_interval};
use krige_proto::{self as wire, Beat, HeartbeatRequest};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::curves::Curves;
use crate::{Client, Kind};

/// A heartbeat gets this long to be answered, even under a short lease.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);
/// Progress that may stop a trial is sent at once, but no oftener than this, nor than a twentieth of the trial's age.
const FASTEST_BEAT: Duration = Duration::from_millis(10);

struct Lease {
    began: Instant,
    sent_at: Instant,
    trial_id: TrialId,
    unwanted: CancellationToken,
}

pub struct Leases {
    held: Mutex<HashMap<AttemptId, Lease>>,
    curves: Arc<Curves>,
    next_beat: watch::Sender<Instant>,
    has_seen_restart: AtomicBool,
}

impl Leases {
    pub fn new(curves: Arc<Curves>) -> Self {
        let next_beat = watch::Sender::new(Instant::now());
        Self { held: Mutex::default(), curves, next_beat, has_seen_restart: false.into() }
    }

    fn held(&self) -> MutexGuard<'_, HashMap<AttemptId, Lease>> {
        self.held.lock().expect("nothing panics under this lock")
    }

    /// The token is cancelled if the coordinator says to stop.
    pub fn hold(&self, attempt_id: &str, trial_id: TrialId) -> CancellationToken {
        let (unwanted, began) = (CancellationToken::new(), Instant::now());
        let lease = Lease { began, sent_at: began - FASTEST_BEAT, trial_id, unwanted: unwanted.clone() };
        self.curves.own(attempt_id);
        self.held().insert(attempt_id.to_owned(), lease);
        unwanted
    }

    pub fn report(&self, attempt_id: &str, reports: Vec<Report>, duration: Option<f64>, may_stop: bool) {
        if reports.is_empty() || !self.curves.record(attempt_id, reports, duration) || !may_stop {
            return;
        }
        if self.curves.is_closed(attempt_id) && !self.has_seen_restart.swap(true, Ordering::Relaxed) {
            tracing::info!("a trial's steps have started again, as in cross-validation; only the first pass is judged");
        }
        if let Some(Lease { began, sent_at, .. }) = self.held().get(attempt_id) {
            self.beat_by(*sent_at + FASTEST_BEAT.max(began.elapsed() / 20));
        }
    }

    fn beat_by(&self, due: Instant) {
        self.next_beat.send_if_modified(|next| due < *next && std::mem::replace(next, due) != due);
    }

    pub fn let_go(&self, attempt_id: &str) {
        self.held().remove(attempt_id);
        self.curves.forget(attempt_id);
    }

    pub async fn keep_renewing(&self, client: &Client, study: &str, mut lease: Duration) {
        let mut next_beat = self.next_beat.subscribe();
        loop {
            let due = *next_beat.borrow_and_update();
            if timeout_at(due, next_beat.changed()).await.is_ok() {
                continue;
            }
            let interval = heartbeat_interval(lease).mul_f64(rand::random_range(0.8..1.0));
            self.next_beat.send_replace(Instant::now() + interval);
            let beat = |(attempt_id, lease): (&AttemptId, &mut Lease)| {
                let progress = self.curves.take_unsent(attempt_id);
                if !progress.is_empty() {
                    lease.sent_at = Instant::now();
                }
                Beat { trial_id: lease.trial_id, attempt_id: attempt_id.clone(), progress }
            };
            let mut beats = self.held().iter_mut().map(beat).collect::<Vec<_>>().into_iter().peekable();
            while beats.peek().is_some() {
                let (page, _) = wire::page(&mut beats, usize::MAX);
                let request = HeartbeatRequest { study: study.to_owned(), beats: page, await_verdicts: true };
                let answer = timeout(lease.max(LEAST_PATIENCE), client.heartbeat(&request)).await;
                let incarnation = answer.as_ref().ok().and_then(|it| it.as_ref().ok()).map(|it| it.incarnation);
                for beat in &request.beats {
                    if self.curves.note_answer(&beat.attempt_id, incarnation) && incarnation.is_some() {
                        self.beat_by(Instant::now());
                    }
                }
                match answer {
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
                    _ => {}
                }
            }
        }
    }
}

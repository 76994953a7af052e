//! The task that owns one study: it applies every waiting request, commits once, and only then replies.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use krige_core::{Spec, StudyRecord};
use krige_proto::{AskResponse, Summary};
use krige_store::StoreError;
use krige_study::Ask;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::asks::Waiter;
use crate::clock::wall_clock;
use crate::digest::Digest;
use crate::insight::Insights;
use crate::live::Live;
use crate::metrics::Metrics;
use crate::writer::{Stored, Writer};
use crate::{Tenure, UNPOISONED};

const LONGEST_TICK: Duration = Duration::from_millis(250);
const RELOAD_INTERVAL: Duration = Duration::from_millis(500);
/// A passing command has gone by then, and a coordinator that stays must tend every study's leases.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);

/// What the tasks of one store have in common.
pub struct Shared {
    pub writer: Writer,
    pub tenure: Tenure,
    pub metrics: Arc<Metrics>,
    /// Ends each task once its commit is done.
    pub stopping: CancellationToken,
    /// Ends each task at once.
    pub abandoned: CancellationToken,
}

impl Shared {
    /// Tries until the store can be read; `None` if the coordinator leaves first.
    pub async fn reload(&self, name: &str, mut meanwhile: impl FnMut()) -> Option<Option<Stored>> {
        while self.stopping.run_until_cancelled(sleep(RELOAD_INTERVAL)).await.is_some()
            && !self.abandoned.is_cancelled()
        {
            meanwhile();
            if let Ok(stored) = self.writer.load(name).await {
                return Some(stored);
            }
        }
        None
    }
}

/// Sends an answer. Dropping it instead tells the caller `UNAVAILABLE`.
type Reply = Box<dyn FnOnce() + Send>;

enum Request {
    Ask(Waiter),
    Apply(Box<dyn FnOnce(&mut Live) -> Reply + Send>),
}

pub enum Start {
    Awake(Stored),
    /// Its trials have not been read.
    Asleep(StudyRecord, Arc<Digest>),
}

impl Start {
    pub fn record(&self) -> &StudyRecord {
        let (Self::Awake((record, _)) | Self::Asleep(record, _)) = self;
        record
    }
}

type Sleep = Arc<Mutex<Option<(Arc<Spec>, Arc<Digest>)>>>;
/// A study's last committed state, if that is known.
pub type Left = Option<(Summary, Option<Digest>)>;

#[derive(Clone)]
pub struct Handle {
    pub uid: Arc<str>,
    pub insights: Arc<Insights>,
    sleep: Sleep,
    requests: mpsc::UnboundedSender<Request>,
    ending: CancellationToken,
    shared: Arc<Shared>,
}

impl Handle {
    pub fn new(start: Start, shared: Arc<Shared>) -> (Self, impl Future<Output = Left>) {
        let (requests, inbox) = mpsc::unbounded_channel();
        let (uid, ending) = ((*start.record().uid).into(), shared.stopping.child_token());
        let sleep: Sleep = Arc::new(Mutex::new(match &start {
            Start::Awake(_) => None,
            Start::Asleep(record, digest) => Some((record.spec.clone(), digest.clone())),
        }));
        let task = Task { sleep: sleep.clone(), inbox, ending: ending.clone(), shared: shared.clone() }.run(start);
        let task = shared.abandoned.clone().run_until_cancelled_owned(task);
        (Self { uid, insights: Arc::default(), sleep, requests, ending, shared }, task.map(Option::flatten))
    }

    /// While the study sleeps.
    pub fn digest(&self) -> Option<Arc<Digest>> {
        self.sleep.lock().expect(UNPOISONED).as_ref().map(|(_, digest)| digest.clone())
    }

    pub async fn spec(&self) -> Result<Arc<Spec>, Status> {
        let asleep = self.sleep.lock().expect(UNPOISONED).as_ref().map(|(spec, _)| spec.clone());
        match asleep {
            Some(spec) => Ok(spec),
            None => self.apply(|live| live.study.spec().clone()).await,
        }
    }

    /// Returns once the task has made its last commit.
    pub async fn end(&self) {
        self.ending.cancel();
        self.requests.closed().await;
    }

    async fn send<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(request(reply));
        let cause =
            || self.shared.writer.failure().unwrap_or_else(|| "the coordinator is stopping or reloading".into());
        let answer = answer.await.map_err(|_| Status::unavailable(cause()))?;
        self.shared.tenure.check()?;
        Ok(answer)
    }

    /// Runs `command` on the study, and returns once all that it saw and did is committed.
    pub async fn apply<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Live) -> T + Send + 'static,
    ) -> Result<T, Status> {
        self.send(|reply| {
            Request::Apply(Box::new(|live| {
                let answer = command(live);
                Box::new(|| drop(reply.send(answer)))
            }))
        })
        .await
    }

    pub async fn ask(&self, ask: Ask, no_wait: bool) -> Result<AskResponse, Status> {
        self.send(|reply| Request::Ask(Waiter { ask, no_wait, since: Instant::now(), reply })).await
    }
}

struct Task {
    sleep: Sleep,
    inbox: mpsc::UnboundedReceiver<Request>,
    ending: CancellationToken,
    shared: Arc<Shared>,
}

impl Task {
    async fn run(mut self, start: Start) -> Left {
        let (name, mut requests) = (start.record().spec.name.clone(), Vec::new());
        let mut stored = match start {
            Start::Awake(stored) => stored,
            Start::Asleep(record, digest) => {
                tokio::select! {
                    () = self.ending.cancelled() => return Some((digest.summary.clone(), Some(Digest::clone(&digest)))),
                    _ = self.inbox.recv_many(&mut requests, usize::MAX) => {}
                    () = sleep(LONGEST_SLEEP) => {}
                }
                let stored = match self.shared.writer.with_trials(record).await {
                    Ok(stored) => stored,
                    Err(error) => {
                        tracing::error!(study = name, "the study cannot be read: {error}");
                        requests.clear();
                        self.reload(&name).await?
                    }
                };
                self.sleep.lock().expect(UNPOISONED).take();
                stored
            }
        };
        loop {
            let mut live = Live::new(stored, self.shared.clone());
            match AssertUnwindSafe(self.serve(&mut live, std::mem::take(&mut requests))).catch_unwind().await {
                Ok(Ok(())) if self.shared.stopping.is_cancelled() => {
                    return Some((live.summary(&[]).into(), Digest::of(&mut live).await));
                }
                Ok(Ok(())) => return None,
                Ok(Err(error)) => tracing::error!(study = name, "a commit failed, so the study is read again: {error}"),
                Err(_) => tracing::error!(study = name, "the study's task panicked, so it is read again"),
            }
            drop(live);
            stored = self.reload(&name).await?;
        }
    }

    async fn reload(&mut self, name: &str) -> Option<Stored> {
        self.shared.reload(name, || while self.inbox.try_recv().is_ok() {}).await?
    }

    async fn serve(&mut self, live: &mut Live, mut requests: Vec<Request>) -> Result<(), StoreError> {
        let mut last_tick = Instant::now();
        loop {
            let tick = LONGEST_TICK.min(live.study.spec().lease / 8);
            let has_deadlines = live.study.counts().running > 0 || live.asks.demand() > 0;
            let was_woken = !requests.is_empty();
            tokio::select! {
                () = self.ending.cancelled() => {
                    live.study.set_time(wall_clock());
                    live.study.save_all_progress();
                    let Some(changes) = live.study.take_changes() else { return Ok(()) };
                    return self.shared.writer.commit(changes).await;
                }
                count = self.inbox.recv_many(&mut requests, usize::MAX) => if count == 0 { return Ok(()) },
                batch = live.search.finished(&live.study) => if let Some(batch) = batch { live.enqueue(*batch) },
                () = sleep_until(last_tick + tick), if has_deadlines => {}
                () = std::future::ready(()), if was_woken => {}
            }
            live.study.set_time(wall_clock());
            let mut replies = Vec::new();
            for request in requests.drain(..) {
                match request {
                    Request::Ask(waiter) => live.asks.push(waiter),
                    Request::Apply(command) => replies.push(command(live)),
                }
            }
            if last_tick.elapsed() >= tick {
                // Time in which this process stood still, or refused heartbeats, is not the workers' fault.
                let is_serving = self.shared.tenure.holds();
                live.advance(if is_serving { last_tick.elapsed().min(2 * tick) } else { Duration::ZERO });
                last_tick = Instant::now();
            }
            let answers = live.asks.serve(&mut live.study);
            let changes = live.study.take_changes();
            live.search.note(changes.as_ref().map_or(&[], |changes| &changes.trials));
            let spare = live.search.verdicts.replacements(&live.study);
            let [wanted, all] = [live.asks.next_batch(), live.asks.demand()].map(|it| live.study.shortfall(it + spare));
            live.search.start(&live.study, wanted, all - wanted);
            if let Some(changes) = changes {
                self.shared.writer.commit(changes).await?;
            }
            live.metrics.show(live.study.counts(), live.asks.demand());
            replies.into_iter().for_each(|reply| reply());
            for (waiter, answer) in answers {
                if !answer.assignments.is_empty() {
                    live.metrics.asks.observe(waiter.since.elapsed().as_secs_f64());
                }
                let _ = waiter.reply.send(answer);
            }
        }
    }
}

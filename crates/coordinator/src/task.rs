//! The task that owns one study: it applies every waiting request, commits once, and only then replies.

use std::time::{Duration, SystemTime};

use krige_core::{Millis, Summary};
use krige_proto::AskResponse;
use krige_store::StoreError;
use krige_study::{Ask, Study};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::asks::{Asks, Waiter};
use crate::search::Search;
use crate::writer::{Stored, Writer};

const LONGEST_TICK: Duration = Duration::from_millis(250);
const RELOAD_INTERVAL: Duration = Duration::from_millis(500);

pub fn wall_clock() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Millis
}

/// From the system: a generator in memory would repeat itself in a forked process.
pub fn entropy<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    bytes
}

/// A study as it is being served. All of it is rebuilt from the store after a failed commit.
pub struct Live {
    pub study: Study,
    search: Search,
    asks: Asks,
}

impl Live {
    fn new((record, trials): Stored) -> Self {
        let asks = Asks::new(&record.spec.space);
        Self { study: Study::restore(record, trials, entropy()), search: Search::default(), asks }
    }

    pub fn summary(&self) -> Summary {
        self.study.summary(self.asks.demand().try_into().unwrap_or(u32::MAX), self.search.fallback.clone())
    }
}

/// Sends an answer. Dropping it instead tells the caller `UNAVAILABLE`.
type Reply = Box<dyn FnOnce() + Send>;

enum Request {
    Ask(Waiter),
    Apply(Box<dyn FnOnce(&mut Live) -> Reply + Send>),
}

#[derive(Clone)]
pub struct Handle(mpsc::UnboundedSender<Request>);

impl Handle {
    /// The task ends when `stopping` is cancelled, with the study's last committed state if it is known.
    pub fn spawn(
        stored: Stored,
        writer: Writer,
        stopping: CancellationToken,
    ) -> (Self, tokio::task::JoinHandle<Option<Summary>>) {
        let (sender, inbox) = mpsc::unbounded_channel();
        (Self(sender), tokio::spawn(Task { inbox, writer, stopping }.run(stored)))
    }

    async fn send<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(request(reply));
        answer
            .await
            .map_err(|_| Status::unavailable("the coordinator is stopping or cannot write to its store; try again"))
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
    inbox: mpsc::UnboundedReceiver<Request>,
    writer: Writer,
    stopping: CancellationToken,
}

impl Task {
    async fn run(mut self, mut stored: Stored) -> Option<Summary> {
        let name = stored.0.spec.name.clone();
        loop {
            let mut live = Live::new(stored);
            match self.serve(&mut live).await {
                Ok(()) => return Some(live.summary()),
                Err(error) => tracing::error!(study = name, "a commit failed, so the study is read again: {error}"),
            }
            drop(live);
            stored = self.reload(&name).await?;
        }
    }

    async fn serve(&mut self, live: &mut Live) -> Result<(), StoreError> {
        let (mut requests, mut last_tick) = (Vec::new(), Instant::now());
        loop {
            let tick = LONGEST_TICK.min(live.study.spec().lease / 8);
            let has_deadlines = live.study.counts().running > 0 || live.asks.demand() > 0;
            tokio::select! {
                () = self.stopping.cancelled() => return Ok(()),
                count = self.inbox.recv_many(&mut requests, usize::MAX) => if count == 0 { return Ok(()) },
                batch = live.search.finished() => if let Some(batch) = batch { live.study.enqueue(batch.points, batch.wanted) },
                () = sleep_until(last_tick + tick), if has_deadlines => {}
            }
            let mut replies = Vec::new();
            for request in requests.drain(..) {
                match request {
                    Request::Ask(waiter) => live.asks.push(waiter),
                    Request::Apply(command) => replies.push(command(live)),
                }
            }
            if last_tick.elapsed() >= tick {
                // Capped: time in which this process stood still is not the workers' fault.
                live.study.advance(last_tick.elapsed().min(2 * tick), wall_clock());
                last_tick = Instant::now();
            }
            let answers = live.asks.serve(&mut live.study, wall_clock());
            let changes = live.study.take_changes();
            live.search.note(changes.as_ref().map_or(&[], |changes| &changes.trials));
            live.search.start(&live.study, live.study.shortfall(live.asks.demand()));
            if let Some(changes) = changes {
                self.writer.commit(changes).await?;
            }
            replies.into_iter().for_each(|reply| reply());
            answers.into_iter().for_each(|(reply, answer)| drop(reply.send(answer)));
        }
    }

    /// Turns every request away until the store can be read.
    async fn reload(&mut self, name: &str) -> Option<Stored> {
        loop {
            self.stopping.run_until_cancelled(sleep(RELOAD_INTERVAL)).await?;
            while self.inbox.try_recv().is_ok() {}
            if let Ok(mut studies) = self.writer.load(Some(name)).await {
                return studies.pop();
            }
        }
    }
}

//! Keeps a worker's slots filled with trials until the study, a limit or a signal ends it.

mod attempt;
mod interrupt;
mod leases;
mod outbox;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use krige_core::StudyState;
use krige_proto::{AskRequest, AskResponse, AskStatus};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

pub use self::interrupt::Interrupt;
use self::{attempt::Bench, leases::Leases};
use crate::{Client, Kind, Result, Runner, Study, StudyFolder, request_id, write_atomically};

/// How long an Ask in flight may still answer once the worker is leaving, so that its trials are not orphaned.
const LAST_ANSWER: Duration = Duration::from_millis(300);

/// When to take no more trials. Running ones are finished.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub trials: Option<u32>,
    pub time: Option<Duration>,
    pub idle: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Finished,
    Paused { reason: String },
    Limit,
    Interrupted,
}

pub struct Worker {
    pub client: Client,
    /// Where trial directories go.
    pub dir: PathBuf,
    pub slots: usize,
    pub limits: Limits,
    pub interrupt: Interrupt,
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn worker_name() -> String {
    format!("{}:{}", host_name(), std::process::id())
}

impl Worker {
    /// Waits for a coordinator and for the study.
    pub async fn find(&self, name: &str) -> Result<std::result::Result<Study, End>> {
        let search = async {
            let mut told = None;
            loop {
                match self.client.with_patience(Duration::ZERO).study(name).await {
                    Ok(study) => return Ok(Ok(study)),
                    Err(error) if error.kind == Kind::Unavailable && self.client.locator.was_finished(name) => {
                        return Ok(Err(End::Finished));
                    }
                    Err(error) if !matches!(error.kind, Kind::Unavailable | Kind::Missing) => return Err(error),
                    Err(error) if told.replace(error.kind) != Some(error.kind) => tracing::info!("waiting: {error}"),
                    Err(_) => {}
                }
                sleep(Duration::from_millis(rand::random_range(100..300))).await;
            }
        };
        let patience = self.limits.idle.into_iter().chain(self.limits.time).min().unwrap_or(Duration::MAX);
        tokio::select! {
            found = timeout(patience, search) => found.unwrap_or(Ok(Err(End::Limit))),
            _ = self.interrupt.wait() => Ok(Err(End::Interrupted)),
        }
    }

    pub async fn work(self, study: Study, runner: Runner) -> Result<End> {
        let Self { client, dir, slots, limits, interrupt } = self;
        let folder = StudyFolder::new(&dir, &study.summary.uid)?;
        point_out_a_changed_command(&folder, runner.command_line())?;
        outbox::flush(&client, &folder).await;
        // A new worker is the sign that whatever paused the study has been seen to.
        if study.summary.state == StudyState::Paused {
            client.resume(&study.spec.name).await?;
        }
        let bench = Arc::new(Bench { client, spec: study.spec, dir, runner, leases: Leases::default(), interrupt });
        let impatient = bench.client.with_patience(Duration::ZERO);
        tokio::select! {
            end = fill_slots(&bench, slots, limits) => end,
            () = bench.leases.keep_renewing(&impatient, &bench.spec.name, bench.spec.lease) => unreachable!("it never ends"),
        }
    }
}

fn point_out_a_changed_command(folder: &StudyFolder, command: &str) -> Result<()> {
    match std::fs::read_to_string(folder.last_command()) {
        Ok(earlier) if earlier == command => return Ok(()),
        Ok(earlier) => tracing::warn!("the command has changed; earlier trials ran: {earlier}"),
        Err(_) => {}
    }
    write_atomically(&folder.last_command(), command.as_bytes())
}

async fn fill_slots(bench: &Arc<Bench>, slots: usize, limits: Limits) -> Result<End> {
    let mut free: Vec<usize> = (0..slots).rev().collect();
    let mut allowance = limits.trials.map_or(usize::MAX, |trials| trials as usize);
    let (mut attempts, mut asking, mut end) = (JoinSet::new(), None, None);
    let (began, mut busy_at) = (Instant::now(), Instant::now());
    let until =
        |limit: Option<Duration>, since: Instant| sleep(limit.unwrap_or(Duration::MAX).saturating_sub(since.elapsed()));
    loop {
        if allowance == 0 {
            end.get_or_insert(Ok(End::Limit));
        }
        if end.is_none() && asking.is_none() && !free.is_empty() {
            asking = Some(Box::pin(ask(bench, free.len().min(allowance))));
        }
        if attempts.is_empty() && asking.is_none() {
            return if bench.interrupt.is_set() {
                Ok(End::Interrupted)
            } else {
                end.expect("a worker with a slot asks")
            };
        }
        let is_leaving = end.is_some();
        let answer = async {
            let answer = asking.as_mut()?;
            Some(
                timeout(if is_leaving { LAST_ANSWER } else { Duration::MAX }, answer)
                    .await
                    .unwrap_or(Ok(AskResponse::default())),
            )
        };
        let ending = tokio::select! {
            Some(answer) = answer => {
                asking = None;
                answer.and_then(|mut response| {
                    for assignment in std::mem::take(&mut response.assignments) {
                        let slot = free.pop().ok_or_else(|| Kind::Other.because("the coordinator sent too many trials"))?;
                        let attempt = bench.start(assignment, &response, slot)?;
                        attempts.spawn(async move { (slot, attempt.await) });
                        allowance = allowance.saturating_sub(1);
                    }
                    Ok(match response.status() {
                        AskStatus::Finished => Some(End::Finished),
                        AskStatus::Paused => Some(End::Paused { reason: response.reason }),
                        _ => None,
                    })
                })
            }
            Some(joined) = attempts.join_next() => {
                let (slot, is_finished) = joined.map_err(|error| Kind::Other.because(error))?;
                free.push(slot);
                busy_at = Instant::now();
                is_finished.map(|is_finished| is_finished.then_some(End::Finished))
            }
            _ = bench.interrupt.wait(), if !is_leaving => Ok(Some(End::Interrupted)),
            () = until(limits.time, began), if !is_leaving => Ok(Some(End::Limit)),
            () = until(limits.idle, busy_at), if !is_leaving && free.len() == slots => Ok(Some(End::Limit)),
        };
        // An error outranks an ordinary end.
        end = match (end, ending.transpose()) {
            (None | Some(Ok(_)), Some(Err(error))) => Some(Err(error)),
            (end, ending) => end.or(ending),
        };
    }
}

/// Asks until a coordinator answers, or word is found that the study is over.
async fn ask(bench: &Bench, count: usize) -> Result<AskResponse> {
    let (study, count) = (bench.spec.name.clone(), count as u32);
    let request =
        AskRequest { study, count, request_id: request_id(), worker: worker_name(), lease: true, no_wait: false };
    let left_word = async {
        loop {
            sleep(Duration::from_secs(1)).await;
            if bench.client.locator.was_finished(&request.study) {
                return Ok(AskResponse { status: AskStatus::Finished.into(), ..AskResponse::default() });
            }
        }
    };
    let client = bench.client.with_patience(Duration::MAX);
    tokio::select! { answer = client.ask(&request) => answer, answer = left_word => answer }
}

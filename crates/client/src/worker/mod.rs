//! A worker: it finds its study, and runs trials for it.

mod attempt;
mod backoff;
mod evaluator;
mod interrupt;
mod leases;
mod outbox;
mod probation;
mod secrets;
mod slots;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use krige_core::StudyState;
use tokio::time::{Instant, sleep};

pub use self::evaluator::{Evaluator, Job};
pub use self::interrupt::Interrupt;
use self::{attempt::Bench, leases::Leases, slots::fill_slots};
use crate::provenance::record_command;
use crate::{Client, Kind, Result, Study, StudyFolder};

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
    /// Where trial directories go, and results that cannot be delivered yet.
    pub dir: Option<PathBuf>,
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
        let patience = self.limits.idle.into_iter().chain(self.limits.time).min().unwrap_or(Duration::MAX);
        let search = async {
            let (mut told, began) = (None, Instant::now());
            loop {
                match self.client.with_patience(Duration::ZERO).study(name).await {
                    Ok(study) => return Ok(Ok(study)),
                    Err(error) if error.kind == Kind::Unavailable && self.client.locator.was_finished(name) => {
                        return Ok(Err(End::Finished));
                    }
                    Err(error) if !matches!(error.kind, Kind::Unavailable | Kind::Missing) => return Err(error),
                    Err(error) if began.elapsed() >= patience => {
                        return Err(Kind::Other.because(format!("gave up waiting: {error}")));
                    }
                    Err(error) if told.replace(error.kind) != Some(error.kind) => tracing::info!("waiting: {error}"),
                    Err(_) => {}
                }
                sleep(Duration::from_millis(rand::random_range(100..300))).await;
            }
        };
        tokio::select! {
            found = search => found,
            _ = self.interrupt.wait() => Ok(Err(End::Interrupted)),
        }
    }

    pub async fn work(self, study: Study, evaluator: impl Evaluator + 'static) -> Result<End> {
        let Self { client, dir, slots, limits, interrupt } = self;
        let mut delivered = 0;
        if let Some(dir) = &dir {
            let folder = StudyFolder::new(dir, &study.summary.uid)?;
            if let Some(command) = evaluator.command_line() {
                record_command(&client, &study.summary, command, &folder).await?;
            }
            delivered = outbox::flush(&client, &folder).await;
        }
        // A new worker is the sign that whatever made the study pause itself has been seen to.
        if study.summary.state == StudyState::Paused
            && client.resume(&study.spec.name, true).await?.summary.state == StudyState::Paused
        {
            tracing::info!("waiting: the study is paused; `krige resume` goes on");
        }
        if study.summary.counts.running > delivered {
            let (running, lease) =
                (study.summary.counts.running - delivered, humantime::format_duration(study.spec.lease));
            tracing::info!(
                "trials out elsewhere: {running}. A dead worker's come back after {lease}; those taken by `ask`, on `krige release`"
            );
        }
        let evaluator = (study.spec_revision, Arc::new(evaluator) as _).into();
        let leases = Leases::new(client.curves.clone()).into();
        let bench = Arc::new(Bench { client, study: study.spec.name, dir, evaluator, leases, interrupt });
        let impatient = bench.client.with_patience(Duration::ZERO);
        tokio::select! {
            end = fill_slots(&bench, slots, limits) => end,
            () = bench.leases.keep_renewing(&impatient, &bench.study, study.spec.lease) => unreachable!("it never ends"),
        }
    }
}

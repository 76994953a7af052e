//! Runs any program as a trial: parameters in, an outcome out.

#[cfg(test)]
mod fuzz;
mod keeper;
mod lines;
mod log;
mod patterns;
mod placeholders;
mod process;
mod reading;
mod result_file;
mod setup;

use std::cell::OnceCell;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use krige_core::{Metrics, Outcome, Params, Report, Spec, TrialId};
use rustix::process::Signal;
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use self::placeholders::display_value;
pub use self::setup::CommandOptions;
use self::{lines::Lines, log::Log, placeholders::Values, process::Process, reading::Reading, setup::Setup};
use crate::{Interrupt, Kind, Result, StudyFolder, create_private_dir};

pub struct Runner {
    setup: Setup,
    has_echoed: AtomicBool,
}

/// One attempt, as a worker hands it over.
pub(crate) struct Job {
    pub trial_id: TrialId,
    pub attempt_number: u32,
    pub params: Params,
    pub folder: StudyFolder,
    pub slot: usize,
    pub timeout: Option<Duration>,
    /// Cancelled when the coordinator no longer wants the result.
    pub unwanted: CancellationToken,
    pub interrupt: Interrupt,
}

enum Stop {
    TimedOut(Duration),
    Withdrawn,
}

impl Runner {
    pub fn new(options: CommandOptions, spec: &Spec, slots: usize) -> Result<Self> {
        Ok(Self { setup: Setup::new(options, spec, slots)?, has_echoed: AtomicBool::new(false) })
    }

    /// The command as typed.
    pub(crate) fn command_line(&self) -> &str {
        &self.setup.command_line
    }

    /// An error means that the command could not start, which is no fault of the trial's.
    pub(crate) async fn run(&self, spec: &Spec, job: &Job, mut on_progress: impl FnMut(Report)) -> Result<Outcome> {
        let result_file = job.folder.result(job.trial_id, job.attempt_number);
        let mut command = self.prepare(job, &result_file)?;
        let mut log = Log::create(&job.folder.log(job.trial_id, job.attempt_number)).await?;
        let program = command.as_std().get_program().display().to_string();
        let failed =
            |error| Kind::Other.because(format!("cannot run `{program}`: {error}{}", advice(&program, &error)));
        let (process, started) = (Process::spawn(&mut command).map_err(failed)?, Instant::now());

        let (mut lines, mut reading) = (Lines::default(), Reading::new(&self.setup.wanted));
        let mut read = |bytes: &[u8]| {
            lines.feed(bytes, |line| reading.read(line).into_iter().for_each(&mut on_progress));
            if let Some(line) = &reading.first_match
                && !self.has_echoed.swap(true, Ordering::Relaxed)
            {
                tracing::info!("reading results from lines like: {line:.200}");
            }
        };
        let grace = async { drop(timeout(self.setup.grace, job.interrupt.insisted()).await) };
        let ending = process.supervise(&mut log, &mut read, stop(job), grace).await.map_err(failed)?;
        read(b"\n");
        let log_tail = log.close().await;

        let reason = match ending {
            Err(Stop::Withdrawn) => return Ok(Outcome::Released),
            Ok(status) if timeout(settling_time(status, started), job.interrupt.wait()).await.is_ok() => {
                return Ok(Outcome::Released);
            }
            Err(Stop::TimedOut(limit)) => format!("timed out after {}", humantime::format_duration(limit)),
            Ok(status) if !status.success() => format!("the command ended with {status}"),
            Ok(_) => match self.metrics(&result_file, &reading, &log_tail) {
                Err(reason) => reason,
                Ok(metrics) => match spec.fault_of(&metrics) {
                    Some(reason) => reason,
                    None => return Ok(Outcome::Completed { metrics }),
                },
            },
        };
        Ok(Outcome::Failed { reason, log_tail })
    }

    /// The trial's metrics, or why there are none.
    fn metrics(&self, result_file: &Path, stdout: &Reading, log_tail: &str) -> std::result::Result<Metrics, String> {
        let written = result_file::read(result_file, &self.setup.objectives())?;
        stdout.complete(written).map_err(|reason| {
            let mut both_streams = Reading::new(&self.setup.wanted);
            log_tail.lines().for_each(|line| drop(both_streams.read(line)));
            match (&stdout.first_match, both_streams.first_match) {
                (None, Some(line)) => {
                    format!("the result went to stderr, which is not read: `{line:.200}`; print it to stdout")
                }
                _ if result_file.exists() => format!("the result file has no such key at its top level, and {reason}"),
                _ => reason,
            }
        })
    }

    fn prepare(&self, job: &Job, result: &Path) -> Result<Command> {
        let trial_dir = job.folder.trial(job.trial_id);
        create_private_dir(&trial_dir)?;
        let values = Values {
            params: &job.params,
            trial_id: job.trial_id,
            trial_dir: &trial_dir,
            result,
            port: OnceCell::new(),
        };
        for (name, template) in &self.setup.files {
            let path = trial_dir.join(name);
            std::fs::write(&path, template.fill(&values)?).map_err(Kind::Other.at(&path))?;
        }
        let words = self
            .setup
            .arguments
            .iter()
            .map(|argument| argument.arguments(&values))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let (program, arguments) = words.split_first().ok_or_else(|| Kind::Input.because("the command is empty"))?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env("KRIGE_PARAMS", serde_json::to_string(&job.params).expect("parameters are JSON"))
            .env("KRIGE_RESULT", result)
            .env("KRIGE_TRIAL_DIR", &trial_dir)
            .env("KRIGE_TRIAL_ID", job.trial_id.to_string())
            .env("PYTHONUNBUFFERED", "1")
            .env("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
            .env_remove("KRIGE_TOKEN")
            .env_remove("KRIGE_READ_TOKEN")
            .env_remove("KRIGE_STORE")
            .envs(self.setup.gpus.get(job.slot).map(|devices| ("CUDA_VISIBLE_DEVICES", devices)));
        Ok(command)
    }
}

/// "No such file" has several causes that look alike.
fn advice(program: &str, error: &std::io::Error) -> &'static str {
    match error.kind() {
        kind if kind != std::io::ErrorKind::NotFound => "",
        _ if program.contains([' ', '=']) => {
            "; no shell reads the command, so leave it unquoted and set variables with `env`"
        }
        _ if !Path::new(program).exists() => "",
        _ if program.contains('/') => "; check its #! line, and that its lines do not end as on Windows",
        _ => "; for a file in this directory, put ./ before it",
    }
}

async fn stop(job: &Job) -> (Signal, Stop) {
    let limit = job.timeout.unwrap_or(Duration::MAX);
    tokio::select! {
        signal = job.interrupt.wait() => (signal, Stop::Withdrawn),
        () = job.unwanted.cancelled() => (Signal::TERM, Stop::Withdrawn),
        () = sleep(limit) => (Signal::TERM, Stop::TimedOut(limit)),
    }
}

/// How long to wait for the worker's own signal before an exit counts. A scheduler may signal the child first,
/// and some trainers then exit 0 half-trained. The wait is too short a share of the trial to matter.
fn settling_time(status: ExitStatus, started: Instant) -> Duration {
    const LONGEST: Duration = Duration::from_secs(2);
    let signal = status.signal().or(status.code().map(|code| code - 128));
    match [Signal::TERM, Signal::INT, Signal::HUP].iter().any(|known| signal == Some(known.as_raw())) {
        true => LONGEST,
        false => (started.elapsed() / 200).min(LONGEST),
    }
}

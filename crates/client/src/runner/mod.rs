//! Runs any program as a trial: parameters in, an outcome out.

mod case;
#[cfg(test)]
mod fuzz;
mod keeper;
mod log;
mod output;
mod placeholders;
mod plain_path;
mod process;
mod result_file;
mod setup;
mod sweep;

use std::cell::OnceCell;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use krige_core::{Metrics, Outcome, Spec, Stopping};
use rustix::process::Signal;
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};

use self::output::{Lines, Reading};
pub use self::setup::CommandOptions;
use self::{log::Log, placeholders::Values, process::Process, setup::Setup};
use crate::{Evaluator, Job, Kind, Result, StudyFolder, TrialFolder};

pub struct Runner {
    spec: Spec,
    options: CommandOptions,
    slots: usize,
    setup: Setup,
    has_echoed: AtomicBool,
    has_missed_progress: AtomicBool,
}

enum Stop {
    TimedOut(Duration),
    Withdrawn,
}

impl Runner {
    pub fn new(options: CommandOptions, spec: &Spec, slots: usize) -> Result<Self> {
        let (setup, has_echoed, has_missed_progress) = (Setup::new(&options, spec, slots)?, false.into(), false.into());
        Ok(Self { spec: spec.clone(), options, slots, setup, has_echoed, has_missed_progress })
    }
}

#[tonic::async_trait]
impl Evaluator for Runner {
    /// It fails unless the command still fits the study.
    fn renewed(&self, spec: Spec) -> Result<Option<Arc<dyn Evaluator>>> {
        let renewed = Self::new(self.options.clone(), &spec, self.slots)?;
        let passed_all = self.spec.space.names().all(|name| self.setup.passes(name));
        let ignored = spec.space.names().find(|name| passed_all && !renewed.setup.passes(name));
        let is_dangling =
            |old: &&str| spec.space.names().all(|name| name != *old) && self.setup.templates().any(|it| it.names(old));
        let problem = match (ignored, self.spec.space.names().find(is_dangling)) {
            (Some(name), _) => format!("the study has a new parameter, `{name}`, which the command does not pass on"),
            (_, Some(name)) => format!("the study no longer has `{name}`, which the command names"),
            _ => return Ok(Some(Arc::new(renewed))),
        };
        Err(Kind::Other.because(format!("{problem}; start this worker again with another command")))
    }

    fn command_line(&self) -> Option<&str> {
        Some(&self.setup.command_line)
    }

    async fn evaluate(&self, job: &Job) -> Result<Outcome> {
        let folder =
            job.folder.as_ref().ok_or_else(|| Kind::Input.because("a worker needs a directory to run commands"))?;
        let (mut command, trial_folder) = tokio::task::block_in_place(|| self.prepare(job, folder))?;
        let result_file = trial_folder.result(job.attempt_number);
        let mut log = Log::create(&trial_folder.log(job.attempt_number)).await?;
        let program = command.as_std().get_program().display().to_string();
        let failed =
            |error| Kind::Other.because(format!("cannot run `{program}`: {error}{}", advice(&program, &error)));
        let (process, started) = (Process::spawn(&mut command).map_err(failed)?, Instant::now());

        let (mut lines, mut reading) = (Lines::default(), Reading::new(&self.setup.wanted));
        let mut unreported = self.setup.objectives();
        let mut read = |bytes: &[u8]| {
            let mut reports = Vec::new();
            lines.feed(bytes, |line| reports.extend(reading.read(line)));
            unreported.retain(|name| reports.iter().all(|report| !report.metrics.contains_key(*name)));
            job.report(reports, &self.spec);
            if let Some(line) = &reading.first_match
                && !job.interrupt.is_set()
                && !self.has_echoed.swap(true, Ordering::Relaxed)
            {
                tracing::info!("reading results from lines like: {line:.200}");
            }
        };
        let grace = async { drop(timeout(self.setup.grace, job.interrupt.insisted()).await) };
        let ending = process.supervise(&mut log, &mut read, stop(job), grace).await.map_err(failed)?;
        let took = started.elapsed();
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
                Ok(mut metrics) => match self.spec.fault_of(&metrics) {
                    Some(reason) => reason,
                    None => {
                        if self.spec.uses_duration() {
                            metrics.entry(Spec::DURATION.into()).or_insert(job.earlier_seconds + took.as_secs_f64());
                        }
                        if let Some((line, _)) = reading.bare_number().filter(|_| !result_file.exists())
                            && !self.has_echoed.swap(true, Ordering::Relaxed)
                        {
                            tracing::info!(
                                "no line names `{}`, so it is read from the last line: {line:.200}",
                                self.setup.judged()[0]
                            );
                        }
                        self.point_out_missing_progress(unreported.is_empty());
                        return Ok(Outcome::Completed { metrics });
                    }
                },
            },
        };
        Ok(Outcome::Failed { reason, log_tail })
    }
}

impl Runner {
    fn point_out_missing_progress(&self, has_progress: bool) {
        let step = self.spec.step_name();
        if (self.spec.stopping.is_some() || self.spec.uses_best_step())
            && !has_progress
            && !self.has_missed_progress.swap(true, Ordering::Relaxed)
        {
            let counter = (step != Stopping::COUNTED_STEP).then(|| format!("{step}=3"));
            let values = self.setup.objectives().into_iter().map(|name| format!("{name}=0.31"));
            let example = Vec::from_iter(counter.into_iter().chain(values)).join(" ");
            let loss = if self.spec.stopping.is_some() {
                "no trial can be stopped early"
            } else {
                "a trial's last value stands for its best"
            };
            tracing::warn!(
                "{loss}, since this one printed no line such as `{example}`. Under [stopping], step = \"epoch\" names another counter, and step = \"#\" counts the lines outside progress bars"
            );
        }
    }

    /// The trial's metrics, or why there are none.
    fn metrics(&self, result_file: &Path, stdout: &Reading, log_tail: &str) -> std::result::Result<Metrics, String> {
        let written = result_file::read(result_file, &self.setup.judged())?;
        stdout.complete(written).map_err(|reason| {
            let mut both_streams = Reading::new(&self.setup.wanted);
            Lines::default().feed(format!("{log_tail}\n").as_bytes(), |line| drop(both_streams.read(line)));
            match (&stdout.first_match, both_streams.first_match) {
                (None, Some(line)) => {
                    format!("the result went to stderr, which is not read: `{line:.200}`; print it to stdout")
                }
                _ if result_file.exists() => format!("the result file has no such key at its top level, and {reason}"),
                _ => reason,
            }
        })
    }

    fn prepare(&self, job: &Job, folder: &StudyFolder) -> Result<(Command, TrialFolder)> {
        let trial_folder = folder.claim_trial(job.trial_id, &job.first_attempt_id, job.attempt_number)?;
        let trial_dir = trial_folder.path().to_owned();
        let result = &trial_folder.result(job.attempt_number);
        // After a restore, an attempt of this number may have run before.
        let _ = std::fs::remove_file(result);
        self.setup.case.iter().try_for_each(|case| case::copy(case, &trial_dir, folder.home()))?;
        let params = self.spec.space.in_order(job.params.clone());
        let values =
            Values { params: &params, trial_id: job.trial_id, trial_dir: &trial_dir, result, port: OnceCell::new() };
        for (name, template) in &self.setup.files {
            let path = trial_dir.join(name);
            // It may be a link to a file that all trials share.
            let permissions = std::fs::metadata(&path).map(|file| file.permissions());
            let _ = std::fs::remove_file(&path);
            std::fs::write(&path, template.fill(&values)?).map_err(Kind::Other.at(&path))?;
            let _ = permissions.and_then(|permissions| std::fs::set_permissions(&path, permissions));
        }
        let words = match &self.options.launch {
            Some(launch) if self.setup.arguments.is_empty() => sweep::words(launch, &params, &trial_dir)?,
            _ => placeholders::command_line(&self.setup.arguments, &values)?,
        };
        let for_wandb =
            self.options.launch.as_ref().map(|it| sweep::environment(it, &params, &trial_dir)).transpose()?;
        let (program, arguments) = words.split_first().ok_or_else(|| Kind::Input.because("the command is empty"))?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .envs(for_wandb.unwrap_or_default())
            .env("KRIGE_PARAMS", serde_json::to_string(&params).expect("parameters are JSON"))
            .env("KRIGE_RESULT", result)
            .env("KRIGE_TRIAL_DIR", &trial_dir)
            .env("KRIGE_TRIAL_ID", job.trial_id.to_string())
            .env("PYTHONUNBUFFERED", "1")
            .env("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
            .env_remove("KRIGE_TOKEN")
            .env_remove("KRIGE_READ_TOKEN")
            .env_remove("KRIGE_STORE")
            .envs(self.setup.gpus.get(job.slot).map(|devices| ("CUDA_VISIBLE_DEVICES", devices)));
        // Beside KRIGE_STORE it is the store's password; otherwise the trial may need it.
        if std::env::var_os("KRIGE_STORE").is_some() {
            command.env_remove("PGPASSWORD");
        }
        if self.setup.case.is_some() {
            command.current_dir(&trial_dir);
        }
        Ok((command, trial_folder))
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
    match [Signal::TERM, Signal::INT, Signal::HUP, Signal::USR1, Signal::USR2]
        .iter()
        .any(|known| signal == Some(known.as_raw()))
    {
        true => LONGEST,
        false => (started.elapsed() / 200).min(LONGEST),
    }
}

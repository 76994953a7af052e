//! `run` and `work`

use std::path::Path;

use krige_client::{
    Client, CommandOptions, End, Evaluator, Interrupt, Kind, Limits, Result, Runner, Study, Worker, other_command,
};
use krige_core::{Launch, Spec, StudyFile, StudyState, Summary};

use super::args::Work;
use super::{DONE, INTERRUPTED, inspect, manage, pages, progress, serve};
use crate::{Listen, Session, read_study_file};

pub async fn run(session: &Session, dir: &Path, file: StudyFile, options: Work, listen: &Listen) -> Result<u8> {
    let spec = &file.spec;
    let worker = worker(&session.client, dir, &options)?;
    // The command is checked first, so that a mistake in it creates nothing.
    let runner = runner(options, file.launch, spec)?;
    let study = manage::create(&session.client, spec, |study| changed_command(study, &runner, dir)).await?;
    if listen.address.is_some() {
        match session.own().await? {
            Some(connection) => serve::announce(&connection, dir),
            None => tracing::warn!("another coordinator already serves the study, so --listen has no effect for now"),
        }
    }
    pages::announce(&session.client, &spec.name).await;
    let end = watch(worker, study, runner).await?;
    if let (End::Finished | End::Limit, Ok(best)) = (&end, session.client.best(spec).await) {
        if best.is_empty() && !spec.constraints.is_empty() {
            tracing::warn!("no trial has kept the constraints");
        }
        inspect::print_best(&session.client, &best, spec).await?;
    }
    exit_code(end)
}

pub async fn work(client: &Client, dir: &Path, name: &str, options: Work) -> Result<u8> {
    let worker = worker(client, dir, &options)?;
    let (name, launch) = match options.command.is_empty() {
        true if !Path::new(name).is_file() => {
            return Err(
                Kind::Input.because("give the program for each trial after `--`, or a W&B sweep file for the name")
            );
        }
        true => read_study_file(Path::new(name)).map(|file| (file.spec.name, file.launch))?,
        false => (name.to_owned(), None),
    };
    exit_code(match worker.find(&name).await? {
        Ok(study) => {
            let runner = runner(options, launch, &study.spec)?;
            changed_command(&study.summary, &runner, dir).inspect(|warning| tracing::warn!("{warning}"));
            watch(worker, study, runner).await?
        }
        Err(End::Finished) => {
            tracing::info!("the study is finished, and its coordinator has left; `krige status` says why");
            End::Finished
        }
        Err(end) => end,
    })
}

fn worker(client: &Client, dir: &Path, options: &Work) -> Result<Worker> {
    let limits = Limits { trials: options.max_trials, time: options.max_time, idle: options.max_idle };
    Ok(Worker {
        client: client.clone(),
        dir: Some(dir.to_owned()),
        slots: options.jobs.into(),
        limits,
        interrupt: Interrupt::on_signals()?,
    })
}

fn runner(options: Work, launch: Option<Launch>, spec: &Spec) -> Result<Runner> {
    let Work { command, metric, template, case, gpus_per_trial, grace, jobs, .. } = options;
    Runner::new(
        CommandOptions { command, launch, metrics: metric, templates: template, case, gpus_per_trial, grace },
        spec,
        jobs.into(),
    )
}

fn changed_command(study: &Summary, runner: &Runner, dir: &Path) -> Option<String> {
    other_command(study, runner.command_line()?, dir)
}

async fn watch(worker: Worker, study: Study, runner: Runner) -> Result<End> {
    let (end, last) = progress::show(&worker.client.clone(), study.clone(), worker.work(study, runner)).await;
    if matches!(end, Ok(End::Finished)) {
        let reason = last.filter(|it| it.state == StudyState::Finished).map(|it| format!(": {}", it.reason));
        tracing::info!("the study is finished{}", reason.unwrap_or_default());
    }
    end
}

fn exit_code(end: End) -> Result<u8> {
    match end {
        End::Finished => {}
        End::Limit => tracing::info!("this worker has reached its limit"),
        End::Paused { reason } => {
            let advice = "Mend the cause and start again: none of the budget is lost.";
            return Err(Kind::Other.because(format!("the study is paused: {reason}\n{advice}")));
        }
        End::Interrupted => {
            tracing::info!("interrupted; start again to go on");
            return Ok(INTERRUPTED);
        }
    }
    Ok(DONE)
}

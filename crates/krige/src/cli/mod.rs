//! The `krige` command. Results go to stdout, and everything else to stderr.

mod args;
mod backup;
mod console;
mod export;
mod inspect;
mod manage;
mod manual;
mod model;
mod pages;
mod progress;
mod serve;
mod sheets;
mod work;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser};
use krige_client::{Conflicts, Kind, Result};

use self::args::{Cli, Command, LogFormat};
use crate::port::raise_descriptor_limit;
use crate::{Access, ImportOptions, Listen, Session, Target, read_spec, read_study_file};

const DONE: u8 = 0;
const COULD_NOT: u8 = 1;
const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Runs a command line, whose first word is the program's name, and returns the exit code.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { BAD_INPUT } else { DONE };
        }
    };
    let log_format = cli.log_format;
    console::start_logging(log_format, matches!(cli.command, Command::Serve { .. }));
    raise_descriptor_limit();
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let result = runtime.block_on(open_and_execute(cli));
    runtime.shutdown_background();
    result.unwrap_or_else(|error| {
        match log_format {
            _ if console::is_stdout_closed() => {}
            LogFormat::Text => console::say(&format!("error: {error}")),
            LogFormat::Json => tracing::error!("{error}"),
        }
        match error.kind {
            Kind::Input | Kind::Missing => BAD_INPUT,
            Kind::Unavailable | Kind::Other => COULD_NOT,
        }
    })
}

async fn open_and_execute(Cli { command, dir, connect, .. }: Cli) -> Result<u8> {
    let dir = dir.unwrap_or_else(Target::default_dir);
    let access = match &command {
        Command::Serve { listen, .. } | Command::Run { listen, .. } => Access::Create(listen.clone()),
        Command::Create { .. } | Command::Restore { .. } => Access::Create(Listen::default()),
        Command::Work { .. } => Access::Connect,
        _ => Access::Open,
    };
    let is_server = matches!(command, Command::Serve { .. });
    if is_server && connect.is_some() {
        return Err(Kind::Input.because("`serve` is a coordinator, and connects to none; leave out --connect"));
    }
    let target = if is_server { Target::Directory(dir.clone()) } else { Target::choose(connect, dir.clone())? };
    let session = Session::new(target, access);
    let result = execute(command, &session, &dir).await;
    session.close().await;
    result
}

async fn execute(command: Command, session: &Session, dir: &Path) -> Result<u8> {
    let client = &session.client;
    match command {
        Command::Run { file, work, listen } => {
            return work::run(session, dir, read_study_file(&file)?, work, &listen).await;
        }
        Command::Work { name, work } => return work::work(client, dir, &name, work).await,
        Command::Serve { store: Some(url), listen } if !url.is_empty() => {
            return serve::database(&url, &listen, dir).await;
        }
        Command::Serve { .. } => return serve::directory(session, dir).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "krige", &mut script);
            console::print(String::from_utf8_lossy(&script))?
        }
        Command::Backup { name } => backup::backup(client, &name).await?,
        Command::Restore { file } => backup::restore(client, &file).await?,
        Command::Create { file } => {
            console::print(manage::create(client, &read_spec(&file)?, |_| None).await?.spec.name)?
        }
        Command::Update { file, was } => manage::update(client, &read_spec(&file)?, &was).await?,
        Command::Pause { name } => manage::pause(client, &name).await?,
        Command::Delete { name, no_backup } => manage::delete(client, dir, &name, !no_backup).await?,
        Command::Import { name, file, correct, repeat } => {
            let conflicts = Conflicts { correct, repeat };
            manage::import(client, &name, &file, ImportOptions { by_id: false, conflicts }).await?
        }
        Command::List { json } => inspect::list(client, json).await?,
        Command::Status(look) => inspect::status(session, &look).await?,
        Command::Best(look) => inspect::best(client, &look).await?,
        Command::Dashboard { name, read_only } => return pages::dashboard(session, name, read_only).await,
        Command::Report { name, output, logs } => pages::report(client, &name, output, logs).await?,
        Command::Importance(look) => model::importance(client, &look).await?,
        Command::Queue { name, params, best } => manual::queue(client, &name, &params, best).await?,
        Command::Retry { name, ids } => manual::retry(client, &name, &ids).await?,
        Command::Stop { name, ids } => manual::stop(client, &name, &ids).await?,
        Command::Predict(predict) => model::predict(client, predict).await?,
        Command::Logs { name, id, attempt } => inspect::logs(client, dir, &name, id, attempt).await?,
        Command::Ask { name, count, format } => return manual::ask(client, &name, count, format).await,
        Command::Tell(tell) => manual::tell(client, tell).await?,
        Command::Release { name, ids } => manual::release(client, &name, &ids).await?,
        Command::Export { name, format, best } => export::export(client, &name, format, best).await?,
        Command::Resume { name } => tracing::info!("`{name}` is {}", client.resume(&name, false).await?.summary.state),
    }
    Ok(DONE)
}

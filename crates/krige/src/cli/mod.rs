//! The `krige` command. Results go to stdout, and everything else to stderr.

mod args;
mod console;
mod export;
mod inspect;
mod manual;
mod progress;
mod serve;
mod work;

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use krige_client::{Kind, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::args::{Cli, Command, Network};
use crate::{Access, Listen, Session, Target, read_spec};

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
    console::start_logging(matches!(cli.command, Command::Serve(_)));
    raise_descriptor_limit();
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let result = runtime.block_on(open_and_execute(cli));
    runtime.shutdown_background();
    result.unwrap_or_else(|error| {
        if !console::is_stdout_closed() {
            console::say(&format!("error: {error}"));
        }
        match error.kind {
            Kind::Input | Kind::Missing => BAD_INPUT,
            Kind::Unavailable | Kind::Other => COULD_NOT,
        }
    })
}

/// Each worker takes a descriptor of its coordinator's, and each trial several of its worker's.
fn raise_descriptor_limit() {
    // Trials inherit the limit, and some programs close every possible descriptor as they start.
    const ENOUGH: u64 = 1 << 16;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(maximum.unwrap_or(ENOUGH).min(ENOUGH)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

async fn open_and_execute(Cli { command, dir, connect }: Cli) -> Result<u8> {
    let dir = dir.unwrap_or_else(Target::default_dir);
    let create = |Network { listen, advertise }: &Network| {
        Access::Create(Listen { address: listen.clone(), advertise: advertise.clone() })
    };
    let session = match &command {
        Command::Serve(network) => Session::new(Target::Directory(dir.clone()), create(network)),
        Command::Run { network, .. } => Session::new(Target::choose(connect, dir.clone())?, create(network)),
        Command::Create { .. } => {
            Session::new(Target::choose(connect, dir.clone())?, Access::Create(Listen::default()))
        }
        Command::Work { .. } => Session::new(Target::choose(connect, dir.clone())?, Access::Connect),
        _ => Session::new(Target::choose(connect, dir.clone())?, Access::Open),
    };
    let result = execute(command, &session, &dir).await;
    session.close().await;
    result
}

async fn execute(command: Command, session: &Session, dir: &Path) -> Result<u8> {
    let client = &session.client;
    match command {
        Command::Run { file, work, network } => {
            return work::run(session, dir, &read_spec(&file)?, work, &network).await;
        }
        Command::Work { name, work } => return work::work(client, dir, &name, work).await,
        Command::Serve(_) => return serve::serve(session, dir).await,
        Command::Create { file } => drop(work::create(client, &read_spec(&file)?).await?),
        Command::List { json } => inspect::list(client, json).await?,
        Command::Status(look) => inspect::status(client, &look).await?,
        Command::Best(look) => inspect::best(client, &look).await?,
        Command::Logs { name, id, attempt } => inspect::logs(client, dir, &name, id, attempt).await?,
        Command::Ask { name, count } => return manual::ask(client, &name, count).await,
        Command::Tell(tell) => manual::tell(client, tell).await?,
        Command::Release { name, ids } => manual::release(client, &name, &ids).await?,
        Command::Export { name, format } => export::export(client, &name, format).await?,
        Command::Resume { name } => tracing::info!("`{name}` is {}", client.resume(&name).await?.summary.state),
    }
    Ok(DONE)
}

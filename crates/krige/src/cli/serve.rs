//! `serve`

use std::path::Path;
use std::time::Duration;

use krige_client::{Connection, Interrupt, Kind, Result, host_name};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use super::{DONE, INTERRUPTED};
use crate::Session;
use crate::home::Home;

/// A command such as `status` owns the directory for a moment when nobody else does.
const PATIENCE: Duration = Duration::from_secs(3);

pub async fn serve(session: &Session, dir: &Path) -> Result<u8> {
    let (interrupt, began) = (Interrupt::on_signals()?, Instant::now());
    let connection = loop {
        match session.own().await? {
            Some(connection) => break connection,
            None if began.elapsed() < PATIENCE => sleep(Duration::from_millis(50)).await,
            None => {
                let home = Home(dir.to_owned());
                let Connection { host, address, .. } = home.owner()?;
                let problem = format!("a coordinator on {host} already serves {} at {address}", dir.display());
                let advice = if host == host_name() { "Stop it first".into() } else { home.if_gone() };
                return Err(Kind::Other.because(format!("{problem}. {advice}")));
            }
        }
    };
    announce(&connection, dir);
    Ok(if interrupt.wait().await == Signal::INT { INTERRUPTED } else { DONE })
}

pub fn announce(connection: &Connection, dir: &Path) {
    let security = if connection.ca.is_some() { "with TLS" } else { "to this machine only" };
    let file = Home(dir.to_owned()).connection_file();
    tracing::info!("serving at {}, {security}; workers connect by {}", connection.address, file.display());
}

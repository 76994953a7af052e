//! `dashboard` and `report`

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use krige_client::{Client, Interrupt, Result, host_name};
use krige_proto::GetDashboardResponse;

use super::console::{output_error, print};
use super::{DONE, serve};
use crate::Session;

pub async fn dashboard(session: &Session, name: Option<String>, read_only: bool) -> Result<u8> {
    let links = session.client.dashboard(&name.unwrap_or_default(), read_only).await?;
    let interrupt = Interrupt::on_signals()?;
    print(crate::nearest_link(&links))?;
    if let Some(advice) = tunnel_advice(&links) {
        tracing::info!("{advice}");
    }
    if !session.is_owner().await {
        return Ok(DONE);
    }
    tracing::info!("no coordinator was running, so this one serves the studies until Ctrl-C");
    Ok(serve::exit_code(&interrupt).await)
}

fn tunnel_advice(links: &GetDashboardResponse) -> Option<String> {
    let (port, host) = (links.loopback_port?, &links.host);
    let change =
        if *host == host_name() { String::new() } else { format!(", and begin the link with http://127.0.0.1:{port}") };
    Some(format!("through a tunnel: run `ssh -L {port}:127.0.0.1:{port} {host}` on your own machine{change}"))
}

/// The link's key is left out of what may become a log.
pub async fn announce(client: &Client, name: &str) {
    let Ok(links) = client.dashboard(name, false).await else { return };
    match crate::nearest_link(&links).split_once("#key=") {
        Some((address, _)) if !io::stderr().is_terminal() => {
            tracing::info!("dashboard: {address} (`krige dashboard` prints a link that logs you in)")
        }
        _ => tracing::info!("dashboard: {}", crate::nearest_link(&links)),
    }
}

pub async fn report(client: &Client, name: &str, output: Option<PathBuf>, logs: bool) -> Result<()> {
    let file = client.html_report(name, logs).await?;
    let path = output.unwrap_or_else(|| format!("{}-report.html", name.replace('/', "-")).into());
    if path.as_os_str() == "-" {
        return io::stdout().write_all(&file).map_err(output_error);
    }
    crate::write_report(&path, &file, logs)?;
    print(path.display())
}

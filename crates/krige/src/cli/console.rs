//! Writes to the terminal without tearing the progress bar, and without panicking on a closed pipe.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::MultiProgress;
use krige_client::{Error, Kind, Result};
use tracing_subscriber::EnvFilter;

use super::args::LogFormat;

pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed stderr must not stop a run. `suspend` would panic then, so the bar returns at its next update.
        let _ = BARS.clear().and_then(|()| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `KRIGE_LOG` takes a tracing filter, such as `debug`.
pub fn start_logging(format: LogFormat, as_server: bool) {
    // rustls warns of each client that names the server by its IP address, as gRPC's C core does.
    let filter = EnvFilter::try_from_env("KRIGE_LOG").unwrap_or_else(|_| "warn,krige=info,rustls=error".into());
    let logger =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_ansi(false).with_writer(|| AboveBars);
    let _ = match format {
        LogFormat::Json => logger.json().flatten_event(true).try_init(),
        LogFormat::Text if as_server => logger.try_init(),
        LogFormat::Text => logger.without_time().with_level(false).try_init(),
    };
}

pub fn say(text: &str) {
    let _ = AboveBars.write(format!("{text}\n").as_bytes());
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(output_error)
}

pub fn output_error(error: io::Error) -> Error {
    IS_STDOUT_CLOSED.store(error.kind() == io::ErrorKind::BrokenPipe, Ordering::Relaxed);
    Kind::Other.because(format!("cannot write the output: {error}"))
}

/// Whether the reader has had enough, as `head` has; that needs no message.
pub fn is_stdout_closed() -> bool {
    IS_STDOUT_CLOSED.load(Ordering::Relaxed)
}

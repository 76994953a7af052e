//! Word that the worker must leave, as on pre-emption.

use std::sync::Arc;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;

use crate::{Kind, Result};

#[derive(Clone, Default)]
pub struct Interrupt(Arc<SetOnce<Signal>>);

impl Interrupt {
    /// Set by the first SIGINT or SIGTERM, neither of which ends the process from now on.
    pub fn on_signals() -> Result<Self> {
        let interrupt = Self::default();
        for which in [Signal::INT, Signal::TERM] {
            let mut signals =
                signal(SignalKind::from_raw(which.as_raw())).map_err(|error| Kind::Other.because(error))?;
            let received = interrupt.0.clone();
            tokio::spawn(async move { signals.recv().await.map(|()| received.set(which)) });
        }
        Ok(interrupt)
    }

    pub fn is_set(&self) -> bool {
        self.0.initialized()
    }

    pub async fn wait(&self) -> Signal {
        *self.0.wait().await
    }
}

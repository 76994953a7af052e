//! The client side of krige: a client that outlasts its coordinator, the worker loop, and the command runner.

mod calls;
mod client;
mod connection;
mod curves;
mod error;
mod files;
mod provenance;
mod runner;
mod spool;
mod worker;

pub use calls::{Conflicts, Study};
pub use client::{Client, Locate};
pub use connection::{Connection, Link, Peers, Trust, cryptography};
pub use error::{Error, Kind, Result};
pub use files::{StudyFolder, TrialFolder, create_private_dir, read_text, write_atomically};
pub use provenance::{other_command, other_owner};
pub use runner::{CommandOptions, Runner};
pub use spool::Spool;
pub use worker::{End, Evaluator, Interrupt, Job, Limits, Worker, host_name, worker_name};

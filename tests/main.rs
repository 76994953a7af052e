//! Starts the real binary as coordinators and workers, and kills them.
//!
//! The ignored tests need root, PostgreSQL's programs, iproute2, openssl and curl. `.ci/run` runs them too.

mod access;
mod backup;
mod changes;
mod chaos;
mod cluster;
mod commands;
mod credit;
#[path = "support/crew.rs"]
mod crew;
mod curves;
mod damage;
mod failover;
mod import;
mod jobs;
#[path = "support/lab.rs"]
mod lab;
mod large;
mod model;
mod operations;
#[path = "support/postgres.rs"]
mod postgres;
mod protocol;
mod runner;
mod steering;
mod takeover;

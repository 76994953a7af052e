//! Starts the real binary as coordinators and workers, and kills them.

mod cluster;
mod commands;
mod lab;
mod protocol;
mod runner;

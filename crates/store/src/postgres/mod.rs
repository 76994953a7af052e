//! The store in PostgreSQL, which several coordinators may share.

mod database;
mod election;
mod store;

pub use database::Database;
pub use election::{Election, LEASE, Standing};
pub use store::Postgres;

//! Durable storage for studies.

mod sqlite;

use krige_core::{Changes, StudyRecord, Trial};

pub use sqlite::Sqlite;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

/// What the coordinator needs of a store. One thread calls it.
pub trait Store: Send {
    /// Every study, oldest first.
    fn studies(&mut self) -> Result<Vec<StudyRecord>, StoreError>;

    /// A study's trials, in order of id.
    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError>;

    /// Writes all of `changes` or none. After `Ok` they survive a power cut; after an error either may be the case.
    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError>;
}

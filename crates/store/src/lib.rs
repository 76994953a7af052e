//! Durable storage for studies.

pub mod backup;
mod postgres;
mod rows;
mod sqlite;

use krige_core::{Changes, Millis, Pause, Provenance, StudyRecord, Trial};

pub use postgres::{Database, Election, LEASE, Postgres, Standing};
pub use sqlite::Sqlite;

/// Migration N takes either database from format N − 1 to N. A released one never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

/// A stored study that cannot be served. It is left as it is, and affects no other.
#[derive(Clone, Debug, PartialEq)]
pub struct Unreadable {
    pub uid: String,
    pub name: String,
    pub seed: u64,
    pub created_at: Millis,
    pub pause: Option<Pause>,
    pub provenance: Provenance,
    pub cause: String,
}

/// A study as it was found in the store.
pub type Found = Result<StudyRecord, Unreadable>;

/// What the coordinator needs of a store. One thread calls it, outside any async runtime.
///
/// A store that has passed to another coordinator fails every call, so that its reader learns nothing stale.
pub trait Store: Send {
    /// Every study, oldest first.
    fn studies(&mut self) -> Result<Vec<Found>, StoreError>;

    /// A study's trials, in order of id. Some ids may be missing.
    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError>;

    /// Writes all of `changes` or none. After `Ok` they survive a power cut. After an error either may be the case,
    /// and the next read shows which.
    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError>;

    /// Removes a study with its trials, on the same terms as a commit.
    fn delete(&mut self, uid: &str) -> Result<(), StoreError>;
}

/// The migrations that follow format `version`, each with the format that it reaches.
fn migrations_after(version: u32) -> Fallible<impl Iterator<Item = (&'static str, u32)>> {
    let newer = || format!("its format is version {version}, which a newer krige wrote; upgrade krige to open it");
    Ok(MIGRATIONS.get(version as usize..).ok_or_else(newer)?.iter().copied().zip(version + 1..))
}

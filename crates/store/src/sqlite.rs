//! The store in one SQLite file.

use std::path::{Path, PathBuf};

use krige_core::{Changes, StudyRecord, Trial};
use rusqlite::{Connection, Row};

use crate::rows::{self, DELETE_STUDY, READ_STUDIES, READ_TRIALS, WRITE_STUDY, write_trials};
use crate::{Fallible, Found, Store, StoreError, migrations_after};

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    /// Opens or creates the file, and brings its format up to date.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { connection: at(path, connect(path))?, path: path.to_owned() })
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Connection) -> Fallible<T>) -> Result<T, StoreError> {
        at(&self.path, work(&mut self.connection))
    }
}

fn at<T>(path: &Path, result: Fallible<T>) -> Result<T, StoreError> {
    result.map_err(|error| StoreError(format!("{}: {error}", path.display())))
}

fn connect(path: &Path) -> Fallible<Connection> {
    let mut connection = Connection::open(path)?;
    // Exclusive locking keeps the write-ahead log's index off shared memory, which network file systems lack.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216;",
    )?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (migration, reached) in migrations_after(version)? {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(connection)
}

impl Store for Sqlite {
    fn studies(&mut self) -> Result<Vec<Found>, StoreError> {
        let read = |row: &Row| Ok(rows::study(row.try_into()?));
        self.attempt(|connection| connection.prepare(READ_STUDIES)?.query_and_then([], read)?.collect())
    }

    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError> {
        let read = |row: &Row| rows::trial(row.try_into()?, &study.spec);
        let all = (&study.uid, 0, i64::MAX);
        self.attempt(|connection| connection.prepare(READ_TRIALS)?.query_and_then(all, read)?.collect())
    }

    fn delete(&mut self, uid: &str) -> Result<(), StoreError> {
        self.attempt(|connection| Ok(connection.execute(DELETE_STUDY, [uid]).map(drop)?))
    }

    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let transaction = connection.transaction()?;
            for Changes { record, record_changed, trials } in changes {
                if *record_changed {
                    transaction.execute(WRITE_STUDY, rows::study_row(record)?)?;
                }
                let mut write =
                    transaction.prepare_cached(write_trials!("VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"))?;
                for trial in trials {
                    let row = rows::trial_row(trial, &record.spec)?;
                    write.execute((&record.uid, row.0, row.1, row.2, row.3, row.4, row.5, row.6, row.7))?;
                }
            }
            Ok(transaction.commit()?)
        })
    }
}

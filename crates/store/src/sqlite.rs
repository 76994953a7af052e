//! The store in one SQLite file.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use krige_core::{Changes, Spec, StudyRecord, Trial};
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::{from_str, to_string};

use crate::{Store, StoreError};

/// Migration N takes the format from version N − 1 to N. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

type Fallible<T> = Result<T, Box<dyn Error>>;

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    /// Opens or creates the file, and brings its format up to date.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let connection = connect(path).map_err(|error| failure(path, error))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Connection) -> Fallible<T>) -> Result<T, StoreError> {
        work(&mut self.connection).map_err(|error| failure(&self.path, error))
    }
}

fn failure(path: &Path, error: Box<dyn Error>) -> StoreError {
    StoreError(format!("{}: {error}", path.display()))
}

fn connect(path: &Path) -> Fallible<Connection> {
    let mut connection = Connection::open(path)?;
    // Exclusive locking keeps the write-ahead log's index off shared memory, which network file systems lack.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;",
    )?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let newer = || format!("its format is version {version}, which a newer krige wrote; upgrade krige to open it");
    for (migration, reached) in MIGRATIONS.get(version as usize..).ok_or_else(newer)?.iter().zip(version + 1..) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(connection)
}

impl Store for Sqlite {
    fn studies(&mut self) -> Result<Vec<StudyRecord>, StoreError> {
        self.attempt(|connection| {
            let query = "SELECT uid, spec, seed, created_at, pause, exhausted FROM studies ORDER BY created_at, name";
            connection.prepare(query)?.query_and_then([], read_study)?.collect()
        })
    }

    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError> {
        self.attempt(|connection| {
            let query = "SELECT id, state, origin, params, metrics, attempts, progress, added_by
                         FROM trials WHERE study = $1 ORDER BY id";
            connection.prepare(query)?.query_and_then([&study.uid], |row| read_trial(row, &study.spec))?.collect()
        })
    }

    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let transaction = connection.transaction()?;
            for Changes { record, record_changed, trials } in changes {
                if *record_changed {
                    write_study(&transaction, record)?;
                }
                trials.iter().try_for_each(|trial| write_trial(&transaction, record, trial))?;
            }
            Ok(transaction.commit()?)
        })
    }
}

fn word(variant: impl Serialize) -> Fallible<String> {
    Ok(serde_json::from_value(serde_json::to_value(variant)?)?)
}

fn variant<T: DeserializeOwned>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(word.into_deserializer())
}

fn read_study(row: &Row) -> Fallible<StudyRecord> {
    Ok(StudyRecord {
        uid: row.get(0)?,
        spec: Arc::new(Spec::from_json(&row.get(1)?, "")?),
        seed: row.get::<_, i64>(2)?.cast_unsigned(),
        created_at: row.get::<_, i64>(3)?.cast_unsigned(),
        pause: row.get_ref(4)?.as_str_or_null()?.map(variant).transpose()?,
        exhausted: row.get(5)?,
    })
}

fn write_study(connection: &Connection, record: &StudyRecord) -> Fallible<()> {
    let StudyRecord { uid, spec, seed, created_at, pause, exhausted } = record;
    let pause = pause.map(word).transpose()?;
    connection.execute(
        "INSERT INTO studies (uid, name, spec, seed, created_at, pause, exhausted) VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (uid) DO UPDATE SET spec = excluded.spec, pause = excluded.pause, exhausted = excluded.exhausted",
        params![uid, spec.name, spec.to_json(), seed.cast_signed(), created_at.cast_signed(), pause, exhausted],
    )?;
    Ok(())
}

fn read_trial(row: &Row, spec: &Spec) -> Fallible<Trial> {
    let text = |column: usize| -> Fallible<&str> { Ok(row.get_ref(column)?.as_str()?) };
    Ok(Trial {
        id: row.get(0)?,
        state: variant(text(1)?)?,
        origin: variant(text(2)?)?,
        params: spec.space.point(&from_str(text(3)?)?)?,
        metrics: from_str(text(4)?)?,
        attempts: from_str(text(5)?)?,
        progress: from_str(text(6)?)?,
        added_by: row.get(7)?,
    })
}

fn write_trial(connection: &Connection, study: &StudyRecord, trial: &Trial) -> Fallible<()> {
    let mut statement = connection.prepare_cached(
        "INSERT INTO trials (study, id, state, origin, params, metrics, attempts, progress, added_by)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
         ON CONFLICT (study, id) DO UPDATE SET state = excluded.state, metrics = excluded.metrics,
             attempts = excluded.attempts, progress = excluded.progress",
    )?;
    statement.execute(params![
        study.uid,
        trial.id,
        word(trial.state)?,
        word(trial.origin)?,
        to_string(&study.spec.space.named(&trial.params))?,
        to_string(&trial.metrics)?,
        to_string(&trial.attempts)?,
        to_string(&trial.progress)?,
        trial.added_by,
    ])?;
    Ok(())
}

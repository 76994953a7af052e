//! One leader's reads and writes, fenced by its epoch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use krige_core::{Changes, StudyRecord, Trial};
use sqlx::{PgConnection, query, query_as, raw_sql};
use tokio::runtime::{Builder, Runtime};

use super::database::{Database, Line};
use crate::rows::{self, DELETE_STUDY, READ_STUDIES, READ_TRIALS, WRITE_STUDY, write_trials};
use crate::{Fallible, Found, Store, StoreError};

/// How long a batch of rows may take before its connection counts as dead.
const PATIENCE: Duration = Duration::from_secs(15);
const ROWS_PER_BATCH: usize = 5000;

/// It never connects a second time. The server might then be a replica that lacks the last commits, and whatever was
/// read from the first would be ahead of it.
pub struct Postgres {
    line: Line,
    epoch: i64,
    is_cut_off: Arc<AtomicBool>,
    runtime: Runtime,
}

impl Postgres {
    /// `epoch` is the one that the election gave. `is_cut_off` is set once the connection has broken.
    pub fn new(database: &Database, epoch: i64, is_cut_off: Arc<AtomicBool>) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().expect("descriptors are left");
        Self { line: database.line(), epoch, is_cut_off, runtime }
    }

    fn attempt<T>(
        &mut self,
        batches: usize,
        work: impl AsyncFnOnce(&mut PgConnection, i64) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        if self.is_cut_off.load(Ordering::Relaxed) {
            return Err(self
                .line
                .explain(&std::io::Error::other("the connection broke, so every study is read again")));
        }
        let epoch = self.epoch;
        let work = async |connection: &mut PgConnection| match work(connection, epoch).await {
            Ok(answer) => Ok(Ok(answer)),
            // A connection that can still roll back is sound, as when the disk is full.
            Err(error) if raw_sql("ROLLBACK").execute(connection).await.is_ok() => Ok(Err(error)),
            Err(error) => Err(error),
        };
        let result = self.runtime.block_on(self.line.within(PATIENCE * batches as u32, work));
        let result = result.inspect_err(|_| self.is_cut_off.store(true, Ordering::Relaxed))?;
        result.map_err(|error| self.line.explain(&*error))
    }

    fn transact(
        &mut self,
        batches: usize,
        work: impl AsyncFnOnce(&mut PgConnection) -> Fallible<()>,
    ) -> Result<(), StoreError> {
        self.attempt(batches, async |connection, epoch| {
            raw_sql("BEGIN").execute(&mut *connection).await?;
            fence(connection, epoch).await?;
            work(connection).await?;
            Ok(raw_sql("COMMIT").execute(connection).await.map(drop)?)
        })
    }
}

/// Fails if another leader has come. It also waits for any commit whose outcome this leader never heard.
async fn fence(connection: &mut PgConnection, epoch: i64) -> Fallible<()> {
    match query("UPDATE leader SET epoch = epoch WHERE epoch = $1").bind(epoch).execute(connection).await? {
        done if done.rows_affected() == 0 => Err("another coordinator has taken over".into()),
        _ => Ok(()),
    }
}

impl Store for Postgres {
    fn studies(&mut self) -> Result<Vec<Found>, StoreError> {
        self.attempt(1, async |connection, epoch| {
            fence(connection, epoch).await?;
            Ok(query_as(READ_STUDIES).fetch_all(connection).await?.into_iter().map(rows::study).collect())
        })
    }

    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError> {
        let mut trials: Vec<Trial> = Vec::new();
        loop {
            let after = trials.last().map_or(0, |last| i64::from(last.id));
            let page = self.attempt(1, async |connection, epoch| {
                fence(connection, epoch).await?;
                let read = query_as(READ_TRIALS).bind(&study.uid).bind(after).bind(ROWS_PER_BATCH as i64);
                let page = read.fetch_all(connection).await?;
                page.into_iter().map(|row| rows::trial(row, &study.spec)).collect::<Fallible<Vec<_>>>()
            })?;
            let is_last = page.len() < ROWS_PER_BATCH;
            trials.extend(page);
            if is_last {
                return Ok(trials);
            }
        }
    }

    fn delete(&mut self, uid: &str) -> Result<(), StoreError> {
        self.transact(10, async |connection| Ok(query(DELETE_STUDY).bind(uid).execute(connection).await.map(drop)?))
    }

    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError> {
        let trials: usize = changes.iter().map(|change| change.trials.len()).sum();
        self.transact(1 + trials / ROWS_PER_BATCH, async |connection| {
            for Changes { record, record_changed, trials } in changes {
                if *record_changed {
                    let row = rows::study_row(record)?;
                    let write = query(WRITE_STUDY).bind(row.0).bind(row.1).bind(row.2).bind(row.3).bind(row.4);
                    write.bind(row.5).bind(row.6).bind(row.7).execute(&mut *connection).await?;
                }
                for batch in trials.chunks(ROWS_PER_BATCH) {
                    write_batch(connection, record, batch).await?;
                }
            }
            Ok(())
        })
    }
}

/// One statement with an array for each column, so that a batch costs one round trip.
async fn write_batch(connection: &mut PgConnection, study: &StudyRecord, trials: &[Arc<Trial>]) -> Fallible<()> {
    let columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        trials.iter().map(|trial| rows::trial_row(trial, &study.spec)).collect::<Fallible<_>>()?;
    let write = query(write_trials!("SELECT $1, * FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)")).bind(&study.uid);
    let write = write.bind(columns.0).bind(columns.1).bind(columns.2).bind(columns.3).bind(columns.4);
    write.bind(columns.5).bind(columns.6).bind(columns.7).execute(connection).await?;
    Ok(())
}

//! The one thread that touches the store. Commits that wait together share a transaction, and so a flush.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use krige_core::{Changes, StudyRecord, Trial};
use krige_store::{Found, Store, StoreError};
use tokio::sync::{mpsc, oneshot};

use crate::UNPOISONED;
use crate::metrics::Metrics;

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;
pub type Stored = (StudyRecord, Vec<Arc<Trial>>);

enum Job {
    Commit(Changes, Reply<()>),
    Studies(Reply<Vec<Found>>),
    Trials(StudyRecord, Reply<Vec<Trial>>),
    Delete(Arc<str>, Reply<()>),
    Close(Reply<()>),
}

type LastFailure = Arc<Mutex<Option<StoreError>>>;

pub struct Writer {
    jobs: Option<mpsc::UnboundedSender<Job>>,
    last_failure: LastFailure,
}

impl Writer {
    /// With no store, every commit succeeds at once.
    pub fn start(store: Option<Box<dyn Store>>, metrics: Arc<Metrics>) -> Self {
        let last_failure = LastFailure::default();
        let jobs = store.map(|store| {
            let ((sender, jobs), last_failure) = (mpsc::unbounded_channel(), last_failure.clone());
            std::thread::spawn(move || work(store, jobs, &metrics, &last_failure));
            sender
        });
        Self { jobs, last_failure }
    }

    /// Why the latest commit failed, if it did.
    pub fn failure(&self) -> Option<String> {
        self.last_failure
            .lock()
            .expect(UNPOISONED)
            .as_ref()
            .map(|error| format!("the store cannot be written: {error}"))
    }

    async fn request<T: Default>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, StoreError> {
        let Some(jobs) = &self.jobs else { return Ok(T::default()) };
        let (reply, answer) = oneshot::channel();
        let _ = jobs.send(job(reply));
        answer.await.unwrap_or_else(|_| Err(StoreError("the store is closed".into())))
    }

    pub async fn commit(&self, changes: Changes) -> Result<(), StoreError> {
        self.request(|reply| Job::Commit(changes, reply)).await
    }

    pub async fn studies(&self) -> Result<Vec<Found>, StoreError> {
        self.request(Job::Studies).await
    }

    pub async fn with_trials(&self, record: StudyRecord) -> Result<Stored, StoreError> {
        let trials = self.request(|reply| Job::Trials(record.clone(), reply)).await?;
        Ok((record, trials.into_iter().map(Arc::new).collect()))
    }

    pub async fn load(&self, name: &str) -> Result<Option<Stored>, StoreError> {
        let Some(record) = self.studies().await?.into_iter().flatten().find(|record| record.spec.name == name) else {
            return Ok(None);
        };
        self.with_trials(record).await.map(Some)
    }

    pub async fn delete(&self, uid: Arc<str>) -> Result<(), StoreError> {
        self.request(|reply| Job::Delete(uid, reply)).await
    }

    pub async fn close(&self) {
        let _ = self.request(Job::Close).await;
    }
}

fn work(
    mut store: Box<dyn Store>,
    mut jobs: mpsc::UnboundedReceiver<Job>,
    metrics: &Metrics,
    last_failure: &LastFailure,
) {
    let mut waiting = Vec::new();
    while jobs.blocking_recv_many(&mut waiting, usize::MAX) > 0 {
        let (mut changes, mut replies, mut closing) = (Vec::new(), Vec::new(), None);
        for job in waiting.drain(..) {
            match job {
                Job::Commit(change, reply) => {
                    changes.push(change);
                    replies.push(reply);
                }
                Job::Studies(reply) => drop(reply.send(store.studies())),
                Job::Trials(record, reply) => drop(reply.send(store.trials(&record))),
                Job::Delete(uid, reply) => drop(reply.send(store.delete(&uid))),
                Job::Close(reply) => closing = Some(reply),
            }
        }
        if !changes.is_empty() {
            let began = Instant::now();
            let result = store.commit(&changes);
            metrics.commits.observe(began.elapsed().as_secs_f64());
            metrics.failed_commits.inc_by(result.is_err().into());
            *last_failure.lock().expect(UNPOISONED) = result.clone().err();
            replies.into_iter().for_each(|reply| drop(reply.send(result.clone())));
        }
        if let Some(reply) = closing {
            drop(store);
            return drop(reply.send(Ok(())));
        }
    }
}

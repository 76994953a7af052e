//! The one thread that touches the store. Commits that wait together share a transaction, and so a flush.

use krige_core::{Changes, StudyRecord, Trial};
use krige_store::{Store, StoreError};
use tokio::sync::{mpsc, oneshot};

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;
pub type Stored = (StudyRecord, Vec<Trial>);

enum Job {
    Commit(Changes, Reply<()>),
    /// One study by name, or all.
    Load(Option<String>, Reply<Vec<Stored>>),
    Close(Reply<()>),
}

#[derive(Clone)]
pub struct Writer(Option<mpsc::UnboundedSender<Job>>);

impl Writer {
    /// With no store, every commit succeeds at once.
    pub fn start(store: Option<Box<dyn Store>>) -> Self {
        Self(store.map(|store| {
            let (sender, jobs) = mpsc::unbounded_channel();
            std::thread::spawn(move || work(store, jobs));
            sender
        }))
    }

    async fn request<T: Default>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, StoreError> {
        let Some(jobs) = &self.0 else { return Ok(T::default()) };
        let (reply, answer) = oneshot::channel();
        let _ = jobs.send(job(reply));
        answer.await.unwrap_or_else(|_| Err(StoreError("the store is closed".into())))
    }

    pub async fn commit(&self, changes: Changes) -> Result<(), StoreError> {
        self.request(|reply| Job::Commit(changes, reply)).await
    }

    pub async fn load(&self, name: Option<&str>) -> Result<Vec<Stored>, StoreError> {
        self.request(|reply| Job::Load(name.map(str::to_owned), reply)).await
    }

    pub async fn close(&self) {
        let _ = self.request(Job::Close).await;
    }
}

fn work(mut store: Box<dyn Store>, mut jobs: mpsc::UnboundedReceiver<Job>) {
    let mut waiting = Vec::new();
    while jobs.blocking_recv_many(&mut waiting, usize::MAX) > 0 {
        let (mut changes, mut replies, mut closing) = (Vec::new(), Vec::new(), None);
        for job in waiting.drain(..) {
            match job {
                Job::Commit(change, reply) => {
                    changes.push(change);
                    replies.push(reply);
                }
                Job::Load(name, reply) => drop(reply.send(load(store.as_mut(), name))),
                Job::Close(reply) => closing = Some(reply),
            }
        }
        if !changes.is_empty() {
            let result = store.commit(&changes);
            replies.into_iter().for_each(|reply| drop(reply.send(result.clone())));
        }
        if let Some(reply) = closing {
            drop(store);
            return drop(reply.send(Ok(())));
        }
    }
}

fn load(store: &mut dyn Store, name: Option<String>) -> Result<Vec<Stored>, StoreError> {
    let wanted =
        store.studies()?.into_iter().filter(|record| name.as_ref().is_none_or(|name| *name == record.spec.name));
    wanted.map(|record| store.trials(&record).map(|trials| (record, trials))).collect()
}

//! Finds a study's task by name, and creates studies.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, RwLock};

use krige_core::{Changes, Spec, StudyRecord, Summary, did_you_mean};
use krige_store::{Store, StoreError};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::task::{Handle, entropy, wall_clock};
use crate::writer::{Stored, Writer};

const UNPOISONED: &str = "nothing panics under this lock";
type Tasks = Vec<JoinHandle<Option<Summary>>>;

pub struct Registry {
    studies: RwLock<BTreeMap<String, Handle>>,
    /// Held while a study is created, so that two callers cannot both create it.
    tasks: Mutex<Tasks>,
    writer: Writer,
    stopping: CancellationToken,
}

impl Registry {
    pub async fn load(store: Option<Box<dyn Store>>) -> Result<Self, StoreError> {
        let writer = Writer::start(store);
        let registry =
            Self { studies: RwLock::default(), tasks: Mutex::default(), writer, stopping: CancellationToken::new() };
        for stored in registry.writer.load(None).await? {
            registry.spawn(stored, &mut *registry.tasks.lock().await);
        }
        Ok(registry)
    }

    fn spawn(&self, stored: Stored, tasks: &mut Tasks) {
        let name = stored.0.spec.name.clone();
        let (handle, task) = Handle::spawn(stored, self.writer.clone(), self.stopping.clone());
        self.studies.write().expect(UNPOISONED).insert(name, handle);
        tasks.push(task);
    }

    pub fn find(&self, name: &str) -> Result<Handle, Status> {
        let studies = self.studies.read().expect(UNPOISONED);
        let hint = || did_you_mean(name, studies.keys().map(String::as_str));
        studies
            .get(name)
            .cloned()
            .ok_or_else(|| Status::not_found(format!("there is no study `{name:.128}`; {}", hint())))
    }

    /// Up to `count` studies whose names follow `name`.
    pub fn after(&self, name: &str, count: usize) -> Vec<Handle> {
        let studies = self.studies.read().expect(UNPOISONED);
        studies
            .range::<str, _>((Bound::Excluded(name), Bound::Unbounded))
            .take(count)
            .map(|(_, handle)| handle.clone())
            .collect()
    }

    /// Makes sure that a study of the spec's name exists, and returns whether it is new.
    pub async fn ensure(&self, spec: Arc<Spec>) -> Result<bool, StoreError> {
        let mut tasks = self.tasks.lock().await;
        if self.find(&spec.name).is_ok() {
            return Ok(false);
        }
        // An earlier try may have reached the store though its caller never heard so.
        if let Some(stored) = self.writer.load(Some(&spec.name)).await?.pop() {
            self.spawn(stored, &mut tasks);
            return Ok(false);
        }
        let random = || u64::from_le_bytes(entropy());
        let (uid, seed) = (format!("{:016x}", random()), spec.seed.unwrap_or_else(random));
        let record = StudyRecord { uid, spec, seed, created_at: wall_clock(), pause: None, exhausted: false };
        self.writer.commit(Changes { record: record.clone(), record_changed: true, trials: Vec::new() }).await?;
        self.spawn((record, Vec::new()), &mut tasks);
        Ok(true)
    }

    pub async fn stop(&self) -> Vec<Summary> {
        self.stopping.cancel();
        let mut summaries = Vec::new();
        for task in self.tasks.lock().await.drain(..) {
            summaries.extend(task.await.ok().flatten());
        }
        self.writer.close().await;
        summaries
    }
}

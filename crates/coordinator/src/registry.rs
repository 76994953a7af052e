//! Finds a study's task by name, and creates studies.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::{Arc, RwLock};

use krige_core::{Changes, Provenance, Spec, StudyRecord, Trial, TrialState, did_you_mean};
use krige_proto::{Counts, StudyState, Summary, entropy, headers::MAY_COME};
use krige_store::{Store, StoreError, Unreadable};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::clock::wall_clock;
use crate::digest::{Digest, Farewell};
use crate::metrics::Metrics;
use crate::task::{Handle, Left, Shared, Start};
use crate::writer::{Stored, Writer};
use crate::{Tenure, UNPOISONED};

type Tasks = JoinSet<Left>;

pub struct Registry {
    pub shared: Arc<Shared>,
    studies: RwLock<BTreeMap<String, Handle>>,
    unreadable: RwLock<BTreeMap<String, Unreadable>>,
    /// Their workers must leave, whereas those of a study that is not here yet wait.
    deleted: RwLock<HashSet<String>>,
    /// Held while a study is created or deleted, so that two callers cannot both do it.
    tasks: Mutex<Tasks>,
}

fn unavailable(error: StoreError) -> Status {
    Status::unavailable(error.to_string())
}

fn why_unserved(Unreadable { name, cause, .. }: &Unreadable) -> String {
    let advice = "`krige update` with a valid study file mends its settings, and `krige delete --no-backup` removes it";
    format!(
        "study `{name:.128}` cannot be read from the store: {cause:.1000}. Its trials are left as they are; {advice}"
    )
}

/// In a task, since a caller that hung up after a commit would leave the store and the registry apart.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Result<T, Status> {
    tokio::spawn(work).await.unwrap_or_else(|error| Err(Status::unavailable(error.to_string())))
}

impl Registry {
    pub async fn load(
        store: Option<Box<dyn Store>>,
        tenure: Tenure,
        metrics: Arc<Metrics>,
        digests: &[u8],
    ) -> Result<Self, StoreError> {
        let writer = Writer::start(store, metrics.clone());
        let (stopping, abandoned) = (CancellationToken::new(), CancellationToken::new());
        let shared = Arc::new(Shared { writer, tenure, metrics, stopping, abandoned });
        let registry = Self {
            shared,
            studies: RwLock::default(),
            unreadable: RwLock::default(),
            deleted: RwLock::default(),
            tasks: Mutex::default(),
        };
        let mut digests = Digest::read(digests);
        for found in registry.shared.writer.studies().await? {
            let start = match found {
                Ok(record) => match digests.iter().position(|digest| digest.summary.uid == record.uid) {
                    Some(index) => Ok(Start::Asleep(record, digests.swap_remove(index).into())),
                    None => registry.read_trials(record).await?.map(Start::Awake),
                },
                Err(study) => Err(study),
            };
            match start {
                Ok(start) => registry.spawn(start, &mut *registry.tasks.lock().await),
                Err(study) => {
                    tracing::debug!("{}", why_unserved(&study));
                    registry.unreadable.write().expect(UNPOISONED).insert(study.name.clone(), study);
                }
            }
        }
        Ok(registry)
    }

    async fn read_trials(&self, record: StudyRecord) -> Result<Result<Stored, Unreadable>, StoreError> {
        let writer = &self.shared.writer;
        let cause = match writer.with_trials(record.clone()).await {
            Ok(stored) => return Ok(Ok(stored)),
            Err(error) => error.0,
        };
        // If the store still answers, the fault is this study's.
        writer.studies().await?;
        let StudyRecord { uid, spec, seed, created_at, pause, provenance, .. } = record;
        Ok(Err(Unreadable { uid, name: spec.name.clone(), seed, created_at, pause, provenance, cause }))
    }

    fn unreadable(&self, name: &str) -> Option<Unreadable> {
        self.unreadable.read().expect(UNPOISONED).get(name).cloned()
    }

    /// Those whose names follow `name`, as studies that are paused for that reason.
    pub fn unreadable_after(&self, name: &str) -> Vec<Summary> {
        let summary = |study: &Unreadable| Summary {
            name: study.name.clone(),
            uid: study.uid.clone(),
            state: StudyState::Paused.into(),
            reason: why_unserved(study),
            counts: Some(Counts::default()),
            ..Summary::default()
        };
        let unreadable = self.unreadable.read().expect(UNPOISONED);
        unreadable.values().filter(|study| *study.name > *name).map(summary).collect()
    }

    /// If the study of the spec's name cannot be read, gives it this spec in place of the stored one, and serves it.
    pub async fn mend(self: Arc<Self>, spec: Arc<Spec>, has_was: bool) -> Result<(), Status> {
        to_the_end(async move {
            let mut tasks = self.tasks.lock().await;
            let Some(Unreadable { uid, name, seed, created_at, pause, provenance, .. }) = self.unreadable(&spec.name)
            else {
                return Ok(());
            };
            let record = StudyRecord {
                pause,
                provenance,
                ..StudyRecord::new(uid, spec.with_rule_of(None).into(), seed, created_at)
            };
            let stored = self.read_trials(record.clone()).await.map_err(unavailable)?;
            let stored = stored.map_err(|study| Status::failed_precondition(why_unserved(&study)))?;
            let lacks_objective = |trial: &&Arc<Trial>| {
                trial.state == TrialState::Completed && record.spec.losses(&trial.metrics).is_none()
            };
            if let Some(trial) = stored.1.iter().find(lacks_objective) {
                return Err(Status::invalid_argument(format!("trial {} did not report these objectives", trial.id)));
            }
            // Without the old spec, an update cannot carry trials over to another space.
            let is_misfit =
                |trial: &&Arc<Trial>| trial.params.is_outside() && (has_was || trial.state == TrialState::Queued);
            if let Some(trial) = stored.1.iter().find(is_misfit) {
                let fix = "first update the study with the parameters that it had, and then change them";
                return Err(Status::invalid_argument(format!("trial {} lies outside this space; {fix}", trial.id)));
            }
            let changes = Changes { record, record_changed: true, trials: Vec::new() };
            self.shared.writer.commit(changes).await.map_err(unavailable)?;
            self.spawn(Start::Awake(stored), &mut tasks);
            self.unreadable.write().expect(UNPOISONED).remove(&name);
            Ok(())
        })
        .await
    }

    fn spawn(&self, start: Start, tasks: &mut Tasks) {
        let name = start.record().spec.name.clone();
        let (handle, task) = Handle::new(start, self.shared.clone());
        self.studies.write().expect(UNPOISONED).insert(name, handle);
        tasks.spawn(task);
    }

    pub fn find(&self, name: &str) -> Result<Handle, Status> {
        let name = &name[..name.floor_char_boundary(2 * Spec::LONGEST_NAME)];
        let studies = self.studies.read().expect(UNPOISONED);
        let hint = || did_you_mean(name, studies.keys().map(String::as_str));
        let missing = || {
            if let Some(study) = self.unreadable(name) {
                return Status::failed_precondition(why_unserved(&study));
            }
            if self.deleted.read().expect(UNPOISONED).contains(name) {
                return Status::not_found(format!("there is no study `{name}`; it was deleted"));
            }
            let mut status = Status::not_found(format!("there is no study `{name:.128}`; {:.500}", hint()));
            status.metadata_mut().insert(MAY_COME, 1.into());
            status
        };
        studies.get(name).cloned().ok_or_else(missing)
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
    pub async fn ensure(self: Arc<Self>, spec: Arc<Spec>, owner: Option<String>) -> Result<bool, Status> {
        let random = || u64::from_le_bytes(entropy());
        let (uid, seed) = (format!("{:016x}", random()), spec.seed.unwrap_or_else(random));
        let provenance = Provenance { owner, command_digest: None };
        let record =
            StudyRecord { provenance, ..StudyRecord::new(uid, spec.with_rule_of(None).into(), seed, wall_clock()) };
        self.insert((record, Vec::new())).await
    }

    /// Stores and serves a whole study, unless one has its name. Returns whether it did.
    pub async fn insert(self: Arc<Self>, (record, trials): Stored) -> Result<bool, Status> {
        to_the_end(async move {
            let (mut tasks, writer) = (self.tasks.lock().await, &self.shared.writer);
            if self.find(&record.spec.name).is_ok() || self.unreadable(&record.spec.name).is_some() {
                return Ok(false);
            }
            // An earlier try may have reached the store though its caller never heard so.
            if let Some(stored) = writer.load(&record.spec.name).await.map_err(unavailable)? {
                self.spawn(Start::Awake(stored), &mut tasks);
                return Ok(false);
            }
            if let Some((name, _)) = self.studies.read().expect(UNPOISONED).iter().find(|(_, it)| *it.uid == record.uid)
            {
                return Err(Status::already_exists(format!("this is the study that the store has as `{name}`")));
            }
            let changes = Changes { record: record.clone(), record_changed: true, trials: trials.clone() };
            writer.commit(changes).await.map_err(unavailable)?;
            tracing::debug!(study = record.spec.name, trials = trials.len(), "a study is added");
            self.spawn(Start::Awake((record, trials)), &mut tasks);
            Ok(true)
        })
        .await
    }

    pub async fn delete(self: Arc<Self>, name: String) -> Result<(), Status> {
        to_the_end(async move {
            let mut tasks = self.tasks.lock().await;
            let writer = &self.shared.writer;
            if let Some(study) = self.unreadable(&name) {
                writer.delete(study.uid.into()).await.map_err(unavailable)?;
                self.unreadable.write().expect(UNPOISONED).remove(&name);
                return Ok(());
            }
            let handle = self.find(&name)?;
            // Until the store has settled it, the ended task's callers hear `UNAVAILABLE`.
            handle.end().await;
            while tasks.try_join_next().is_some() {}
            if let Err(error) = writer.delete(handle.uid).await
                && let Some(stored) =
                    self.shared.reload(&name, || {}).await.ok_or_else(|| unavailable(error.clone()))?
            {
                self.spawn(Start::Awake(stored), &mut tasks);
                return Err(unavailable(error));
            }
            self.shared.metrics.forget(&name);
            self.deleted.write().expect(UNPOISONED).insert(name.clone());
            self.studies.write().expect(UNPOISONED).remove(&name);
            Ok(())
        })
        .await
    }

    pub fn abandon(&self) {
        self.shared.abandoned.cancel();
        self.shared.metrics.forget_studies();
    }

    pub async fn stop(&self) -> Farewell {
        self.shared.stopping.cancel();
        let (mut tasks, mut farewell) = (self.tasks.lock().await, Farewell::default());
        while let Some(ended) = tasks.join_next().await {
            if let Ok(Some((summary, digest))) = ended {
                farewell.note(summary, digest);
            }
        }
        self.shared.writer.close().await;
        farewell
    }
}

//! The coordinator: one task for each study joins its state machine, its search and the store, behind gRPC.

mod access;
mod asks;
mod backup;
mod clock;
mod digest;
mod endpoints;
mod import;
mod insight;
mod leadership;
mod listing;
mod live;
mod metrics;
mod pages;
mod registry;
mod search;
mod server;
mod service;
mod task;
mod tenure;
mod threads;
mod verdicts;
mod writer;

use std::sync::{Arc, OnceLock, RwLock};

use axum::http::HeaderValue;
use krige_proto::coordinator_service_server::CoordinatorServiceServer;
use krige_store::{Store, StoreError};
use krige_study::Refusal;
use tonic::Status;
use tonic::service::Routes;

pub use crate::access::Tokens;
pub use crate::digest::Farewell;
pub use crate::pages::Site;
pub use crate::server::serve;
pub use crate::tenure::Tenure;
pub use crate::threads::search_threads;
use crate::{access::Keys, live::Live, metrics::Metrics, registry::Registry, service::Service, task::Handle};

const UNPOISONED: &str = "nothing panics under this lock";

/// It answers `UNAVAILABLE` except while it leads, which is to say while a store is its own.
pub struct Coordinator {
    /// The studies, or why they are not served.
    registry: RwLock<Result<Arc<Registry>, String>>,
    /// The addresses of all that share the store, if any do.
    peers: RwLock<Option<HeaderValue>>,
    metrics: Arc<Metrics>,
    keys: Keys,
    site: OnceLock<Site>,
}

impl Coordinator {
    pub fn new() -> Arc<Self> {
        let registry = RwLock::new(Err("the coordinator is starting".into()));
        Arc::new(Self {
            registry,
            peers: RwLock::default(),
            metrics: Arc::default(),
            keys: Keys::new(),
            site: OnceLock::new(),
        })
    }

    /// Loads every study of `store`, and serves them while `tenure` holds. With no store, they live in memory alone.
    /// `digests` are the last [`Farewell`]'s if the store has not changed since, and otherwise empty.
    pub async fn lead(&self, store: Option<Box<dyn Store>>, tenure: Tenure, digests: &[u8]) -> Result<(), StoreError> {
        self.stand_by("the coordinator is reading its store".into());
        let registry = Registry::load(store, tenure, self.metrics.clone(), digests).await?;
        *self.registry.write().expect(UNPOISONED) = Ok(Arc::new(registry));
        Ok(())
    }

    /// Drops the studies at once, with the calls under way. Callers hear `reason`.
    pub fn stand_by(&self, reason: String) {
        if let Some(registry) = self.withdraw(reason) {
            registry.abandon();
        }
    }

    /// Finishes the commits under way and closes the store.
    pub async fn stop(&self) -> Farewell {
        match self.withdraw("the coordinator is stopping".into()) {
            Some(registry) => registry.stop().await,
            None => Farewell::default(),
        }
    }

    /// The gRPC service for a client in this process, which needs no token.
    pub fn routes(self: &Arc<Self>) -> Routes {
        Routes::new(CoordinatorServiceServer::new(Service(self.clone())))
    }

    fn withdraw(&self, reason: String) -> Option<Arc<Registry>> {
        std::mem::replace(&mut *self.registry.write().expect(UNPOISONED), Err(reason)).ok()
    }

    fn registry(&self) -> Result<Arc<Registry>, Status> {
        let registry = self.registry.read().expect(UNPOISONED).clone().map_err(Status::unavailable)?;
        registry.shared.tenure.check()?;
        Ok(registry)
    }

    fn find(&self, study: &str) -> Result<Handle, Status> {
        self.registry()?.find(study)
    }

    /// Runs a command that the study may refuse.
    async fn command<T: Send + 'static>(
        &self,
        study: &str,
        command: impl FnOnce(&mut Live) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Status> {
        self.find(study)?.apply(command).await?.map_err(|refusal| {
            // The message travels in a header, which clients limit to a few kilobytes.
            let message = format!("{:.1500}", refusal.to_string());
            match refusal {
                Refusal::Invalid(_) => Status::invalid_argument(message),
                Refusal::NotFound(_) => Status::not_found(message),
                Refusal::Conflict(_) => Status::already_exists(message),
            }
        })
    }
}

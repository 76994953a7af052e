//! Calls that find the coordinator again, and repeat themselves, when it goes away.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tonic::{Response, Status};

use crate::connection::Stub;
use crate::curves::Curves;
use crate::{Kind, Link, Result};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);
const SILENT_RETRIES_FOR: Duration = Duration::from_secs(3);

/// Says where the coordinator is now. It is asked again after every failure, since the coordinator may have moved.
#[tonic::async_trait]
pub trait Locate: Send + Sync {
    async fn locate(&self) -> Result<Link>;

    /// Whether the last coordinator left word that this study is over.
    fn was_finished(&self, study: &str) -> bool;
}

#[derive(Clone)]
pub struct Client {
    pub(crate) locator: Arc<dyn Locate>,
    pub(crate) curves: Arc<Curves>,
    link: Arc<Mutex<Option<Arc<Link>>>>,
    patience: Duration,
    awaits_study: bool,
}

impl Client {
    pub fn new(locator: Arc<dyn Locate>) -> Self {
        Self {
            locator,
            curves: Arc::default(),
            link: Arc::default(),
            patience: Duration::from_secs(10),
            awaits_study: false,
        }
    }

    /// The same connection, giving up on an absent coordinator only after `patience`.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// The same connection for a worker, which outwaits an absent coordinator, and a study that is being moved to it.
    pub(crate) fn tireless(&self) -> Self {
        Self { patience: Duration::MAX, awaits_study: true, ..self.clone() }
    }

    async fn try_once<T>(&self, call: impl AsyncFnOnce(Stub) -> std::result::Result<Response<T>, Status>) -> Result<T> {
        let link = match &mut *self.link.lock().await {
            Some(link) => link.clone(),
            none => none.insert(Arc::new(self.locator.locate().await?)).clone(),
        };
        let result: Result<T> = call(link.0.clone()).await.map(Response::into_inner).map_err(Into::into);
        if result.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
            self.link.lock().await.take_if(|current| Arc::ptr_eq(current, &link));
        }
        result
    }

    pub(crate) async fn call<R: Clone, T, F>(&self, request: &R, method: impl Fn(Stub, R) -> F) -> Result<T>
    where
        F: Future<Output = std::result::Result<Response<T>, Status>>,
    {
        let (mut failing_since, mut delay, mut has_warned) = (None, FIRST_RETRY, false);
        loop {
            let error = match self.try_once(|stub| method(stub, request.clone())).await {
                Err(error) if error.kind == Kind::Unavailable || (error.may_come && self.awaits_study) => error,
                result => return result,
            };
            let waited = failing_since.get_or_insert_with(Instant::now).elapsed();
            if waited >= self.patience {
                return Err(error);
            }
            if waited > SILENT_RETRIES_FOR && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("{error}; still trying");
            }
            // Jitter keeps a cluster of workers from coming back all at once.
            sleep(delay.mul_f64(rand::random_range(0.5..1.0))).await;
            delay = (2 * delay).min(SLOWEST_RETRY);
        }
    }

    /// Returns once a coordinator has left with word that the study is over.
    pub(crate) async fn left_finished(&self, study: &str) {
        loop {
            sleep(Duration::from_secs(1)).await;
            if self.locator.was_finished(study) && !self.link.try_lock().is_ok_and(|link| link.is_some()) {
                return;
            }
        }
    }
}

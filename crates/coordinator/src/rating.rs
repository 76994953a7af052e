//! Has the model choose a noisy study's best trials, beside the study's task.

use std::sync::Arc;

use krige_search::{Recommendation, recommend};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tonic::Status;

use crate::live::Live;
use crate::search::{compute, news};
use crate::task::Handle;

/// The latest choice. Callers queue for it, and those who waited together share one.
#[derive(Default)]
pub struct Rating(Mutex<Option<Rated>>);

struct Rated {
    begun: Instant,
    revision: u64,
    best: Arc<[Recommendation]>,
}

impl Handle {
    /// Empty unless the study has `repeats`.
    pub async fn rated(&self) -> Result<Arc<[Recommendation]>, Status> {
        let (arrived, mut latest) = (Instant::now(), self.rating.0.lock().await);
        if latest.as_ref().is_none_or(|rated| rated.begun < arrived) {
            let (begun, known) = (Instant::now(), latest.as_ref().map(|rated| rated.revision));
            let snapshot = move |Live { study, .. }: &mut Live| {
                let trials = if study.spec().search.repeats { study.trials() } else { &[] };
                let is_new = Some(study.revision()) != known;
                is_new.then(|| (study.revision(), study.spec().clone(), news(study.spec(), trials).collect::<Vec<_>>()))
            };
            if let Some((revision, spec, trials)) = self.apply(snapshot).await? {
                let best = if trials.is_empty() { None } else { compute(move || recommend(&spec, trials)).await };
                *latest = Some(Rated { begun, revision, best: best.unwrap_or_default().into() });
            }
        }
        Ok(latest.as_ref().map(|rated| rated.best.clone()).unwrap_or_default())
    }
}

//! Models that are fitted to answer users, beside the study's task: a noisy study's best trials, and predictions.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use krige_core::{Forecast, Spec};
use krige_proto::{MOST_PREDICTIONS, Point, Prediction, params_from_wire};
use krige_search::{Fitted, Predictor, Recommendation, recommend};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tonic::Status;

use crate::live::Live;
use crate::search::{Observations, observations};
use crate::task::Handle;
use crate::threads::compute;

const USUAL_LEVEL: f64 = 0.95;

#[derive(Default)]
pub struct Insights {
    best: Latest<Arc<[Recommendation]>>,
    predictor: Latest<Fitted>,
}

/// Callers queue for it, and those who waited together share one.
type Latest<T> = Mutex<Option<Made<T>>>;

struct Made<T> {
    begun: Instant,
    version: (u64, u64),
    value: T,
}

/// Without `repeats` the model only comments on the best trials. A program may ask for them after every result, so the
/// comment is renewed when they change, and otherwise once in about a sixteenth of all results.
fn rating_version(live: &Live) -> (u64, u64) {
    let (incarnation, revision) = live.version();
    if live.study.spec().search.repeats {
        return (incarnation, revision);
    }
    let mut hasher = DefaultHasher::new();
    (revision - revision % (revision / 16).next_power_of_two()).hash(&mut hasher);
    live.study.best().for_each(|trial| trial.hash(&mut hasher));
    (incarnation, hasher.finish())
}

impl Handle {
    /// `work` runs again only if the `version` of the results has changed.
    async fn fresh<T: Clone + Send + 'static>(
        &self,
        latest: &Latest<T>,
        version: fn(&Live) -> (u64, u64),
        work: fn(&Spec, Observations) -> T,
    ) -> Result<T, Status> {
        let (arrived, mut latest) = (Instant::now(), latest.lock().await);
        if latest.as_ref().is_none_or(|made| made.begun < arrived) {
            let (begun, known) = (Instant::now(), latest.as_ref().map(|made| made.version));
            let snapshot = move |live: &mut Live| {
                let version = version(live);
                (Some(version) != known).then(|| (version, live.study.spec().clone(), live.study.trials().to_vec()))
            };
            if let Some((version, spec, trials)) = self.apply(snapshot).await? {
                let (is_trivial, work) =
                    (trials.is_empty(), move || work(&spec, observations(&spec, &trials).collect()));
                let value = if is_trivial { work() } else { compute(work).await? };
                *latest = Some(Made { begun, version, value });
            }
        }
        Ok(latest.as_ref().expect("it was just made").value.clone())
    }

    /// The best trials, with the model's estimates. If the model panics, the best observed stand in.
    pub async fn rated(&self) -> Result<Arc<[Recommendation]>, Status> {
        let rated = self.fresh(&self.insights.best, rating_version, |spec, trials| recommend(spec, trials).into());
        rated
            .await
            .or_else(|status| if status.code() == tonic::Code::Internal { Ok(Arc::default()) } else { Err(status) })
    }

    pub async fn fitted(&self) -> Result<Fitted, Status> {
        self.fresh(&self.insights.predictor, Live::version, |spec, trials| Predictor::new(spec, trials).map(Arc::new))
            .await
    }

    pub async fn predictor(&self) -> Result<Arc<Predictor>, Status> {
        self.fitted().await?.map_err(|cause| Status::failed_precondition(cause.to_string()))
    }

    pub async fn predict(&self, points: Vec<Point>, level: Option<f64>) -> Result<Vec<Prediction>, Status> {
        let level = Some(level.unwrap_or(USUAL_LEVEL)).filter(|level| (0.01..=0.999_999).contains(level));
        let level =
            level.ok_or_else(|| Status::invalid_argument("`level` must be from 0.01 to 0.999999, such as 0.95"))?;
        if points.len() > MOST_PREDICTIONS {
            return Err(Status::invalid_argument(format!("one call takes at most {MOST_PREDICTIONS} points")));
        }
        let predictor = self.predictor().await?;
        let predict = move || {
            let spec = predictor.spec();
            let point = |(Point { params }, number): (Point, usize)| {
                let point = spec.space.point(&params_from_wire(params)?);
                point.map_err(|cause| Status::invalid_argument(format!("point {number}: {:.1000}", cause.to_string())))
            };
            let points = points.into_iter().zip(1..).map(point).collect::<Result<Vec<_>, _>>()?;
            let names = || spec.objectives.iter().map(|objective| objective.name.clone());
            let named = |each: Vec<Forecast>| Prediction {
                objectives: names().zip(each.into_iter().map(Into::into)).collect(),
            };
            Ok(predictor.predict(&points, level).into_iter().map(named).collect())
        };
        compute(predict).await?
    }
}

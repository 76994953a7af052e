//! The dashboard's HTTP routes, and the report.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use krige_core::TrialId;
use krige_dashboard::{CHART_LIBRARY, Snapshot, View, live_page, overview};
use krige_proto::{GetDashboardResponse, random_text};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;

use crate::Coordinator;
use crate::access::Rights;
use crate::clock::wall_clock;
use crate::endpoints::plain_refusal;
use crate::live::Live;
use crate::task::Handle;
use crate::threads::compute;

/// Where browsers find the dashboard.
#[derive(Clone)]
pub struct Site {
    /// Such as `https://node7:7470`.
    pub origin: String,
    /// The port at which the coordinator's own machine reaches it by loopback, with no TLS.
    pub loopback_port: Option<u16>,
    pub host: String,
    pub has_login: bool,
}

impl Coordinator {
    /// The key goes in the fragment, which browsers send to no server or proxy.
    pub(crate) fn links(&self, study: &str, rights: Option<Rights>) -> Result<GetDashboardResponse, Status> {
        let unserved = || Status::failed_precondition("a study in memory has no dashboard; write a report instead");
        let Site { origin, loopback_port, host, has_login } = self.site.get().ok_or_else(unserved)?;
        if !has_login && rights == Some(Rights::Reading) {
            return Err(Status::failed_precondition(
                "the coordinator runs with --no-token, so no link can be read-only",
            ));
        }
        let key = has_login.then(|| ("key", self.keys.of(rights.unwrap_or(Rights::Full))));
        let pairs = key.into_iter().chain((!study.is_empty()).then_some(("study", study)));
        let fragment = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        let link = |origin: &str| format!("{origin}/#{fragment}").trim_end_matches('#').to_owned();
        Ok(GetDashboardResponse {
            link: link(origin),
            loopback_link: loopback_port.map(|port| link(&format!("http://127.0.0.1:{port}"))).unwrap_or_default(),
            loopback_port: loopback_port.map(Into::into),
            host: host.clone(),
        })
    }
}

#[derive(Deserialize)]
struct Look {
    study: String,
    view: View,
}

#[derive(Deserialize)]
struct Act {
    study: String,
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Pause,
    Resume,
    Stop {
        id: TrialId,
    },
    /// Names and values, as they were typed.
    Queue {
        params: Vec<(String, String)>,
    },
}

type Shared = State<Arc<Coordinator>>;

pub fn routes() -> Router<Arc<Coordinator>> {
    let page = async || {
        ([(header::X_FRAME_OPTIONS, "DENY"), (header::CACHE_CONTROL, "no-store")], Html(live_page(&random_text())))
    };
    let headers = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
    ];
    Router::new()
        .route("/", get(page))
        .route("/charts.js", get((headers, CHART_LIBRARY)))
        .route("/api/login", post(log_in))
        .route("/api/studies", post(async |State(it): Shared| answer(studies(&it).await)))
        .route("/api/view", post(async |State(it): Shared, Json(look): Json<Look>| answer(view(&it, look).await)))
        .route("/api/act", post(async |State(it): Shared, Json(order): Json<Act>| answer(act(&it, order).await)))
}

fn answer(json: Result<String, Status>) -> Response {
    json.map_or_else(plain_refusal, |json| ([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

/// A browser keeps only the key, even if it was given a token.
async fn log_in(State(coordinator): Shared, Extension(rights): Extension<Rights>) -> Json<Value> {
    Json(json!({ "key": coordinator.keys.of(rights), "mayChange": rights == Rights::Full }))
}

async fn studies(coordinator: &Coordinator) -> Result<String, Status> {
    let mut lines = Vec::new();
    for handle in coordinator.registry()?.after("", usize::MAX) {
        lines.push(overview(&*handle.spec().await?, &handle.summary().await?.try_into()?));
    }
    Ok(json!(lines).to_string())
}

async fn view(coordinator: &Coordinator, Look { study, view }: Look) -> Result<String, Status> {
    let handle = coordinator.find(&study)?;
    let fitted = if view.needs_model() { Some(handle.fitted().await?) } else { None };
    let study = handle.snapshot(view.needs_best()).await?;
    compute(move || view.show(&study, fitted.as_ref()).map(|shown| shown.to_string())).await?.map_err(Status::not_found)
}

async fn act(coordinator: &Coordinator, Act { study, action }: Act) -> Result<String, Status> {
    let acted = coordinator.command(&study, |Live { study, .. }| {
        match action {
            Action::Pause => study.ask_to_pause(),
            Action::Resume => study.resume(),
            Action::Stop { id } => drop(study.stop_by_hand(id)?),
            Action::Queue { params } => {
                let params = study.spec().space.read(params.iter().map(|(name, text)| (&**name, &**text)))?;
                return study.queue_point("", &params).map(Some);
            }
        }
        Ok(None)
    });
    Ok(json!({ "id": acted.await? }).to_string())
}

impl Handle {
    /// It shares the trials rather than copying them, so the study's task is held for a millisecond at 100,000.
    async fn snapshot(&self, is_rated: bool) -> Result<Snapshot, Status> {
        let rated = if is_rated { self.rated().await? } else { Arc::default() };
        self.apply(move |live| Snapshot {
            spec: live.study.spec().clone(),
            summary: live.summary(&rated),
            best: live.best(&rated).map(|it| it.trial).collect(),
            trials: live.study.trials().to_vec(),
            deadline: live.study.deadline(),
            now: wall_clock(),
        })
        .await
    }

    pub async fn report(&self, with_logs: bool) -> Result<String, Status> {
        let fitted = self.fitted().await?;
        let study = self.snapshot(true).await?;
        let shared = move || if with_logs { study } else { study.without_logs() };
        compute(move || krige_dashboard::report(&shared(), &fitted, &random_text())).await
    }
}

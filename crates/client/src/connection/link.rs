//! A way to send calls to one coordinator.

use std::sync::{Arc, Mutex, MutexGuard};

use http::{HeaderMap, HeaderValue, Request, Response};
use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use krige_proto::headers::COORDINATORS;
use tonic::body::Body;
use tonic::transport::Channel;
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use crate::{Kind, Result};

pub(crate) type Stub = CoordinatorServiceClient<BoxCloneSyncService<Request<Body>, Response<Body>, tonic::Status>>;

#[derive(Clone)]
pub struct Link(pub(crate) Stub);

impl Link {
    pub fn new<S>(service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>> + Clone + Send + Sync + 'static,
        S::Error: Into<tower::BoxError>,
        S::Future: Send,
    {
        let service = service.map_err(|error| tonic::Status::from_error(error.into()));
        Self(CoordinatorServiceClient::new(BoxCloneSyncService::new(service)))
    }

    pub(super) fn remote(channel: Channel, token: &str, peers: Peers) -> Result<Self> {
        let bearer = HeaderValue::from_str(&format!("Bearer {token}"));
        let mut bearer = bearer.map_err(|_| Kind::Input.because("a token must be printable ASCII"))?;
        bearer.set_sensitive(true);
        let sign = move |mut request: Request<Body>| {
            request.headers_mut().insert(http::header::AUTHORIZATION, bearer.clone());
            request
        };
        let listen = move |response: Response<Body>| {
            peers.hear(response.headers());
            response
        };
        Ok(Self::new(channel.map_request(sign).map_response(listen)))
    }
}

/// The coordinators that the latest reply named. A worker thus knows of a standby that came after it.
#[derive(Clone, Default)]
pub struct Peers(Arc<Mutex<Option<HeaderValue>>>);

impl Peers {
    fn latest(&self) -> MutexGuard<'_, Option<HeaderValue>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub(super) fn hear(&self, headers: &HeaderMap) {
        if let Some(named) = headers.get(COORDINATORS) {
            *self.latest() = Some(named.clone());
        }
    }

    pub(super) fn list(&self) -> Vec<String> {
        let latest = self.latest();
        latest.iter().flat_map(HeaderValue::to_str).flat_map(|text| text.split(',')).map(String::from).collect()
    }
}

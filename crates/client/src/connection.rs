//! Reaches a coordinator, over the network or within this process.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use krige_proto::coordinator_service_client::CoordinatorServiceClient;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tonic::body::Body;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use crate::error::root_cause;
use crate::{Kind, Result};

type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, tonic::Status>;
pub(crate) type Stub = CoordinatorServiceClient<Transport>;

/// The content of `connection.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    /// `host:port`
    pub address: String,
    pub token: String,
    /// The only certificate authority to trust, as PEM. Without one there is no TLS, which only loopback allows.
    pub ca: Option<String>,
    /// The machine that the coordinator runs on.
    #[serde(default)]
    pub host: String,
}

/// A way to send calls, with the token, to one coordinator.
#[derive(Clone)]
pub struct Link(pub(crate) Stub);

impl Link {
    pub fn new<S>(service: S, token: &str) -> Result<Self>
    where
        S: Service<http::Request<Body>, Response = http::Response<Body>> + Clone + Send + Sync + 'static,
        S::Error: Into<tower::BoxError>,
        S::Future: Send,
    {
        let bearer = http::HeaderValue::from_str(&format!("Bearer {token}"));
        let mut bearer = bearer.map_err(|_| Kind::Input.because("a token must be printable ASCII"))?;
        bearer.set_sensitive(true);
        let service = service.map_request(move |mut request: http::Request<Body>| {
            request.headers_mut().insert(http::header::AUTHORIZATION, bearer.clone());
            request
        });
        let service = service.map_err(|error| tonic::Status::from_error(error.into()));
        Ok(Self(CoordinatorServiceClient::new(BoxCloneSyncService::new(service))))
    }
}

impl Connection {
    fn authority(&self) -> Result<http::uri::Authority> {
        let authority = self.address.parse::<http::Uri>().ok().and_then(|uri| uri.into_parts().authority);
        let malformed = || Kind::Input.because(format!("`{}` is not an address; write it as HOST:PORT", self.address));
        authority.filter(|authority| authority.port().is_some()).ok_or_else(malformed)
    }

    pub fn is_loopback(&self) -> bool {
        self.authority().is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        })
    }

    pub async fn open(&self) -> Result<Link> {
        let authority = self.authority()?;
        let describe = |error: tonic::transport::Error| format!("cannot reach {authority}: {}", root_cause(&error));
        let endpoint = match &self.ca {
            Some(pem) => Endpoint::from_shared(format!("https://{authority}")).and_then(|endpoint| {
                let name = authority.host().trim_matches(['[', ']']);
                endpoint.tls_config(ClientTlsConfig::new().domain_name(name).ca_certificate(Certificate::from_pem(pem)))
            }),
            None if self.is_loopback() => Endpoint::from_shared(format!("http://{authority}")),
            None => {
                let problem = format!("the token would cross the network to {authority} in clear");
                return Err(Kind::Input.because(format!("{problem}; set KRIGE_CA to the `ca` of connection.json")));
            }
        };
        let endpoint = endpoint.map_err(|error| Kind::Input.because(describe(error)))?;
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(10));
        // It connects once. Left to reconnect by itself, it would send the token to whoever has the port by then.
        let mut address = Some(authority.to_string());
        let connect_once = tower::service_fn(move |_| {
            let address = address.take();
            async {
                let stream = TcpStream::connect(address.ok_or(io::ErrorKind::ConnectionReset)?).await?;
                stream.set_nodelay(true)?;
                io::Result::Ok(TokioIo::new(stream))
            }
        });
        let channel = endpoint.connect_with_connector(connect_once).await;
        Link::new(channel.map_err(|error| Kind::Unavailable.because(describe(error)))?, &self.token)
    }
}

//! A coordinator in this process. If it owns a directory, it serves every other process that uses it.

use std::net::SocketAddr;
use std::time::Duration;

use krige_client::{Connection, Kind, Link, Result, host_name, request_id};
use krige_coordinator::Coordinator;
use krige_core::StudyState;
use krige_store::Sqlite;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};

use crate::fork::NotInherited;
use crate::home::{Home, Lock};
use crate::tls;

/// How long replies already on their way may take once the coordinator has stopped.
const FAREWELL: Duration = Duration::from_millis(500);

/// How a coordinator offers itself.
#[derive(Clone, Debug, Default)]
pub struct Listen {
    /// `host:port`; by default a free port on loopback.
    pub address: Option<String>,
    /// `host` or `host:port`, as others reach it.
    pub advertise: Option<String>,
}

pub struct Owner {
    coordinator: Coordinator,
    pub link: Link,
    serving: Option<Serving>,
}

struct Serving {
    home: Home,
    connection: Connection,
    server: JoinHandle<()>,
    closing: CancellationToken,
    not_inherited: NotInherited,
    _lock: Lock,
}

impl Owner {
    pub async fn in_memory() -> Result<Self> {
        let (coordinator, token) =
            (Coordinator::start(None).await.map_err(|error| Kind::Other.because(error))?, request_id());
        Ok(Self { link: Link::new(coordinator.routes(&token), &token)?, coordinator, serving: None })
    }

    pub async fn of(home: &Home, lock: Lock, listen: &Listen) -> Result<Self> {
        let token =
            std::env::var("KRIGE_TOKEN").ok().filter(|token| !token.is_empty()).map_or_else(|| home.token(), Ok)?;
        let address = listen.address.as_deref().unwrap_or("127.0.0.1:0");
        let (listener, bound) = bind(address).await?;
        let not_inherited = NotInherited::new(&listener);
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let (host, port) = advertised(listen.advertise.as_deref(), bound)?;
        let bracketed = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let mut connection = Connection { address: format!("{bracketed}:{port}"), token, ca: None, host: host_name() };
        // Many waiting Asks share one connection, and a vanished worker's connection must not linger.
        let mut server =
            Server::builder().max_concurrent_streams(None).http2_keepalive_interval(Some(Duration::from_secs(30)));
        if !(bound.ip().is_loopback() && connection.is_loopback()) {
            let names =
                [host, host_name(), bound.ip().to_string(), "localhost".into(), "127.0.0.1".into(), "::1".into()];
            let (ca, identity) = tls::identity(home, names.into())?;
            server = server
                .tls_config(ServerTlsConfig::new().identity(identity))
                .map_err(|error| Kind::Other.because(error))?;
            connection.ca = Some(ca);
        }

        home.open_private(&home.store())?;
        let store = Sqlite::open(&home.store()).map_err(|error| Kind::Other.because(error))?;
        let coordinator =
            Coordinator::start(Some(Box::new(store))).await.map_err(|error| Kind::Other.because(error))?;
        let link = Link::new(coordinator.routes(&connection.token), &connection.token)?;
        let (router, closing) =
            (server.add_routes(coordinator.public_routes(&connection.token).await), CancellationToken::new());
        home.announce(&connection)?;
        let serve = router.serve_with_incoming_shutdown(incoming, closing.clone().cancelled_owned());
        let server =
            tokio::spawn(async { serve.await.unwrap_or_else(|error| tracing::error!("the server stopped: {error}")) });
        Ok(Self {
            coordinator,
            link,
            serving: Some(Serving { home: home.clone(), connection, server, closing, not_inherited, _lock: lock }),
        })
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.serving.as_ref().map(|serving| &serving.connection)
    }

    pub async fn close(self) {
        let summaries = self.coordinator.stop().await;
        if let Some(mut serving) = self.serving {
            let finished = summaries.into_iter().filter(|study| study.state == StudyState::Finished);
            serving.home.withdraw(&finished.map(|study| study.name).collect::<Vec<_>>());
            drop(serving.not_inherited);
            serving.closing.cancel();
            let _ = tokio::time::timeout(FAREWELL, &mut serving.server).await;
            serving.server.abort();
        }
    }
}

async fn bind(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let resolved = tokio::net::lookup_host(address).await.ok().and_then(|mut found| found.next());
    let resolved =
        resolved.ok_or_else(|| Kind::Input.because(format!("cannot listen on `{address}`; write it as HOST:PORT")))?;
    let listen = || {
        let socket = if resolved.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(resolved)?;
        // A whole job array may connect at once.
        let listener = socket.listen(4096)?;
        let bound = listener.local_addr()?;
        std::io::Result::Ok((listener, bound))
    };
    listen().map_err(|error| Kind::Other.because(format!("cannot listen on {address}: {error}")))
}

/// The host and port that others should use.
fn advertised(advertise: Option<&str>, bound: SocketAddr) -> Result<(String, u16)> {
    let Some(text) = advertise else {
        return Ok((if bound.ip().is_unspecified() { host_name() } else { bound.ip().to_string() }, bound.port()));
    };
    let malformed = |_| Kind::Input.because(format!("cannot advertise `{text}`; write it as HOST or HOST:PORT"));
    let authority: tonic::codegen::http::uri::Authority = text.parse().map_err(malformed)?;
    Ok((authority.host().trim_matches(['[', ']']).to_owned(), authority.port_u16().unwrap_or(bound.port())))
}

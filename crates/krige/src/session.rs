//! Finds the coordinator for a front end, or becomes it. When an owner leaves, the next call does so again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use krige_client::{Client, Connection, Kind, Link, Locate, Peers, Result, read_text};
use tokio::sync::Mutex;

use crate::Listen;
use crate::home::{Holder, Home, STALE_AFTER, read_connection};
use crate::owner::Owner;

/// Where the studies are.
pub enum Target {
    Memory,
    Directory(PathBuf),
    /// A `connection.json`, read anew at each reconnection.
    File(PathBuf),
    Address(Connection),
}

/// What a session may do with a directory that nobody owns.
#[derive(Clone)]
pub enum Access {
    /// Wait for an owner.
    Connect,
    /// Own it, if it has a store.
    Open,
    /// Own it, creating the store if need be.
    Create(Listen),
}

impl Target {
    pub fn default_dir() -> PathBuf {
        variable("KRIGE_DIR").unwrap_or_else(|| ".krige".into()).into()
    }

    /// By precedence: a connection file, `KRIGE_ADDRESS`, the directory.
    pub fn choose(connect: Option<PathBuf>, dir: PathBuf) -> Result<Self> {
        if let Some(file) = connect {
            return Ok(Self::File(file));
        }
        let Some(addresses) = variable("KRIGE_ADDRESS") else { return Ok(Self::Directory(dir)) };
        let coordinators: Vec<String> = addresses.split(',').map(|address| address.trim().to_owned()).collect();
        let (token, mut ca) = (variable("KRIGE_TOKEN").unwrap_or_default(), variable("KRIGE_CA"));
        let plaintext = ca.take_if(|ca| ca.eq_ignore_ascii_case("none")).is_some();
        let pem = |ca: String| if ca.contains("-----BEGIN") { Ok(ca) } else { read_text(Path::new(&ca), 1 << 20) };
        let (address, ca) = (coordinators[0].clone(), ca.map(pem).transpose()?);
        Ok(Self::Address(Connection { address, token, ca, plaintext, coordinators, host: String::new() }))
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub struct Session {
    pub client: Client,
    locator: Arc<Locator>,
}

struct Locator {
    target: Target,
    access: Access,
    owner: Mutex<Option<Owner>>,
    peers: Peers,
}

impl Session {
    /// Nothing is opened before the first call.
    pub fn new(target: Target, access: Access) -> Self {
        let locator = Arc::new(Locator { target, access, owner: Mutex::default(), peers: Peers::default() });
        Self { client: Client::new(locator.clone()), locator }
    }

    /// Becomes the coordinator if nobody else is, and says how it is reached. `None` means that another has the place.
    pub async fn own(&self) -> Result<Option<Connection>> {
        Ok(self.locator.own().await?.as_ref().and_then(Owner::connection).cloned())
    }

    /// Whether the coordinator is this process's own.
    pub async fn is_owner(&self) -> bool {
        self.locator.owner.lock().await.is_some()
    }

    /// Returns once this process is not the coordinator.
    pub async fn deposed(&self) {
        let deposed = self.locator.owner.lock().await.as_ref().map(|owner| owner.deposed.clone());
        if let Some(deposed) = deposed {
            deposed.cancelled().await;
        }
    }

    /// Stops this process's coordinator, if it has one.
    pub async fn close(&self) {
        if let Some(owner) = self.locator.owner.lock().await.take() {
            owner.close().await;
        }
    }
}

impl Locator {
    async fn own(&self) -> Result<tokio::sync::MutexGuard<'_, Option<Owner>>> {
        let mut owner = self.owner.lock().await;
        if let Some(deposed) = owner.take_if(|owner| owner.deposed.is_cancelled()) {
            deposed.close().await;
        }
        match (&self.target, &self.access) {
            _ if owner.is_some() => {}
            (Target::Memory, _) => *owner = Some(Owner::in_memory().await?),
            (Target::Directory(dir), _) if Home(dir.clone()).belongs_to_database() => {}
            // Its coordinator has yet to start.
            (Target::Directory(dir), _) if variable("KRIGE_STORE").is_some() && !Home(dir.clone()).has_store() => {}
            (Target::Directory(dir), Access::Open) if !Home(dir.clone()).has_store() => {
                return Err(
                    Kind::Missing.because(format!("there are no studies in {}; is --dir right?", dir.display()))
                );
            }
            (Target::Directory(dir), Access::Open | Access::Create(_)) => {
                let home = Home(dir.clone());
                let listen = if let Access::Create(listen) = &self.access { listen } else { &Listen::default() };
                if let Some(claim) = home.try_claim()? {
                    *owner = Some(Owner::of(&home, claim, listen).await?);
                }
            }
            _ => {}
        }
        Ok(owner)
    }
}

#[tonic::async_trait]
impl Locate for Locator {
    async fn locate(&self) -> Result<Link> {
        if let Some(owner) = &*self.own().await? {
            return Ok(owner.link.clone());
        }
        match &self.target {
            Target::Memory => unreachable!("a memory store is always this process's own"),
            Target::Address(connection) => connection.open(&self.peers).await,
            // A coordinator removes the file when it leaves, and the next writes it again.
            Target::File(file) if !file.exists() => Err(Kind::Unavailable.at(file)("there is no such file")),
            Target::File(file) => read_connection(file)?.open(&self.peers).await,
            Target::Directory(dir) => {
                let home = Home(dir.clone());
                let reached = async { home.owner()?.open(&self.peers).await }.await;
                // The record may be a dead owner's, and its port anyone's.
                reached.map_err(|error| match home.holder() {
                    Ok(Some(Holder { host, silent_for })) if silent_for > STALE_AFTER / 4 => Kind::Unavailable.because(format!(
                        "{error}. The coordinator on {host} has been silent for {silent_for:.0?}; after {STALE_AFTER:?}, another may take over"
                    )),
                    _ => Kind::Unavailable.because(error),
                })
            }
        }
    }

    fn was_finished(&self, study: &str) -> bool {
        match &self.target {
            Target::Directory(dir) => Home(dir.clone()).was_finished(study),
            Target::File(file) => Home(file.with_file_name("")).was_finished(study),
            Target::Memory | Target::Address(_) => false,
        }
    }
}

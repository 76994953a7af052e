//! Finds the coordinator for a front end, or becomes it. When an owner leaves, the next call does so again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use krige_client::{Client, Connection, Kind, Link, Locate, Result, host_name, read_text};
use tokio::sync::Mutex;

use crate::home::{Home, read_connection};
use crate::owner::{Listen, Owner};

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
        let Some(address) = variable("KRIGE_ADDRESS") else { return Ok(Self::Directory(dir)) };
        let token = variable("KRIGE_TOKEN")
            .ok_or_else(|| Kind::Input.because("KRIGE_ADDRESS is set, so KRIGE_TOKEN is needed too"))?;
        let pem = |ca: String| if ca.contains("-----BEGIN") { Ok(ca) } else { read_text(Path::new(&ca), 1 << 20) };
        Ok(Self::Address(Connection {
            address,
            token,
            ca: variable("KRIGE_CA").map(pem).transpose()?,
            host: String::new(),
        }))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub struct Session {
    pub client: Client,
    locator: Arc<Locator>,
}

struct Locator {
    target: Target,
    access: Access,
    owner: Mutex<Option<Owner>>,
}

impl Session {
    /// Nothing is opened before the first call.
    pub fn new(target: Target, access: Access) -> Self {
        let locator = Arc::new(Locator { target, access, owner: Mutex::default() });
        Self { client: Client::new(locator.clone()), locator }
    }

    /// Becomes the coordinator if nobody else is, and says how it is reached. `None` means that another has the place.
    pub async fn own(&self) -> Result<Option<Connection>> {
        Ok(self.locator.own().await?.as_ref().and_then(Owner::connection).cloned())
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
        match (&self.target, &self.access) {
            _ if owner.is_some() => {}
            (Target::Memory, _) => *owner = Some(Owner::in_memory().await?),
            (Target::Directory(dir), Access::Open) if !Home(dir.clone()).store().exists() => {
                return Err(
                    Kind::Missing.because(format!("there are no studies in {}; is --dir right?", dir.display()))
                );
            }
            (Target::Directory(dir), Access::Open | Access::Create(_)) => {
                let home = Home(dir.clone());
                let listen = if let Access::Create(listen) = &self.access { listen } else { &Listen::default() };
                if let Some(lock) = home.try_lock()? {
                    *owner = Some(Owner::of(&home, lock, listen).await?);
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
            Target::Address(connection) => connection.open().await,
            // A coordinator removes the file when it leaves, and the next writes it again.
            Target::File(file) if !file.exists() => Err(Kind::Unavailable.at(file)("there is no such file")),
            Target::File(file) => read_connection(file)?.open().await,
            Target::Directory(dir) => {
                let home = Home(dir.clone());
                let owner = home.owner()?;
                owner.open().await.map_err(|error| match owner.host == host_name() {
                    true => error,
                    false => {
                        error.kind.because(format!("{error}, the coordinator on {}. {}", owner.host, home.if_gone()))
                    }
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

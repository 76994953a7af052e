//! The directory that holds a coordinator's store, and the files by which others find its owner.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use krige_client::{Connection, Kind, Result, create_private_dir, host_name, read_text, request_id, write_atomically};

use crate::fork::NotInherited;

const LARGEST_RECORD: usize = 1 << 20;

#[derive(Clone)]
pub struct Home(pub PathBuf);

/// Ownership of a directory, among the processes of this host.
pub struct Lock {
    _not_inherited: NotInherited,
    file: File,
}

impl Drop for Lock {
    // Closing would not release it while a child on its way to `exec` still has the descriptor.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

pub fn read_connection(path: &Path) -> Result<Connection> {
    serde_json::from_str(&read_text(path, LARGEST_RECORD)?).map_err(Kind::Input.at(path))
}

impl Home {
    pub fn store(&self) -> PathBuf {
        self.0.join("store.sqlite")
    }

    pub fn connection_file(&self) -> PathBuf {
        self.0.join("connection.json")
    }

    fn finished_file(&self) -> PathBuf {
        self.0.join("finished.json")
    }

    /// Opens a file that only its owner may read, creating it and the directory if need be.
    pub fn open_private(&self, path: &Path) -> Result<File> {
        create_private_dir(&self.0)?;
        OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)
            .map_err(Kind::Other.at(path))
    }

    /// The lock, unless another process here has it or another host's coordinator is on record.
    /// File locks need not span hosts, so such a record is never overridden.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let path = self.0.join("lock");
        let file = self.open_private(&path)?;
        let lock = Lock { _not_inherited: NotInherited::new(&file), file };
        match lock.file.try_lock() {
            Ok(()) if self.record().is_some_and(|record| record.host != host_name()) => Ok(None),
            Ok(()) => {
                // Whoever wrote it is gone, and its port may be anyone's now.
                let _ = std::fs::remove_file(self.connection_file());
                Ok(Some(lock))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Kind::Other.at(&path)(error)),
        }
    }

    fn record(&self) -> Option<Connection> {
        read_connection(&self.connection_file()).ok()
    }

    /// How to reach the coordinator that owns the directory.
    pub fn owner(&self) -> Result<Connection> {
        let is_locked = || File::open(self.0.join("lock")).is_ok_and(|file| file.try_lock_shared().is_err());
        let record = self.record().filter(|record| record.host != host_name() || is_locked());
        let record =
            record.ok_or_else(|| Kind::Unavailable.because(format!("no coordinator serves {}", self.0.display())))?;
        if record.host != host_name() && record.is_loopback() {
            let problem =
                format!("it serves only its own machine; start it with --listen 0.0.0.0:PORT. {}", self.if_gone());
            return Err(Kind::Unavailable.because(format!(
                "a coordinator on {} owns {}, but {problem}",
                record.host,
                self.0.display()
            )));
        }
        Ok(record)
    }

    pub fn if_gone(&self) -> String {
        format!("If it is gone for good, delete {}", self.connection_file().display())
    }

    /// A secret that is made once and then kept, so that it survives restarts.
    pub fn secret(&self, name: &str, make: impl FnOnce() -> Result<String>) -> Result<String> {
        let path = self.0.join(name);
        if !path.exists() {
            write_atomically(&path, make()?.as_bytes())?;
        }
        Ok(read_text(&path, LARGEST_RECORD)?.trim().to_owned())
    }

    pub fn token(&self) -> Result<String> {
        self.secret("token", || Ok(request_id()))
    }

    pub fn announce(&self, connection: &Connection) -> Result<()> {
        let _ = std::fs::remove_file(self.finished_file());
        write_atomically(&self.connection_file(), &serde_json::to_vec_pretty(connection).expect("it is all text"))
    }

    /// Leaves word of the finished studies, for workers that come when nobody serves.
    pub fn withdraw(&self, finished: &[String]) {
        if !finished.is_empty() {
            let _ = write_atomically(&self.finished_file(), &serde_json::to_vec(finished).expect("it is all text"));
        }
        let _ = std::fs::remove_file(self.connection_file());
    }

    pub fn was_finished(&self, study: &str) -> bool {
        let names = std::fs::read(self.finished_file())
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Vec<String>>(&bytes).ok());
        names.is_some_and(|names| names.iter().any(|name| name == study))
    }
}

//! The files that workers keep, and safe ways to write them.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use krige_core::{StudyRecord, TrialId};

use crate::{Kind, Result};

/// In a trial's folder, this file says whose it is.
const MARK: &str = ".first-attempt";

/// One study's folder on a worker's disk. It goes by the study's uid, so an earlier study of that name has another.
#[derive(Clone)]
pub struct StudyFolder(PathBuf);

impl StudyFolder {
    pub fn new(dir: &Path, uid: &str) -> Result<Self> {
        if !StudyRecord::is_uid(uid) {
            return Err(Kind::Other.because("the coordinator sent a malformed study uid"));
        }
        Ok(Self(std::path::absolute(dir).map_err(Kind::Input.at(dir))?.join("trials").join(uid)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The directory that holds every study's folder.
    pub(crate) fn home(&self) -> &Path {
        self.0.ancestors().nth(2).expect("it is two below")
    }

    /// Two trials may have one id, as when a study goes back to a backup. The first to run here has the plain number,
    /// and any other a folder apart, named after its first attempt.
    fn trial_folders(&self, id: TrialId, first_attempt_id: &str) -> [PathBuf; 2] {
        let key: String = first_attempt_id.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
        [id.to_string(), format!("{id}-{key}")].map(|name| self.0.join(name))
    }

    pub fn trial(&self, id: TrialId, first_attempt_id: &str) -> TrialFolder {
        let [usual, apart] = self.trial_folders(id, first_attempt_id);
        let is_taken = std::fs::read_to_string(usual.join(MARK)).is_ok_and(|mark| mark != first_attempt_id);
        TrialFolder(if is_taken || apart.exists() { apart } else { usual })
    }

    /// Makes sure that the trial has a folder which no other has used.
    pub(crate) fn claim_trial(&self, id: TrialId, first_attempt_id: &str, attempt: u32) -> Result<TrialFolder> {
        create_private_dir(&self.0)?;
        let [usual, apart] = self.trial_folders(id, first_attempt_id);
        let folder = match attempt {
            1 if DirBuilder::new().mode(0o700).create(&usual).is_ok() => usual,
            1 => apart,
            _ => self.trial(id, first_attempt_id).0,
        };
        create_private_dir(&folder)?;
        std::fs::write(folder.join(MARK), first_attempt_id).map_err(Kind::Other.at(&folder))?;
        Ok(TrialFolder(folder))
    }

    pub(crate) fn outbox(&self) -> PathBuf {
        self.0.join("outbox")
    }

    pub(crate) fn last_command(&self) -> PathBuf {
        self.0.join("command.txt")
    }
}

pub struct TrialFolder(PathBuf);

impl TrialFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self, attempt: u32) -> PathBuf {
        self.0.join(format!("attempt-{attempt}.log"))
    }

    pub(crate) fn result(&self, attempt: u32) -> PathBuf {
        self.0.join(format!("attempt-{attempt}.result.json"))
    }
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Kind::Other.at(path))
}

/// Readers see the old content or the new, and only the owner may read.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().expect("a file is in a folder");
    create_private_dir(folder)?;
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        // A new name survives a power cut only once its folder is flushed. Some network file systems refuse that.
        let _ = File::open(folder)?.sync_all();
        Ok(())
    };
    write().map_err(Kind::Other.at(path))
}

/// Reads UTF-8 text of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(Kind::Input.at(path))?;
    if bytes.len() > limit {
        return Err(Kind::Input.at(path)(format!("the file is larger than the limit of {limit} bytes")));
    }
    String::from_utf8(bytes).map_err(|_| Kind::Input.at(path)("the file is not UTF-8 text; save it as UTF-8"))
}

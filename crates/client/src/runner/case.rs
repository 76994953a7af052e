//! Gives each trial its own copy of a case directory, as simulation codes expect.

use std::io;
use std::path::Path;

use walkdir::WalkDir;

use crate::{Kind, Result};

/// Marks a whole copy, so that a retry keeps the checkpoints that the first attempt wrote over it.
const COPIED: &str = ".case-copied";

/// `krige_dir` is left out, in case it lies inside `case`.
pub fn copy(case: &Path, trial_dir: &Path, krige_dir: &Path) -> Result<()> {
    if trial_dir.join(COPIED).exists() {
        return Ok(());
    }
    let krige_dir = krige_dir.canonicalize().map_err(Kind::Other.at(krige_dir))?;
    for entry in WalkDir::new(case).min_depth(1).into_iter().filter_entry(|entry| entry.path() != krige_dir) {
        let entry = entry.map_err(Kind::Other.at(case))?;
        let target = trial_dir.join(entry.path().strip_prefix(case).expect("the walk stays inside"));
        let copy = || -> io::Result<()> {
            if entry.file_type().is_dir() {
                return std::fs::create_dir_all(&target);
            }
            let _ = std::fs::remove_file(&target);
            if !entry.path_is_symlink() {
                return if entry.file_type().is_file() {
                    std::fs::copy(entry.path(), &target).map(drop)
                } else {
                    Ok(())
                };
            }
            // A link out of the case, as to a shared mesh, must still lead there; one within it stays within the copy.
            let link = match entry.path().canonicalize() {
                Ok(real) => real.strip_prefix(case).map_or(real.clone(), |inside| trial_dir.join(inside)),
                Err(_) => entry.path().read_link()?,
            };
            std::os::unix::fs::symlink(link, &target)
        };
        copy().map_err(Kind::Other.at(entry.path()))?;
    }
    std::fs::write(trial_dir.join(COPIED), "").map_err(Kind::Other.at(trial_dir))
}

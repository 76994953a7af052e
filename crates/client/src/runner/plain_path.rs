//! Keeps the paths that krige makes one word for a shell, wherever the project lies.
//!
//! Quoting them would take knowing who reads the text: a shell, a shell within that, Python or a solver. A link with a
//! plain name is right for all of them.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Kind, Result, create_private_dir};

fn is_plain(path: &Path) -> bool {
    path.to_str().is_some_and(|text| text.chars().all(|it| it.is_alphanumeric() || "/._-+:@,=%".contains(it)))
}

/// Whether the last word of `before` has opened a quote, inside which `path` stays as it is.
/// A quote of several words may be a script for another shell.
fn is_quoted(before: &str, path: &Path) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let word = line.rsplit(char::is_whitespace).next().unwrap_or_default();
    let opens = |quote: char| word.contains(quote) && !line.matches(quote).count().is_multiple_of(2);
    (opens('\'') || opens('"')) && path.to_str().is_some_and(|text| !text.contains(['\'', '"', '$', '`', '\\', '\n']))
}

/// A way to write `path`, which lies in `study_folder`, after the text `before` in a script.
/// Where that is safe it is the path itself, which other machines can see too.
pub fn in_script(before: &str, path: &Path, study_folder: &Path) -> Result<PathBuf> {
    if is_plain(path) || is_quoted(before, path) {
        return Ok(path.to_owned());
    }
    let inside = path.strip_prefix(study_folder).expect("krige's paths lie in the study's folder");
    Ok(link_to(study_folder)?.join(inside))
}

/// It is the same for every worker, since a checkpoint may hold the paths that an earlier attempt saw.
fn link_to(folder: &Path) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let temporary = Some(std::env::temp_dir()).filter(|it| it.is_absolute() && is_plain(it)).unwrap_or("/tmp".into());
    let links = temporary.join(format!("krige-{user}"));
    create_private_dir(&links)?;
    let found = fs::symlink_metadata(&links).map_err(Kind::Other.at(&links))?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err(Kind::Other.at(&links)("others may write here; remove it, or set TMPDIR"));
    }
    let link = links.join(&krige_proto::headers::signature("", "link", folder.as_os_str().as_encoded_bytes())[..16]);
    let exists = |error: io::Error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) };
    std::os::unix::fs::symlink(folder, &link).or_else(exists).map_err(Kind::Other.at(&link))?;
    Ok(link)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_a_quoted_word_stays_as_it_is_but_not_one_in_a_quoted_script() {
        let befores = ["train \"", "train '--out=", "train \"a\" ", "train \"a\"", "ssh node \"cd "];
        assert_eq!(befores.map(|it| is_quoted(it, Path::new("/my runs"))), [true, true, false, false, false]);
    }
}

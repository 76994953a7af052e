//! krige for every front end: connect to a coordinator or become one, and the command line on top of that.

pub mod cli;
mod fork;
mod home;
mod owner;
mod port;
mod session;
mod table;
mod tls;

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use krige_client::{Kind, Result, host_name, read_text};
use krige_core::{Spec, StudyFile};
use krige_proto::GetDashboardResponse;

pub use krige_client as client;
pub use krige_coordinator::search_threads;
pub use krige_core as core;
pub use port::Listen;
pub use session::{Access, Session, Target};
pub use table::{ImportOptions, Imported, import};

/// Reads and validates a study file or a W&B sweep.
pub fn read_study_file(path: &Path) -> Result<StudyFile> {
    StudyFile::read(path, &read_text(path, Spec::LARGEST_FILE)?).map_err(|error| Kind::Input.because(error))
}

pub fn read_spec(path: &Path) -> Result<Spec> {
    Ok(read_study_file(path)?.spec)
}

/// On the coordinator's own machine, the link that needs no certificate.
pub fn nearest_link(links: &GetDashboardResponse) -> &str {
    if links.host == host_name() && links.loopback_port.is_some() { &links.loopback_link } else { &links.link }
}

/// A report that `has_logs` is for its writer alone, until they choose to share it.
pub fn write_report(path: &Path, page: &[u8], has_logs: bool) -> Result<()> {
    let write = || {
        let mut file = File::create(path)?;
        if has_logs && file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        file.write_all(page)
    };
    write().map_err(Kind::Other.at(path))
}

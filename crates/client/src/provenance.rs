//! Notices that a study of this name is someone else's, or ran another command.

use std::path::Path;

use krige_core::Summary;
use krige_proto::headers::signature;

use crate::{Client, Result, StudyFolder, write_atomically};

pub(crate) fn user_name() -> Option<String> {
    std::env::var("USER").ok().filter(|name| !name.is_empty()).or_else(|| whoami::username().ok())
}

fn digest(study: &Summary, command: &str) -> String {
    signature(&study.uid, "command", command.as_bytes())
}

/// A warning, if someone else created the study.
pub fn other_owner(study: &Summary) -> Option<String> {
    let owner = study.provenance.owner.as_ref().filter(|&owner| Some(owner) != user_name().as_ref())?;
    Some(format!("study `{}` was created by {owner:?}; if yours is another study, give it another `name`", study.name))
}

/// A warning, if the study's latest worker ran another command. Only its own directory knows which.
pub fn other_command(study: &Summary, command: &str, dir: &Path) -> Option<String> {
    let kept_here =
        StudyFolder::new(dir, &study.uid).ok().and_then(|it| std::fs::read_to_string(it.last_command()).ok());
    let digest_here = kept_here.as_ref().map(|earlier| digest(study, earlier));
    let latest = study.provenance.command_digest.as_ref().or(digest_here.as_ref())?;
    match kept_here {
        _ if *latest == digest(study, command) => None,
        Some(earlier) if Some(latest) == digest_here.as_ref() => {
            Some(format!("the command has changed; earlier trials ran: {earlier}"))
        }
        _ => Some(format!(
            "study `{}` last ran another command, from another directory, and the results of both will be compared; \
             if this is another program, stop now and give its study another `name`",
            study.name
        )),
    }
}

pub(crate) async fn record_command(
    client: &Client,
    study: &Summary,
    command: &str,
    folder: &StudyFolder,
) -> Result<()> {
    if !std::fs::read_to_string(folder.last_command()).is_ok_and(|earlier| earlier == command) {
        write_atomically(&folder.last_command(), command.as_bytes())?;
    }
    let digest = digest(study, command);
    if study.provenance.command_digest.as_ref() != Some(&digest) {
        client.record_command(&study.name, digest).await?;
    }
    Ok(())
}

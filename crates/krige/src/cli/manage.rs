//! `create`, `update`, `pause`, `resume`, `delete` and `import`

use std::path::Path;

use krige_client::{Client, Kind, Result, Study, StudyFolder, other_owner, write_atomically};
use krige_core::{Params, Spec, StudyState, Summary};

use crate::ImportOptions;

fn explain_constraints(spec: &Spec) {
    spec.constraints.iter().for_each(|constraint| tracing::info!("the constraint {}", constraint.reading(&spec.space)));
}

/// If the study exists, its other owner and what `difference` finds are pointed out before anything changes.
pub async fn create(client: &Client, spec: &Spec, difference: impl Fn(&Summary) -> Option<String>) -> Result<Study> {
    if let Some(Study { summary, .. }) = client.existing(&spec.name).await? {
        other_owner(&summary).into_iter().chain(difference(&summary)).for_each(|warning| tracing::warn!("{warning}"));
    }
    let (study, is_new) = client.create(spec).await?;
    let Summary { name, state, reason, counts, .. } = &study.summary;
    let budget = spec.budget.map_or("no budget".into(), |budget| format!("a budget of {budget} trials"));
    match state {
        _ if is_new => tracing::info!("created study `{name}` with {budget}"),
        StudyState::Finished => tracing::warn!(
            "study `{name}` has {} trials done, and starts no more: {reason}. Change that limit to go on, or choose another `name`",
            counts.done()
        ),
        _ => tracing::info!("study `{name}` has {} trials done, and {budget}", counts.done()),
    }
    explain_constraints(spec);
    Ok(study)
}

/// Reads words such as `lr=0.01`. A value need not be one that the space holds.
pub fn read_params(words: &[String], spec: &Spec) -> Result<Params> {
    let pairs = words
        .iter()
        .map(|word| word.split_once('=').ok_or_else(|| Kind::Input.because(format!("write `{word}` as PARAM=VALUE"))));
    spec.space.read(pairs.collect::<Result<Vec<_>>>()?).map_err(|cause| Kind::Input.because(cause))
}

pub async fn update(client: &Client, spec: &Spec, was: &[String]) -> Result<()> {
    let (_, differences) = client.update(spec, read_params(was, spec)?).await?;
    match differences.is_empty() {
        true => tracing::info!("study `{}` is already as the file says", spec.name),
        false => tracing::info!("updated study `{}`:\n  {}", spec.name, differences.join("\n  ")),
    }
    explain_constraints(spec);
    Ok(())
}

pub async fn pause(client: &Client, name: &str) -> Result<()> {
    let running = client.pause(name).await?.summary.counts.running;
    tracing::info!("`{name}` is paused; {running} running trials go on, and its workers then wait");
    Ok(())
}

pub async fn delete(client: &Client, dir: &Path, name: &str, keeps_backup: bool) -> Result<()> {
    let uid = match client.study(name).await {
        Ok(study) => study.summary.uid,
        Err(error) if keeps_backup => return Err(error),
        // One that cannot be read is still listed.
        Err(error) => client.studies().await?.into_iter().find(|study| study.name == name).ok_or(error)?.uid,
    };
    let folder = StudyFolder::new(dir, &uid)?;
    let path = dir.join("deleted").join(format!("{uid}.jsonl"));
    if keeps_backup {
        let mut file = Vec::new();
        client.backup(name, |piece| std::io::Write::write_all(&mut file, piece).map_err(Kind::Other.at(&path))).await?;
        write_atomically(&path, &file)?;
    }
    client.delete(name).await?;
    let undo =
        if keeps_backup { format!("; `krige restore {}` brings it back", path.display()) } else { String::new() };
    tracing::info!("deleted study `{name}`{undo}");
    if folder.path().exists() {
        tracing::info!("its trials' folders are left in {}", folder.path().display());
    }
    Ok(())
}

pub async fn import(client: &Client, name: &str, path: &Path, options: ImportOptions) -> Result<()> {
    let imported = crate::import(client, name, path, options).await?;
    tracing::info!("{}: {}", path.display(), imported.counts());
    imported.taken.changes.iter().for_each(|change| tracing::info!("  {change}"));
    imported.taken.notes.iter().for_each(|note| tracing::warn!("{note}"));
    if imported.taken.repeats > 0 {
        tracing::info!("at points that had another result, where both now count: {}", imported.taken.repeats);
    }
    Ok(())
}

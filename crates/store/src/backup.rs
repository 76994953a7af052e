//! A whole study as JSON lines: one for the study, and one for each trial. Any store can take it in.

use std::io::BufRead;
use std::sync::Arc;

use krige_core::{Millis, Named, Origin, Pause, Provenance, Spec, StudyRecord, Trial, TrialState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{Fallible, StoreError};

const VERSION: u32 = 1;
const LONGEST_LINE: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Head {
    krige_backup: u32,
    uid: String,
    seed: u64,
    created_at: Millis,
    pause: Option<Pause>,
    exhausted: bool,
    #[serde(default)]
    provenance: Provenance,
    /// How many lines follow, so that a file cut short is known.
    trials: usize,
    spec: Value,
}

#[derive(Deserialize)]
struct AddedBy {
    added_by: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    trial: Trial<Named<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    added_by: Option<String>,
}

pub fn lines(record: StudyRecord, trials: Vec<Arc<Trial>>) -> impl Iterator<Item = Vec<u8>> {
    fn line(content: impl Serialize) -> Vec<u8> {
        let mut line = serde_json::to_vec(&content).expect("it is JSON");
        line.push(b'\n');
        line
    }
    let StudyRecord { uid, spec, seed, created_at, pause, exhausted, provenance } = record;
    let (krige_backup, count) = (VERSION, trials.len());
    let head =
        Head { krige_backup, uid, seed, created_at, pause, exhausted, provenance, trials: count, spec: spec.to_json() };
    let named = move |trial: Arc<Trial>| {
        line(Line { trial: trial.with_params(Named(&spec.space, &trial.params)), added_by: trial.added_by.clone() })
    };
    std::iter::once(line(head)).chain(trials.into_iter().map(named))
}

/// Reads a backup from pieces cut anywhere, and checks all that the state machine relies on.
#[derive(Default)]
pub struct Reader {
    unfinished: Vec<u8>,
    lines_read: usize,
    head: Option<(StudyRecord, usize)>,
    trials: Vec<Trial>,
}

impl Reader {
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), StoreError> {
        while bytes.read_until(b'\n', &mut self.unfinished).is_ok_and(|count| count > 0) {
            if self.unfinished.ends_with(b"\n") || self.unfinished.len() > LONGEST_LINE {
                self.lines_read += 1;
                let line = std::mem::take(&mut self.unfinished);
                self.take(&line).map_err(|error| StoreError(format!("line {}: {error}", self.lines_read)))?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(StudyRecord, Vec<Trial>), StoreError> {
        self.feed(b"\n")?;
        let (record, count) = self.head.ok_or_else(|| StoreError("the backup is empty".into()))?;
        if self.trials.len() != count {
            return Err(StoreError(format!("the backup should have {count} trials, but has {}", self.trials.len())));
        }
        Ok((record, self.trials))
    }

    fn take(&mut self, line: &[u8]) -> Fallible<()> {
        if line.len() > LONGEST_LINE {
            return Err(format!("it is longer than the limit of {LONGEST_LINE} bytes").into());
        }
        let line = str::from_utf8(line).map_err(|_| "it is not UTF-8 text; unpack a compressed backup first")?;
        match (line.trim_start_matches('\u{feff}').trim(), &self.head) {
            ("", _) => {}
            (line, None) => self.head = Some(read_head(line)?),
            (line, Some((record, _))) => self.trials.push(read_trial(line, &record.spec, self.trials.len() + 1)?),
        }
        Ok(())
    }
}

fn read_head(line: &str) -> Fallible<(StudyRecord, usize)> {
    let document: Value = serde_json::from_str(line).unwrap_or_default();
    if document["krige_backup"].as_u64().ok_or("this is not a file that `krige backup` wrote")? > VERSION.into() {
        return Err("a newer krige wrote this backup; upgrade krige to restore it".into());
    }
    let Head { uid, seed, created_at, pause, exhausted, provenance, trials, spec, .. } =
        serde_json::from_value(document)?;
    if !StudyRecord::is_uid(&uid) {
        return Err("the uid is malformed".into());
    }
    let spec = Arc::new(Spec::from_json(&spec, "")?);
    Ok((StudyRecord { uid, spec, seed, created_at, pause, exhausted, provenance }, trials))
}

fn read_trial(line: &str, spec: &Spec, id: usize) -> Fallible<Trial> {
    let trial: Trial<&RawValue> = serde_json::from_str(line).map_err(|error| match error.is_eof() {
        true => "the backup is cut short".to_owned(),
        false => error.to_string(),
    })?;
    if trial.id as usize != id {
        return Err(format!("trial {} stands where trial {id} should", trial.id).into());
    }
    let is_added = trial.origin == Origin::Added;
    let is_sound = match trial.state {
        TrialState::Completed => spec.losses(&trial.metrics).is_some(),
        TrialState::Failed => true,
        TrialState::Running => !is_added && !trial.attempts.is_empty(),
        TrialState::Queued | TrialState::Stopped | TrialState::Lost => !is_added,
    };
    if !is_sound || (is_added && trial.attempts.iter().any(|attempt| attempt.outcome.is_none())) {
        return Err(format!("trial {id} cannot be {} with such results and attempts", trial.state).into());
    }
    // Read apart, since a flattened field cannot borrow raw JSON.
    let added_by = if line.contains("\"added_by\"") { serde_json::from_str::<AddedBy>(line)?.added_by } else { None };
    let point = spec.space.place_json(trial.params.get())?;
    if trial.state == TrialState::Queued && !spec.allows(&point) {
        return Err(format!("trial {id} is queued, but outside the space").into());
    }
    Ok(Trial { added_by, ..trial.into_params(point) })
}

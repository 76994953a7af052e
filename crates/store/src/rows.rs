//! Studies and trials as the rows that both databases keep.

use std::sync::Arc;

use krige_core::{Named, Spec, StudyRecord, Trial};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::{from_str, to_string};

use crate::{Fallible, Found, Unreadable};

pub const READ_STUDIES: &str =
    "SELECT uid, name, spec, seed, created_at, pause, exhausted, provenance FROM studies ORDER BY created_at, name";
pub const WRITE_STUDY: &str = "
    INSERT INTO studies (uid, name, spec, seed, created_at, pause, exhausted, provenance)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
    ON CONFLICT (uid) DO UPDATE
        SET spec = excluded.spec, seed = excluded.seed, pause = excluded.pause, exhausted = excluded.exhausted,
            provenance = excluded.provenance";
pub const DELETE_STUDY: &str = "DELETE FROM studies WHERE uid = $1";
pub const READ_TRIALS: &str = "
    SELECT id, state, origin, params, metrics, attempts, progress, added_by FROM trials
    WHERE study = $1 AND id > $2 ORDER BY id LIMIT $3";

/// The statement that writes the trials in `$source`.
macro_rules! write_trials {
    ($source:literal) => {
        concat!(
            "INSERT INTO trials (study, id, state, origin, params, metrics, attempts, progress, added_by) ",
            $source,
            " ON CONFLICT (study, id) DO UPDATE SET state = excluded.state, params = excluded.params,
                metrics = excluded.metrics, attempts = excluded.attempts, progress = excluded.progress"
        )
    };
}
pub(crate) use write_trials;

pub type StudyRow = (String, String, String, i64, i64, Option<String>, bool, String);
pub type TrialRow = (i64, String, String, String, String, String, String, Option<String>);

fn word(variant: impl Serialize) -> Fallible<String> {
    Ok(serde_json::from_value(serde_json::to_value(variant)?)?)
}

fn variant<T: DeserializeOwned>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(word.into_deserializer())
}

pub fn study_row(record: &StudyRecord) -> Fallible<StudyRow> {
    Ok((
        record.uid.clone(),
        record.spec.name.clone(),
        record.spec.to_json().to_string(),
        record.seed.cast_signed(),
        record.created_at.cast_signed(),
        record.pause.map(word).transpose()?,
        record.exhausted,
        to_string(&record.provenance)?,
    ))
}

#[expect(clippy::result_large_err, reason = "a study is as large when it can be read")]
pub fn study((uid, name, spec, seed, created_at, pause, exhausted, provenance): StudyRow) -> Found {
    let seed = seed.cast_unsigned();
    let created_at = created_at.cast_unsigned();
    let read = || -> Fallible<StudyRecord> {
        Ok(StudyRecord {
            uid: uid.clone(),
            spec: Arc::new(Spec::from_json(&from_str(&spec)?, "")?),
            seed,
            created_at,
            pause: pause.as_deref().map(variant).transpose()?,
            exhausted,
            provenance: from_str(&provenance)?,
        })
    };
    read().map_err(|error| {
        let pause = pause.as_deref().and_then(|word| variant(word).ok());
        let provenance = from_str(&provenance).unwrap_or_default();
        Unreadable { uid, name, seed, created_at, pause, provenance, cause: error.to_string() }
    })
}

pub fn trial_row(trial: &Trial, spec: &Spec) -> Fallible<TrialRow> {
    Ok((
        trial.id.into(),
        word(trial.state)?,
        word(trial.origin)?,
        to_string(&Named(&spec.space, &trial.params))?,
        to_string(&trial.metrics)?,
        to_string(&trial.attempts)?,
        to_string(&trial.progress)?,
        trial.added_by.clone(),
    ))
}

pub fn trial(row: TrialRow, spec: &Spec) -> Fallible<Trial> {
    let (id, state, origin, params, metrics, attempts, progress, added_by) = row;
    Ok(Trial {
        id: id.try_into()?,
        state: variant(&state)?,
        origin: variant(&origin)?,
        params: spec.space.place_json(&params)?,
        metrics: from_str(&metrics)?,
        attempts: from_str(&attempts)?,
        progress: from_str(&progress)?,
        added_by,
        estimate: Default::default(),
    })
}

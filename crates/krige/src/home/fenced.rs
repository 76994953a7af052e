//! A directory's store, which answers only while its claim stands.

use std::sync::Arc;

use krige_core::{Changes, StudyRecord, Trial};
use krige_store::{Found, Sqlite, Store, StoreError};

use super::Claim;

pub struct Fenced {
    pub store: Sqlite,
    pub claim: Arc<Claim>,
}

impl Fenced {
    fn checked<T>(&mut self, call: impl FnOnce(&mut Sqlite) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let Self { store, claim } = self;
        let check =
            || claim.file().map(drop).map_err(|error| StoreError(format!("{}: {error}", claim.store.display())));
        // Checking first as well bounds what a deposed owner still writes, so that its successor's copy settles.
        check()?;
        let answer = call(store)?;
        check().map(|()| answer)
    }
}

impl Store for Fenced {
    fn studies(&mut self) -> Result<Vec<Found>, StoreError> {
        self.checked(Sqlite::studies)
    }

    fn trials(&mut self, study: &StudyRecord) -> Result<Vec<Trial>, StoreError> {
        self.checked(|store| store.trials(study))
    }

    fn delete(&mut self, uid: &str) -> Result<(), StoreError> {
        self.checked(|store| store.delete(uid))
    }

    fn commit(&mut self, changes: &[Changes]) -> Result<(), StoreError> {
        self.checked(|store| store.commit(changes))
    }
}

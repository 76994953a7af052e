//! How long a coordinator may trust that the store is still its own.

use std::sync::{Arc, RwLock};

use tokio::time::Instant;
use tonic::Status;

use crate::UNPOISONED;

/// It is checked before every reply, so a coordinator that wakes from a freeze says nothing stale.
/// By default it has no end.
#[derive(Clone, Default)]
pub struct Tenure(Arc<RwLock<Option<Instant>>>);

impl Tenure {
    pub fn until(end: Instant) -> Self {
        Self(Arc::new(RwLock::new(Some(end))))
    }

    pub fn extend(&self, end: Instant) {
        *self.0.write().expect(UNPOISONED) = Some(end);
    }

    pub(crate) fn holds(&self) -> bool {
        self.0.read().expect(UNPOISONED).is_none_or(|end| Instant::now() < end)
    }

    pub(crate) fn check(&self) -> Result<(), Status> {
        self.holds()
            .then_some(())
            .ok_or_else(|| Status::unavailable("the coordinator cannot renew its hold on the store"))
    }
}

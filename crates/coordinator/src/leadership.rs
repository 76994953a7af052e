//! Leads or stands by, as the election on a shared database decides.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use krige_store::{Database, Election, LEASE, Postgres, Standing};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{Coordinator, Tenure, UNPOISONED};

const ROUND_INTERVAL: Duration = Duration::from_millis(500);

struct Term {
    epoch: i64,
    tenure: Tenure,
    /// A connection has broken. The next may reach a replica that lags, so no study in memory can be trusted.
    is_cut_off: Arc<AtomicBool>,
    /// The studies load beside the rounds, which must go on meanwhile. Dropping this ends the loading.
    _loading: JoinSet<()>,
}

impl Coordinator {
    /// Takes part in the election until `leaving` is cancelled. `on_change` hears the coordinators' addresses
    /// whenever they or this one's role change, and whether it leads.
    pub async fn campaign(
        self: &Arc<Self>,
        election: &mut Election,
        database: &Database,
        leaving: &CancellationToken,
        mut on_change: impl FnMut(&Standing),
    ) {
        let (mut term, mut known) = (None::<Term>, None);
        loop {
            let lease_end = Instant::now() + LEASE;
            let starts_over = term.as_ref().is_none_or(|term| term.is_cut_off.load(Ordering::Relaxed));
            if starts_over {
                election.start_over();
            }
            let Some(standing) = leaving.run_until_cancelled(election.round()).await else { return };
            match &standing {
                Ok(Standing { epoch: Some(epoch), .. }) => match &term {
                    Some(term) if term.epoch == *epoch && !starts_over => term.tenure.extend(lease_end),
                    _ => term = Some(self.begin_term(database, *epoch, lease_end)),
                },
                Ok(Standing { addresses, .. }) => {
                    term = None;
                    self.stand_by(format!("this coordinator stands by for {}", addresses.first().map_or("", |a| a)));
                }
                Err(error) => {
                    term = None;
                    self.stand_by(format!("the coordinator has lost its store: {error}"));
                }
            }
            match standing {
                Ok(standing) if known.as_ref() != Some(&standing) => {
                    *self.peers.write().expect(UNPOISONED) = standing.addresses.join(",").parse().ok();
                    on_change(known.insert(standing));
                }
                Err(error) if known.take().is_some() => tracing::error!("{error}; still trying"),
                _ => {}
            }
            leaving.run_until_cancelled(sleep(ROUND_INTERVAL)).await;
        }
    }

    fn begin_term(self: &Arc<Self>, database: &Database, epoch: i64, lease_end: Instant) -> Term {
        let tenure = Tenure::until(lease_end);
        let is_cut_off = Arc::new(AtomicBool::new(false));
        let mut loading = JoinSet::new();
        loading.spawn(self.clone().load(database.clone(), epoch, tenure.clone(), is_cut_off.clone()));
        Term { epoch, tenure, is_cut_off, _loading: loading }
    }

    async fn load(self: Arc<Self>, database: Database, epoch: i64, tenure: Tenure, is_cut_off: Arc<AtomicBool>) {
        let store = Box::new(Postgres::new(&database, epoch, is_cut_off.clone()));
        if let Err(error) = self.lead(Some(store), tenure, &[]).await {
            tracing::error!("the studies cannot be read: {error}");
            self.stand_by(format!("the coordinator cannot read its store: {error}"));
            sleep(4 * ROUND_INTERVAL).await;
            is_cut_off.store(true, Ordering::Relaxed);
        }
    }
}

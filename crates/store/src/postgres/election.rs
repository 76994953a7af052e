//! Chooses the leader among the coordinators of a database, by leases on the database's clock.

use std::time::Duration;

use sqlx::{PgConnection, query, query_as, query_scalar};

use super::database::{Database, Line};
use crate::{Fallible, StoreError};

/// How long a coordinator keeps its place after the start of its last round.
pub const LEASE: Duration = Duration::from_secs(6);
const LONGEST_ROUND: Duration = Duration::from_secs(3);

/// A frozen leader may hold the leader row in the middle of a transaction, which it must not finish anyway.
const EVICT: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = 'leader'::regclass AND datname = current_database() AND usename = current_user
        AND mode = 'RowExclusiveLock' AND xact_start < now() - interval '1 second'";

#[derive(Debug, PartialEq, Eq)]
pub struct Standing {
    /// Set if this coordinator leads.
    pub epoch: Option<i64>,
    /// Every coordinator's address, the leader's first.
    pub addresses: Vec<String>,
}

pub struct Election {
    line: Line,
    address: String,
    id: Option<i64>,
    needs_new_epoch: bool,
}

impl Election {
    pub fn new(database: &Database, address: &str) -> Self {
        Self { line: database.line(), address: address.to_owned(), id: None, needs_new_epoch: false }
    }

    /// Has the next round move on to a new epoch if this coordinator leads, which shuts out its own earlier writes.
    pub fn start_over(&mut self) {
        self.needs_new_epoch = true;
    }

    /// Renews this coordinator's lease, and takes the lead if nobody has it.
    pub async fn round(&mut self) -> Result<Standing, StoreError> {
        let Self { line, address, id, needs_new_epoch } = self;
        line.within(LONGEST_ROUND, async |connection| {
            let me = *id.insert(renew(connection, *id, address).await?);
            query("DELETE FROM coordinators WHERE expires_at < now()").execute(&mut *connection).await?;
            let mut members = members(connection).await?;
            if let Some(&(first, _, leads, epoch)) = members.first()
                && (!leads || (first == me && *needs_new_epoch))
            {
                query(EVICT).execute(&mut *connection).await?;
                let take = query("UPDATE leader SET epoch = epoch + 1, coordinator = $1 WHERE epoch = $2");
                take.bind(me).bind(epoch).execute(&mut *connection).await?;
                members = self::members(connection).await?;
            }
            *needs_new_epoch = false;
            let epoch = members.first().filter(|&&(id, _, leads, _)| leads && id == me).map(|member| member.3);
            Ok(Standing { epoch, addresses: members.into_iter().map(|member| member.1).collect() })
        })
        .await
    }

    /// Gives up the lease, so that another coordinator need not wait for its end.
    pub async fn resign(&mut self) -> Result<(), StoreError> {
        let leave = query("DELETE FROM coordinators WHERE id = $1").bind(self.id.take());
        self.line.within(LONGEST_ROUND, async |connection| Ok(leave.execute(connection).await.map(drop)?)).await
    }
}

async fn renew(connection: &mut PgConnection, id: Option<i64>, address: &str) -> Fallible<i64> {
    let renew = query_scalar("UPDATE coordinators SET expires_at = now() + $2 WHERE id = $1 RETURNING id");
    if let Some(id) = renew.bind(id).bind(LEASE).fetch_optional(&mut *connection).await? {
        return Ok(id);
    }
    let join = query_scalar("INSERT INTO coordinators (address, expires_at) VALUES ($1, now() + $2) RETURNING id");
    Ok(join.bind(address).bind(LEASE).fetch_one(connection).await?)
}

/// Each one's id and address, whether it leads, and the epoch.
async fn members(connection: &mut PgConnection) -> Fallible<Vec<(i64, String, bool, i64)>> {
    let list = "SELECT id, address, id IS NOT DISTINCT FROM coordinator AS leads, epoch
                FROM coordinators, leader ORDER BY leads DESC, id";
    Ok(query_as(list).fetch_all(connection).await?)
}

//! Connections to one database, and its schema.

use std::fmt;
use std::time::Duration;

use krige_core::did_you_mean;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection, PgConnection, query, query_scalar, raw_sql};
use tokio::time::timeout;
use url::Url;

use crate::{Fallible, StoreError, migrations_after};

/// A schema of its own, since Optuna's tables have the same names as ours.
/// The rest bounds how long a frozen coordinator holds its locks, and keeps a commit durable whatever the default is.
const SETTINGS: &str = "
    SET search_path = krige; SET idle_in_transaction_session_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const OPTIONS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "application_name",
];
const CONNECTING: Duration = Duration::from_secs(5);
const PREPARING: Duration = Duration::from_secs(600);

/// Where a database is. It is displayed without the password.
#[derive(Clone)]
pub struct Database(PgConnectOptions);

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.0.get_socket().map_or(self.0.get_host().into(), |socket| socket.display().to_string());
        let name = self.0.get_database().unwrap_or(self.0.get_username());
        write!(formatter, "PostgreSQL at {place}:{}/{name}", self.0.get_port())
    }
}

impl Database {
    /// What `url` leaves out comes from `PGPASSWORD` and its kin, and from `~/.pgpass`.
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let malformed = |cause: &str| StoreError(format!("a store is written postgres://USER@HOST/DATABASE; {cause}"));
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(malformed("for SQLite, give only --dir"));
        }
        // Otherwise a part of the password would be taken for the host, and be looked up and logged.
        let is_whole = |url: &Url| {
            url.fragment().is_none()
                && !url.path().contains('@')
                && !url.query_pairs().any(|(key, _)| key.contains('@'))
        };
        let url = Url::parse(url).ok().filter(is_whole);
        let url = url.ok_or_else(|| malformed("check the port, and percent-encode any of @ / ? # in the password"))?;
        // sqlx would log one that it does not know with its value, and go on without it.
        if let Some((key, _)) = url.query_pairs().find(|(key, _)| !OPTIONS.contains(&&**key)) {
            return Err(StoreError(format!(
                "the store has an unknown option `{key}`; {}",
                did_you_mean(&key, OPTIONS)
            )));
        }
        let mut options = PgConnectOptions::from_url(&url).map_err(|error| malformed(&error.to_string()))?;
        // libpq then checks the certificate, and sqlx would not.
        if matches!(options.get_ssl_mode(), PgSslMode::Require)
            && url.query_pairs().any(|(key, _)| key == "sslrootcert")
        {
            options = options.ssl_mode(PgSslMode::VerifyCa);
        }
        Ok(Self(options.application_name("krige").disable_statement_logging()))
    }

    pub(super) fn line(&self) -> Line {
        Line { database: self.clone(), connection: None }
    }

    /// Creates the schema, or brings its format up to date.
    pub async fn prepare(&self) -> Result<(), StoreError> {
        self.line().within(PREPARING, migrate).await
    }

    /// The secret of that name, which is `proposal` if there was none.
    pub async fn secret(&self, name: &str, proposal: &str) -> Result<String, StoreError> {
        let keep = "INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING value";
        let keep = query_scalar(keep).bind(name).bind(proposal);
        self.line().within(CONNECTING, async |connection| Ok(keep.fetch_one(connection).await?)).await
    }
}

async fn migrate(connection: &mut PgConnection) -> Fallible<()> {
    let encoding: String = query_scalar("SHOW server_encoding").fetch_one(&mut *connection).await?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        return Err(format!("its encoding, {encoding}, cannot hold every name; create it with ENCODING 'UTF8'").into());
    }
    let mut transaction = connection.begin().await?;
    // Coordinators may start together. The key is "krige" in ASCII.
    raw_sql("SELECT pg_advisory_xact_lock(x'6b72696765'::bigint)").execute(&mut *transaction).await?;
    // Creating a schema takes a right that its owner may lack, even with IF NOT EXISTS.
    for (is_missing, creation) in [
        ("SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'krige')", "CREATE SCHEMA krige"),
        ("SELECT to_regclass('krige.format') IS NULL", include_str!("shared.sql")),
    ] {
        if query_scalar(is_missing).fetch_one(&mut *transaction).await? {
            raw_sql(creation).execute(&mut *transaction).await?;
        }
    }
    let version: i32 = query_scalar("SELECT version FROM format").fetch_one(&mut *transaction).await?;
    for (migration, reached) in migrations_after(version.try_into()?)? {
        raw_sql(migration).execute(&mut *transaction).await?;
        query("UPDATE format SET version = $1").bind(reached.cast_signed()).execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}

/// A connection that is made when it is needed, and dropped after any failure.
pub(super) struct Line {
    database: Database,
    connection: Option<PgConnection>,
}

impl Line {
    pub async fn within<T>(
        &mut self,
        limit: Duration,
        work: impl AsyncFnOnce(&mut PgConnection) -> Fallible<T>,
    ) -> Result<T, StoreError> {
        let attempt = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => {
                    let mut connection = timeout(CONNECTING, self.database.0.connect()).await.map_err(silent)??;
                    raw_sql(SETTINGS).execute(&mut connection).await?;
                    connection
                }
            };
            let answer = work(&mut connection).await?;
            self.connection = Some(connection);
            Fallible::Ok(answer)
        };
        let result = timeout(limit, attempt).await.unwrap_or_else(|elapsed| Err(silent(elapsed).into()));
        result.map_err(|error| self.explain(&*error))
    }

    pub fn explain(&self, error: &(dyn std::error::Error + 'static)) -> StoreError {
        let said = error.downcast_ref().and_then(sqlx::Error::as_database_error);
        let advice = match said.and_then(|said| said.code()).as_deref() {
            Some("42501") => "; the role must own the schema `krige`, or have CREATE on the database",
            _ => "",
        };
        let cause = said.map_or_else(|| error.to_string(), |said| said.message().into());
        StoreError(format!("{}: {cause}{advice}", self.database))
    }
}

fn silent(_: tokio::time::error::Elapsed) -> &'static str {
    "it does not answer"
}

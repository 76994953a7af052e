//! A PostgreSQL server of one test's own.
#![allow(dead_code, reason = "each test program uses a part")]

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

pub const PASSWORD: &str = "s3cret-word";

pub struct Server {
    folder: tempfile::TempDir,
    /// What comes before each of its commands, such as `ip netns exec NAME`.
    wrapper: Vec<String>,
    host: String,
    port: u16,
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Server {
    pub fn start() -> Self {
        Self::start_under(&[], "127.0.0.1")
    }

    pub fn start_under(wrapper: &[&str], host: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut wrapper: Vec<String> = wrapper.iter().map(|word| word.to_string()).collect();
        // It refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o777)).unwrap();
            wrapper.extend(["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"].map(String::from));
        }
        std::fs::write(folder.path().join("password"), PASSWORD).unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, wrapper, host: host.into(), port };
        let options = ["-U", "krige", "-E", "UTF8", "--no-sync", "--pwfile", "password", "-A", "scram-sha-256"];
        succeed(server.program("initdb").args(options));
        std::fs::write(server.data().join("pg_hba.conf"), "host all,replication all samenet scram-sha-256\n").unwrap();
        server.resume();
        server
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new("env");
        command.args(&self.wrapper).arg(name).current_dir(&self.folder).env("PGDATA", self.data());
        command
    }

    pub fn url(&self) -> String {
        format!("postgres://krige:{PASSWORD}@{}:{}/postgres", self.host, self.port)
    }

    pub fn resume(&self) {
        let options = format!("-h {} -p {} -k ''", self.host, self.port);
        succeed(self.program("pg_ctl").args(["start", "-w", "-l", "log", "-o", &options]));
    }

    /// With no checkpoint, as in a crash.
    pub fn crash(&self) {
        succeed(self.program("pg_ctl").args(["stop", "-m", "immediate"]));
    }

    /// A copy of the database as it is now, which hears of no later commit.
    pub fn replica(&self) -> PathBuf {
        let copy = self.folder.path().join("replica");
        succeed(self.program("pg_basebackup").args(["--no-sync", "-c", "fast", "-d", &self.url(), "-D"]).arg(&copy));
        copy
    }

    /// The server crashes, and `replica` takes over its address.
    pub fn promote(&self, replica: PathBuf) {
        self.crash();
        std::fs::rename(self.data(), self.folder.path().join("former")).unwrap();
        std::fs::rename(replica, self.data()).unwrap();
        self.resume();
    }

    pub fn psql(&self) -> Command {
        let mut psql = self.program("psql");
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url()]);
        psql
    }

    pub fn sql(&self, text: &str) -> String {
        succeed(self.psql().args(["-c", text])).trim().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.program("pg_ctl").args(["stop", "-m", "immediate"]).output();
    }
}

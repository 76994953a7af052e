//! A scratch directory, and the krige processes that run in it.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const ONE_FLOAT: &str = r#"x = { type = "float", low = 0, high = 1 }"#;

pub const COUNTED: &str = "sh -c 'echo {trial_id} >> ran; echo loss={x}'";
/// Starts, and then waits for the file `go`.
pub const GATED: &str =
    "sh -c 'echo {trial_id} >> ran; until [ -e go ]; do sleep 0.02; done; echo {trial_id} >> ended; echo loss={x}'";

pub struct Lab(tempfile::TempDir);

pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

#[derive(Debug)]
pub struct Exit {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Lab {
    /// With the study `s` in s.toml, which minimises `loss`.
    pub fn new(settings: &str, params: &str) -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        lab.write_study(settings, params);
        lab
    }

    pub fn write_study(&self, settings: &str, params: &str) {
        self.write("s.toml", &format!("{settings}\n[objectives]\nloss = 'minimize'\n[params]\n{params}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_lines(&self, name: &str, count: usize) {
        eventually(name, || (self.read(name).lines().count() >= count).then_some(()));
    }

    /// `line` is split as a shell would, and leading `NAME=value` words set the environment.
    pub fn start(&self, line: &str) -> Process {
        self.start_under(&[], line)
    }

    /// As on another machine, whose locks are its own.
    pub fn start_on(&self, host: &str, line: &str) -> Process {
        let rename = format!(r#"hostname {host} && exec "$0" "$@""#);
        self.start_under(&["unshare", "--user", "--map-root-user", "--uts", "sh", "-c", &rename], line)
    }

    /// `wrapper` must replace itself with the command that follows it.
    pub fn start_under(&self, wrapper: &[&str], line: &str) -> Process {
        let words = shlex::split(line).unwrap();
        let (variables, arguments) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let [stdout, stderr] = [(); 2].map(|()| self.path(&format!("{:x}.output", rand::random::<u64>())));
        let program = [wrapper, &[env!("CARGO_BIN_EXE_krige")]].concat();
        let mut command = Command::new(program[0]);
        command.args(&program[1..]);
        command.args(arguments).current_dir(self.0.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(variables.iter().map(|word| word.split_once('=').unwrap()));
        command.stdin(Stdio::null()).stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        // SAFETY: one system call. It undoes any `nohup` that the tests themselves run under.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            });
        }
        Process { child: command.spawn().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> Exit {
        self.start(line).exits(code)
    }

    #[track_caller]
    pub fn serve(&self, line: &str) -> Process {
        let process = self.start(line);
        process.says("serving at");
        process
    }

    #[track_caller]
    pub fn trials(&self) -> Vec<Value> {
        json_lines(&self.run("export s", 0).stdout)
    }

    #[track_caller]
    pub fn states(&self) -> Vec<String> {
        self.trials().iter().map(|trial| trial["state"].as_str().unwrap().to_owned()).collect()
    }

    pub fn connection(&self) -> krige_client::Connection {
        serde_json::from_str(&self.read(".krige/connection.json")).unwrap()
    }

    #[track_caller]
    pub fn why(&self) -> String {
        json_lines(&self.run("status s --json", 0).stdout)[0]["reason"].as_str().unwrap().to_owned()
    }

    /// Runs a shell command here, and returns its output.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        crate::postgres::succeed(Command::new("sh").args(["-ec", script]).current_dir(self.0.path()))
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        eventually(text, || self.log().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn ends(mut self) -> Exit {
        let status = eventually("krige to exit", || self.child.try_wait().unwrap());
        let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        Exit { code: status.code(), stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Exit {
        let exit = self.ends();
        assert_eq!(exit.code, Some(code), "{}", exit.stderr);
        exit
    }

    /// Returns its log.
    pub fn killed(self) -> String {
        self.signal(Signal::KILL);
        self.ends().stderr
    }
}

/// With SIGKILL, as when a machine vanishes.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Exit {
    #[track_caller]
    pub fn says(&self, text: &str) {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
    }
}

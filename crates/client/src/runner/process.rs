//! A trial's process and its descendants.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::keeper::{self, END_ALL};
use super::log::Log;

/// What is in the pipes must be read even on a slow disk, but a process that cannot be killed may never close them.
const LAST_READ: Duration = Duration::from_secs(5);

/// Dropping it kills the trial and all its descendants.
pub struct Process {
    /// The trial's keeper, which ends as the trial did.
    child: Child,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(END_ALL);
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let worker = getpid();
        // SAFETY: it neither allocates nor locks.
        unsafe { command.pre_exec(move || keeper::interpose(worker)) };
        Ok(Self { child: command.spawn()? })
    }

    fn signal(&self, signal: Signal) {
        if let Some(keeper) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(keeper, signal);
        }
    }

    /// Logs all output, and passes stdout to `read`, until the process exits. If `stop` comes first, the process gets
    /// that signal and, after `grace`, SIGKILL; and the cause that `stop` gave is returned.
    pub async fn supervise<Cause>(
        mut self,
        log: &mut Log,
        mut read: impl FnMut(&[u8]),
        stop: impl Future<Output = (Signal, Cause)>,
        grace: impl Future<Output = ()>,
    ) -> io::Result<Result<ExitStatus, Cause>> {
        let (mut stdout, mut stderr) = self.child.stdout.take().zip(self.child.stderr.take()).expect("both are piped");
        let pump = async {
            let (mut out, mut err) = (vec![0; 1 << 16], vec![0; 1 << 16]);
            let (mut out_count, mut err_count) = (1, 1);
            while out_count + err_count > 0 {
                tokio::select! {
                    biased;
                    count = stdout.read(&mut out), if out_count > 0 => {
                        out_count = count.unwrap_or(0);
                        read(&out[..out_count]);
                        log.write(&out[..out_count]).await;
                    }
                    count = stderr.read(&mut err), if err_count > 0 => {
                        err_count = count.unwrap_or(0);
                        log.write(&err[..err_count]).await;
                    }
                }
            }
        };
        let exit = async {
            let (signal, cause) = tokio::select! {
                status = self.child.wait() => return status.map(Ok),
                stop = stop => stop,
            };
            self.signal(signal);
            tokio::select! {
                _ = self.child.wait() => {}
                () = grace => self.signal(END_ALL),
            }
            self.child.wait().await?;
            Ok(Err(cause))
        };
        tokio::pin!(pump, exit);
        let ending = tokio::select! {
            () = &mut pump => return exit.await,
            ending = &mut exit => ending,
        };
        let _ = timeout(LAST_READ, pump).await;
        ending
    }
}

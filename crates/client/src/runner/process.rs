//! A trial's process and its descendants.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::log::Log;

/// How long descendants may hold the pipes after the process has gone, as a `tee` does while it flushes.
const LINGER: Duration = Duration::from_millis(250);

/// Dropping it kills the whole process group.
pub struct Process {
    child: Child,
    group: Pid,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        let child = command.spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id as i32)).expect("a new child has an id");
        Ok(Self { child, group })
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
            let _ = kill_process_group(self.group, signal);
            tokio::select! {
                _ = self.child.wait() => {}
                () = grace => drop(kill_process_group(self.group, Signal::KILL)),
            }
            self.child.wait().await?;
            Ok(Err(cause))
        };
        tokio::pin!(pump, exit);
        let ending = tokio::select! {
            () = &mut pump => return exit.await,
            ending = &mut exit => ending,
        };
        tokio::select! {
            () = &mut pump => return ending,
            () = sleep(LINGER) => drop(kill_process_group(self.group, Signal::KILL)),
        }
        // What is in the pipes must be read even on a slow disk, but a descendant that left the group may never close them.
        let _ = timeout(20 * LINGER, pump).await;
        ending
    }
}

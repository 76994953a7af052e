//! A process between the worker and a trial, which sees to it that no descendant of the trial outlives either.
//!
//! Linux hands it every orphan below it, whatever session they are in, and tells it when the worker dies. It is a fork
//! of a threaded process that never calls `exec`, so nothing here may allocate, lock or panic.

use std::ffi::CStr;
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags, RawDir, open, openat};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions, WaitStatus};

/// From the worker, this has the keeper kill all that it keeps. Other signals are passed to the trial's group.
pub const END_ALL: Signal = Signal::ALARM;
/// How long descendants may go on after the trial's process, as a `tee` does while it flushes.
const LINGER: Duration = Duration::from_millis(250);
/// A process that is stuck in a driver, or is another user's, cannot be killed, and must not hold its slot for ever.
const LONGEST_SWEEP: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(2);

/// Splits a freshly forked child of `worker` in two. It returns only in the new half, which goes on to be the trial.
pub fn interpose(worker: Pid) -> io::Result<()> {
    // SAFETY: zeros are valid signal sets, and this process has one thread, so it may fork.
    let (all, usual, forked, keeper) = unsafe {
        let (mut all, mut usual) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut usual);
        let keeper = process::getpid();
        process::set_child_subreaper(Some(keeper))?;
        process::set_parent_process_death_signal(Some(Signal::CHILD))?;
        (all, usual, libc::fork(), keeper)
    };
    if forked < 0 {
        return Err(io::Error::last_os_error());
    }
    let Some(trial) = Pid::from_raw(forked) else {
        process::setpgid(None, None)?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // SAFETY: `usual` was filled in above.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &usual, null_mut()) };
        return Ok(());
    };
    // Both halves do this, so that the group exists whichever runs first.
    let _ = process::setpgid(Some(trial), Some(trial));
    // `pkill -9 krige` must not take the keepers with the worker. Nor may a core dump hold the worker's token.
    let _ = rustix::thread::set_name(c"trial-keeper");
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    close_descriptors();
    let mut family = Family { keeper, trial, status: None };
    family.watch(worker, &all);
    family.sweep();
    exit_as(family.status)
}

struct Family {
    keeper: Pid,
    trial: Pid,
    status: Option<WaitStatus>,
}

impl Family {
    /// Collects the children that have ended, and returns whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) if child == self.trial => self.status = Some(status),
                Ok(Some(_)) => {}
                waited => return waited.is_ok(),
            }
        }
    }

    fn watch(&mut self, worker: Pid, signals: &libc::sigset_t) {
        while self.reap() && self.status.is_none() {
            if process::getppid() != Some(worker) {
                return;
            }
            // SAFETY: zeros are a valid `siginfo_t`, and one that a process sent has a pid.
            let (signal, sender) = unsafe {
                let mut info = zeroed();
                (libc::sigtimedwait(signals, &mut info, null()), info.si_pid())
            };
            // A scheduler that signals every process has reached the trial already.
            match Signal::from_named_raw(signal).filter(|_| sender == worker.as_raw_pid()) {
                Some(END_ALL) => return,
                Some(Signal::CHILD) | None => {}
                Some(signal) => drop(process::kill_process_group(self.trial, signal)),
            }
        }
        let ended = Instant::now();
        while self.reap() && ended.elapsed() < LINGER {
            std::thread::sleep(POLL);
        }
    }

    /// Kills generation after generation, since each one's orphans become the keeper's children.
    fn sweep(&mut self) {
        let began = Instant::now();
        while self.reap() && began.elapsed() < LONGEST_SWEEP {
            let _ = process::kill_process_group(self.trial, Signal::KILL);
            for_each_number(c"/proc", |folder, name, number| {
                if parent_of(folder, name) == Some(self.keeper.as_raw_pid()) {
                    Pid::from_raw(number).map(|child| process::kill_process(child, Signal::KILL));
                }
            });
            std::thread::sleep(POLL);
        }
    }
}

/// Visits the entries of a folder whose names are numbers.
fn for_each_number(path: &CStr, mut visit: impl FnMut(&OwnedFd, &CStr, i32)) {
    let Ok(folder) = open(path, OFlags::DIRECTORY, Mode::empty()) else { return };
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Some(number) = entry.file_name().to_str().ok().and_then(|name| name.parse().ok()) {
            visit(&folder, entry.file_name(), number);
        }
    }
}

/// The keeper must hold neither the worker's lock and sockets nor the trials' pipes.
fn close_descriptors() {
    for_each_number(c"/proc/self/fd", |folder, _, descriptor| {
        if descriptor != folder.as_raw_fd() {
            // SAFETY: their owners are never used or dropped in this process.
            unsafe { libc::close(descriptor) };
        }
    });
}

fn parent_of(processes: &OwnedFd, name: &CStr) -> Option<i32> {
    let folder = openat(processes, name, OFlags::DIRECTORY, Mode::empty()).ok()?;
    let mut line = [0; 256];
    let length = rustix::io::read(openat(&folder, c"stat", OFlags::RDONLY, Mode::empty()).ok()?, &mut line).ok()?;
    // It reads `pid (name) state parent ...`, and the name may hold anything.
    let after_name = line.get(..length)?.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// The worker takes the keeper's end for the trial's.
fn exit_as(status: Option<WaitStatus>) -> ! {
    let signal = status.map_or(Some(libc::SIGKILL), WaitStatus::terminating_signal);
    // SAFETY: these calls only end the process.
    unsafe {
        if let Some(signal) = signal {
            let mut only = zeroed();
            libc::sigaddset(&mut only, signal);
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &only, null_mut());
            libc::kill(libc::getpid(), signal);
        }
        libc::_exit(status.and_then(WaitStatus::exit_status).unwrap_or(1))
    }
}

//! The time of day, as the studies see it.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use krige_core::Millis;
use rustix::time::{ClockId, clock_gettime};

/// It counts time in which the machine slept, and nobody can set it.
fn since_boot() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

/// The system's clock is read once, so that a step in it, either way, changes no duration, timeout or limit.
pub fn wall_clock() -> Millis {
    static BOOTED_AT: LazyLock<Duration> =
        LazyLock::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(since_boot()));
    (*BOOTED_AT + since_boot()).as_millis() as Millis
}

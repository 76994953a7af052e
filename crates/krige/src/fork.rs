//! Keeps a directory's lock and socket out of forked children, as Python makes them.
//!
//! A child that outlived its parent would otherwise hold both, and serve nobody.

use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Mutex, Once};

static KEPT: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

/// While this lives, a forked child closes the descriptor. Drop it before the descriptor's owner.
pub struct NotInherited(RawFd);

extern "C" fn close_in_child() {
    // If another thread held the lock at the fork, it is never released here.
    if let Ok(mut kept) = KEPT.try_lock() {
        // SAFETY: their owners are never used or dropped in a child, which lacks the threads that they need.
        kept.drain(..).for_each(|descriptor| unsafe { rustix::io::close(descriptor) });
    }
}

impl NotInherited {
    pub fn new(owner: &impl AsRawFd) -> Self {
        static REGISTER: Once = Once::new();
        // SAFETY: the handler neither blocks nor allocates.
        REGISTER.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(close_in_child));
        });
        KEPT.lock().expect("nothing panics under this lock").push(owner.as_raw_fd());
        Self(owner.as_raw_fd())
    }
}

impl Drop for NotInherited {
    fn drop(&mut self) {
        KEPT.lock().expect("nothing panics under this lock").retain(|&descriptor| descriptor != self.0);
    }
}

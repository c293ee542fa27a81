//! Catches SIGINT and SIGTERM while any run wants them, unless the application handles or ignores them.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use libc::{SA_RESETHAND, SA_RESTART, SIG_DFL, SIGINT, SIGTERM, sighandler_t};

use crate::base::lock;

static CAUGHT: AtomicUsize = AtomicUsize::new(0);

static CATCHERS: Mutex<usize> = Mutex::new(0);

extern "C" fn count(_signal: c_int) {
    CAUGHT.fetch_add(1, Relaxed);
}

/// While one lives, the first signal of each kind is only counted. The second has its usual effect.
pub(super) struct Signals {
    caught_before: usize,
}

impl Signals {
    pub(super) fn catch() -> Self {
        let (mut catchers, caught_before) = (lock(&CATCHERS), CAUGHT.load(Relaxed));
        *catchers += 1;
        replace_handler(SIG_DFL, count as *const () as sighandler_t);
        Self { caught_before }
    }

    pub(super) fn have_come(&self) -> bool {
        CAUGHT.load(Relaxed) != self.caught_before
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        let mut catchers = lock(&CATCHERS);
        *catchers -= 1;
        if *catchers == 0 {
            replace_handler(count as *const () as sighandler_t, SIG_DFL);
        }
    }
}

fn replace_handler(old: sighandler_t, new: sighandler_t) {
    // Miri has no signals.
    for signal in [SIGINT, SIGTERM].into_iter().filter(|_| !cfg!(miri)) {
        // SAFETY: all zeros are a valid `sigaction`, with an empty mask. The calls fail only for an invalid signal, and
        // `count` does nothing that a signal handler must not.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == old {
                (action.sa_sigaction, action.sa_flags) = (new, SA_RESETHAND | SA_RESTART);
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }
}

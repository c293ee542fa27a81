//! Keeps the calls that wait for a whole device, such as `hipFree`, apart from stream capture on other threads.

use std::cell::Cell;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// While one of these lives, no other thread captures through this crate.
///
/// The owner types take it for themselves. Holds may nest and overlap, but a thread that begins a
/// capture while it has one waits forever.
#[derive(Debug)]
#[must_use = "captures are held off only while the guard lives"]
pub struct NoCapture {
    _shared: Option<RwLockReadGuard<'static, ()>>,
}

impl NoCapture {
    /// Waits for another thread's capture to end, and holds off the next.
    pub fn hold() -> Self {
        Self { _shared: (!IS_CAPTURING.get()).then(|| GATE.read_recursive()) }
    }
}

/// The right to capture, which one thread has at a time.
#[derive(Debug)]
pub(crate) struct CaptureTurn {
    _exclusive: RwLockWriteGuard<'static, ()>,
}

impl CaptureTurn {
    pub(crate) fn take() -> Self {
        let turn = Self { _exclusive: GATE.write() };
        IS_CAPTURING.set(true);
        turn
    }
}

impl Drop for CaptureTurn {
    fn drop(&mut self) {
        IS_CAPTURING.set(false);
    }
}

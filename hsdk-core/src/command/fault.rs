//! A failure of recorded work, and who may be behind it.

use crate::base::{Error, Failure};

/// A failure while a recording is prepared, captured or replayed.
pub(crate) struct Fault {
    /// The members that may be at fault. Empty if none stands out.
    pub(crate) suspects: Vec<usize>,
    pub(crate) failure: Failure,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { suspects: Vec::new(), failure }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Failure::from(error).into()
    }
}

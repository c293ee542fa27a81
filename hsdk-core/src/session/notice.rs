//! What the supervisor is told.

use crate::base::Error;
use crate::graph::PartitionId;
use crate::operator::Request;

pub(super) enum Notice {
    Request(Request),
    /// All tasks of one partition have finished.
    Finished,
    Failed(Error),
    /// This partition's thread has ended.
    Gone(PartitionId),
}

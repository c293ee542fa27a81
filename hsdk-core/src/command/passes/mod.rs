//! Functions from recording to recording, the same for every back end.

mod branches;
mod control;
mod divisors;
mod fuse;
mod made_buffers;
mod rebind;
mod share_memory;
mod transfers;
mod waits;

pub(crate) use branches::untie;
pub(crate) use control::{Loop, looped, only_if};
pub(crate) use divisors::{DivisorMarks, mark_divisors};
pub(crate) use fuse::{freeze, fuse, mark_varying};
pub(crate) use made_buffers::{kept_buffers, renew_made_buffers};
pub(crate) use rebind::rebind;
pub(crate) use share_memory::{Block, share_memory};
pub(crate) use transfers::split_transfers;
pub(crate) use waits::count_waits;

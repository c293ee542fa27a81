//! A partition's streams, with the bookkeeping that makes it safe to put work on them.
//!
//! All work reaches a back end through here. The submitter admits each operand, orders the work behind
//! whatever other streams do to it, and notes what others will have to wait for.

mod admission;
mod state;
mod transfers;
mod work;

pub(crate) use state::{Attachment, Submitter};

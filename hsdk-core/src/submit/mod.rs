//! The one way from a partition to its streams: admit the operands, order the work, enqueue it.

mod gpu_timer;
mod live_storage;
mod param_copies;
mod replay;
mod span;
mod stream_state;
mod submitter;
mod unreported;

pub(crate) use replay::Replay;
pub(crate) use span::{Row, Span, Spans};
pub(crate) use submitter::{Attachment, Submitter};

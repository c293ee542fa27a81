//! Stream order: which GPU work has been submitted, which is done, and what must wait for it.

mod progress_words;
mod result_words;
mod stream;
mod timeline;
mod usage;
mod watcher;

pub(crate) use progress_words::ProgressWords;
pub(crate) use result_words::ResultWords;
pub(crate) use stream::{Completion, Event, Stream, StreamId, Ticket, Timestamp};
pub(crate) use timeline::Timeline;
pub(crate) use usage::{Access, Timelines, Usage};
pub(crate) use watcher::Watcher;

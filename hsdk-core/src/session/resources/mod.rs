//! Creates what a plan calls for: contexts, streams, queues and slots.

mod claim;
pub(crate) mod contexts;
pub(crate) mod ports;
pub(crate) mod streams;

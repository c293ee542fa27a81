//! What passes between a publisher and a subscriber, whichever transport carries it. `docs/processes.md` describes the format.
//!
//! The subscriber says hello, and the publisher answers. Samples then go one way, and the counts of those taken go the other.

mod clock;
mod header;
mod hello;
mod values;

pub(crate) use header::{Expected, Header, Kind};
pub(crate) use hello::{Carried, Hello, Policy, printable};
pub use values::Value;
pub(crate) use values::{MAX_VALUE, decode, encode};

//! What lies between operators: queues, their two ends, and events from outside the graph.

mod backpressure;
mod channel;
mod content;
mod doorbell;
mod emit;
mod envelope;
mod event_source;
mod foreign;
mod frames;
mod inbox;
mod kept;
mod metadata;
mod moment;
mod notifier;
mod outbox;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod port;
mod ports;
mod queue;
mod session_link;
mod skips;
mod source;
mod stamp;
mod tail;
mod threads;

pub use backpressure::Backpressure;
pub(crate) use channel::{Channel, State};
pub(crate) use content::{Content, Copyable};
pub(crate) use envelope::Received;
pub(crate) use event_source::Notifies;
pub use event_source::{EventSource, PeerRequest, SourceState};
pub(crate) use foreign::{ForeignMemory, ForeignStore};
pub use inbox::Inbox;
pub use metadata::Metadata;
pub(crate) use metadata::{Carried, Overrides};
pub(crate) use moment::Moment;
pub use notifier::{Notifier, NotifierFull};
pub use outbox::Outbox;
pub(crate) use outbox::{Outgoing, Store};
pub(crate) use port::{InputDeclaration, OutputDeclaration, OutputStorage, Payload, Select};
pub(crate) use ports::{Causes, Ports};
pub(crate) use queue::{Listeners, Overflow, Popper, queue};
pub(crate) use session_link::{STALL_TIMEOUT, SessionLink, Stuck};
pub(crate) use skips::Skips;
pub(crate) use stamp::Stamp;
pub(crate) use threads::{Holders, LONG_WAIT, Thread, Waiter};

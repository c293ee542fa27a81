//! Runs a plan: a thread for each partition, and one that supervises them.

mod affinity;
mod control;
mod fault_poller;
mod handle;
mod notice;
mod peers;
mod resources;
mod restarts;
mod signals;
mod stalls;
mod supervisor;
mod worker;
mod workers;

pub use control::Control;
pub use handle::Session;

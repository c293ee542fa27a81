//! Decides what a partition's thread runs next, and activates it.

mod activate;
mod consider;
mod descriptors;
mod ending;
mod idle;
mod markers;
mod observation;
mod pacing;
mod pairing;
mod partition_state;
mod postponed;
mod scheduler;
mod settings;
mod shared_state;
mod survey;
mod task;
mod task_set;
mod timers;
mod trigger;
mod uncaptured;
mod wait_table;
mod waiting;

pub(crate) use partition_state::PartitionState;
pub(crate) use scheduler::Scheduler;
pub(crate) use shared_state::SharedState;
pub(crate) use survey::{Awaited, TaskWait};
pub(crate) use task::Task;

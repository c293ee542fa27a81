//! Compiles a graph into a plan. All checks and decisions are made here, and none in a session.

mod admission;
mod blueprint;
mod compile;
mod devices;
mod green;
mod ids;
mod memory;
mod naming;
mod operators;
mod options;
mod outputs;
mod partition_info;
mod partitions;
mod print;
mod reach;
mod regions;
mod restarts;
mod shapes;
mod slots;
mod split;
mod streams;
mod tasks;

pub(crate) use blueprint::Blueprint;
pub use compile::Plan;
pub(crate) use green::SplitDevice;
pub(crate) use ids::TaskId;
pub(crate) use naming::{blame_operator, name_of, title};
pub use options::{Binding, Options};
pub(crate) use outputs::{OutputPlan, Placement};
pub use partition_info::PartitionInfo;
pub(crate) use partitions::PartitionPlan;
pub(crate) use reach::OperatorSet;
pub(crate) use shapes::RegionShape;
pub(crate) use streams::StreamPlan;
pub(crate) use tasks::TaskPlan;

//! What a plan tells about one partition.

use super::blueprint::Blueprint;
use super::compile::Plan;
use crate::graph::PartitionId;

/// Where a [`Plan`] puts a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionInfo {
    /// Whether the graph declares it, or the planner has formed it.
    pub declared: bool,
    /// Its operators, producers first.
    pub operators: Vec<String>,
    /// The ordinal of its device, unless it is bound to no GPU.
    pub device: Option<usize>,
    /// A number that partitions share if they share a stream.
    pub stream: Option<usize>,
    /// The SMs that it asked for.
    pub requested_sms: Option<u32>,
    /// The SMs of its Green Context. If it asked for none, that is the residual one, which it may share.
    pub granted_sms: Option<u32>,
}

impl Plan {
    /// The partition of this name.
    pub fn partition(&self, name: &str) -> Option<PartitionInfo> {
        let index = self.blueprint.partitions.position(|it| it.name == name)?;
        Some(self.blueprint.partition_info(index))
    }
}

impl Blueprint {
    pub(super) fn partition_info(&self, index: PartitionId) -> PartitionInfo {
        let (partition, context) = (&self.partitions[index], self.partitions[index].green);
        PartitionInfo {
            declared: partition.declared,
            operators: self.operators_in(index).map(|id| self.operators[id].name.clone()).collect(),
            device: partition.binding.device,
            stream: self.streams.owner(index).map(PartitionId::index),
            requested_sms: context.filter(|it| !it.is_residual).map(|it| it.sms),
            granted_sms: context.map(|it| it.sms),
        }
    }
}

//! Where the slots are allocated, which streams use them, and how much memory they take.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::blueprint::Blueprint;
use super::outputs::{OutputPlan, Placement};
use crate::graph::{PartitionId, PortId, Region};
use crate::operator::Declaration;
use crate::order::StreamId;
use crate::tensor::MemoryKind;

/// The most that the slots can take of one kind of memory.
pub(crate) struct MemoryBound {
    pub(crate) memory: MemoryKind,
    /// The device that allocates it, if any has to.
    pub(crate) device: Option<usize>,
    pub(crate) bytes: usize,
}

impl Blueprint {
    /// The device that allocates a partition's slots. One without a GPU borrows another's.
    pub(crate) fn allocator_of(&self, partition: PartitionId, memory: MemoryKind) -> Option<usize> {
        let device = self.partitions[partition].binding.device.or(self.first_device);
        device.or((memory != MemoryKind::Pageable).then_some(0))
    }

    /// Those of the output's task, and of all that its samples reach along edges.
    pub(crate) fn streams_using(&self, output: PortId) -> BTreeSet<StreamId> {
        let (mut users, mut ahead, mut seen) =
            (vec![output.operator], vec![output], HashSet::new());
        while let Some(output) = ahead.pop() {
            for &edge in self.wiring.edges_out_of(output) {
                let PortId { operator, port } = self.edges[edge].to;
                let Declaration { inputs, outputs, .. } = &self.operators[operator].declaration;
                let passes_on = |&it: &usize| outputs[it].passes_through(&inputs[port]);
                let onward =
                    (0..outputs.len()).filter(passes_on).map(|port| PortId { operator, port });
                ahead.extend(onward.filter(|&it| seen.insert(it)));
                users.push(operator);
            }
        }
        let streams = users.into_iter().flat_map(|user| {
            let own =
                self.wiring.region_of[user].map(|region| &self.streams.regions[region].streams);
            own.into_iter()
                .flatten()
                .copied()
                .chain([self.streams.main(self.operators[user].partition)])
        });
        streams.collect()
    }

    /// Each output that feeds a region, with the first of its task's inputs that it feeds. The largest is first. With several sets of
    /// slots, the region has a copy of each other one for each set.
    pub(crate) fn ingresses_by_size(&self, region: &Region) -> Vec<(usize, PortId)> {
        let edges =
            self.task_of(region.members[0]).inputs.iter().filter_map(|&it| self.edge_into(it));
        let (mut outputs, mut seen) =
            (edges.map(|edge| edge.from).enumerate().collect::<Vec<_>>(), HashSet::new());
        outputs.retain(|&(_, output)| seen.insert(output));
        outputs.sort_by_key(|&(_, it)| Reverse(self.output(it).tensor.map(|spec| spec.bytes())));
        outputs
    }

    /// Operators' own buffers, and kernels, come on top of these.
    pub(crate) fn memory_bounds(&self) -> Vec<MemoryBound> {
        self.memory_bounds_of(|_| true)
    }

    pub(crate) fn memory_bounds_of(&self, counts: impl Fn(Placement) -> bool) -> Vec<MemoryBound> {
        /// No allocator of ours pads a slot further.
        const GRANULE: usize = 512;

        let own = self.outputs().map(|id| (id, id.operator, self.output(id).slots));
        let copies = self.regions.iter().filter(|it| it.options.slots > 1).flat_map(|region| {
            let others = self.ingresses_by_size(region).into_iter().skip(1);
            others.map(|(_, id)| (id, region.members[0], region.options.slots))
        });
        let mut bounds: Vec<MemoryBound> = Vec::new();
        for (id, owner, slots) in own.chain(copies).filter(|it| counts(self.output(it.0).placement))
        {
            let OutputPlan { tensor: Some(spec), placement, .. } = self.output(id) else {
                continue;
            };
            let memory = placement.memory(spec);
            let device = self.allocator_of(self.operators[owner].partition, memory);
            let bytes = spec.bytes().max(1).next_multiple_of(GRANULE).saturating_mul(slots);
            match bounds.iter_mut().find(|bound| (bound.memory, bound.device) == (memory, device)) {
                Some(bound) => bound.bytes = bound.bytes.saturating_add(bytes),
                None => bounds.push(MemoryBound { memory, device, bytes }),
            }
        }
        bounds
    }
}

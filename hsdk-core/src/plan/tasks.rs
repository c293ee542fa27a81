//! Groups operators into tasks, which are what a scheduler activates, and links the tasks.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::ids::TaskId;
use super::operators::Policy;
use super::options::Options;
use super::streams::{Settled, StreamPlans};
use crate::base::{Profile, Wait};
use crate::graph::{Edge, EdgeId, PartitionId, PortId, RegionId};
use crate::operator::OperatorId;

/// An operator outside any region, or a whole region.
#[derive(Clone)]
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct TaskPlan {
    /// The operator, or the region's first member, whose trigger and counts the region has.
    pub(crate) head: OperatorId,
    /// By output, those that it feeds.
    pub(crate) consumers: SmallVec<[SmallVec<[TaskId; 2]>; 1]>,
    /// A region with several slots that feeds it. That fills them all first, or waiting for one frame
    /// would keep the next from starting. Under `research` each launch is waited for anyway.
    pub(crate) yields_to: Option<TaskId>,
    /// Whether a pass leaves its latency budget with it, because it feeds no other member.
    pub(crate) ends_budget: bool,
    pub(crate) region: Option<RegionId>,
    /// The ports that have queues: all of an operator's, or a region's ingresses and egresses.
    pub(crate) inputs: Vec<PortId>,
    pub(crate) outputs: Vec<PortId>,
    /// The tasks of its own partition that feed it.
    pub(crate) producers: Vec<TaskId>,
    /// Whether it has an edge to another partition.
    pub(crate) has_remote_edge: bool,
    /// Whether a spinning partition shares an edge of it with another, and so polls it for a while.
    pub(crate) lingers: bool,
    /// Whether another stream or thread will wait for its GPU work.
    pub(crate) is_awaited: bool,
    /// Whether it is a source, whose samples count as captured when it began.
    pub(crate) stamps_first: bool,
    /// Whether `record` does its work, and not `compute`.
    pub(crate) records: bool,
    /// Whether an activation may be tried again: an output has `backpressure = retry`, or it is `restartable`.
    pub(crate) may_retry: bool,
    pub(crate) policy: Policy,
    pub(crate) audits: Audits,
}

/// When a region is recorded again, to see that no host value has changed. Each also is at the end of the run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Audits {
    pub(crate) at_start_up: bool,
    /// After each of its first so many launches.
    pub(crate) launches: u64,
    /// A few times a second, if it has been launched since.
    pub(crate) are_periodic: bool,
}

impl Audits {
    fn of_region(profile: Profile, options: &Options) -> Self {
        match profile {
            // It audits before each launch.
            Profile::Research => Self::default(),
            _ if options.logs_emits => Self { launches: u64::MAX, ..Self::default() },
            Profile::RealTime => Self { at_start_up: true, ..Self::default() },
            Profile::Standard => Self { launches: 4, are_periodic: true, ..Self::default() },
        }
    }
}

pub(crate) type Tasks = IndexVec<PartitionId, IndexVec<TaskId, TaskPlan>>;

/// The tasks, and each operator's own.
pub(super) fn plan(
    settled: &Settled<'_>,
    streams: &StreamPlans,
) -> (Tasks, IndexVec<OperatorId, TaskId>) {
    let Settled { graph, wiring, partitions, partition_of, .. } = *settled;
    let mut heads: IndexVec<PartitionId, IndexVec<TaskId, OperatorId>> =
        index_vec![IndexVec::new(); partitions.len()];
    let mut task_of = index_vec![TaskId::new(0); graph.operators.len()];
    for head in &wiring.order {
        let members = wiring.region_of[*head]
            .map_or(std::slice::from_ref(head), |it| &graph.regions[it].members);
        if members[0] == *head {
            let task = heads[partition_of[*head]].push(*head);
            members.iter().for_each(|&member| task_of[member] = task);
        }
    }
    let plan = |&head: &OperatorId| TaskPlan::new(settled, streams, &task_of, head);
    (heads.iter().map(|heads| heads.iter().map(plan).collect()).collect(), task_of)
}

impl TaskPlan {
    /// Those in its own partition.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = TaskId> {
        self.producers.iter().chain(self.consumers.iter().flatten()).copied()
    }

    fn new(
        settled: &Settled<'_>,
        streams: &StreamPlans,
        task_of: &IndexVec<OperatorId, TaskId>,
        head: OperatorId,
    ) -> Self {
        let Settled { graph, wiring, partitions, partition_of, policies, outputs: plans, .. } =
            *settled;
        let edge = |id: EdgeId| &graph.edges[id];
        let (region, partition, policy) =
            (wiring.region_of[head], partition_of[head], policies[head]);
        let ports = |count| (0..count).map(|port| PortId { operator: head, port }).collect();
        let (inputs, outputs): (Vec<_>, Vec<_>) = match region {
            Some(region) => {
                let region = &graph.regions[region];
                let mut outputs: Vec<_> = wiring.egresses(region).map(|it| edge(it).from).collect();
                outputs.dedup();
                (wiring.ingresses(region).map(|it| edge(it).to).collect(), outputs)
            }
            None => (ports(wiring.edges_into(head).len()), ports(plans[head].len())),
        };
        let incoming =
            inputs.iter().filter_map(|input| wiring.edges_into(input.operator)[input.port]);
        let incoming: Vec<_> = incoming.map(edge).collect();
        let leaving = |output: &PortId| wiring.queues_of(*output).map(edge);
        let outgoing: Vec<_> = outputs.iter().flat_map(leaving).collect();

        let local =
            |end: PortId| (partition_of[end.operator] == partition).then(|| task_of[end.operator]);
        let homes = |edge: &Edge| [edge.from, edge.to].map(|end| partition_of[end.operator]);
        let mut remote =
            incoming.iter().chain(&outgoing).filter(|it| homes(it) != [partition; 2]).peekable();
        let has_slots = |feeder: &PortId| {
            let region = wiring.region_of[feeder.operator];
            region.is_some_and(|it| graph.regions[it].options.slots > 1)
                && policies[feeder.operator].profile != Profile::Research
        };
        let records = graph.operators[head].hosted.as_capture().is_some();
        Self {
            head,
            region,
            producers: incoming.iter().filter_map(|it| local(it.from)).collect(),
            consumers: outputs
                .iter()
                .map(|it| leaving(it).filter_map(|it| local(it.to)).collect())
                .collect(),
            yields_to: incoming
                .iter()
                .map(|it| it.from)
                .filter(has_slots)
                .find_map(local)
                .filter(|_| region.is_none()),
            has_remote_edge: remote.peek().is_some(),
            lingers: remote.peek().is_some() && partitions[partition].binding.wait == Wait::Spin,
            is_awaited: remote.any(|it| {
                let [from, to] = homes(it).map(|home| streams.owner(home));
                from != to && plans[it.from.operator][it.from.port].tensor.is_some()
            }),
            stamps_first: incoming.is_empty() && !(records && outputs.is_empty()),
            records,
            may_retry: graph.operators[head].restartable
                || graph.operators[head].declaration.outputs.iter().any(|output| output.retry),
            policy,
            audits: region.map_or_else(Audits::default, |_| {
                Audits::of_region(policy.profile, settled.options)
            }),
            ends_budget: policy.budget.is_some()
                && outgoing.iter().all(|it| policies[it.to.operator].budget != policy.budget),
            inputs,
            outputs,
        }
    }
}

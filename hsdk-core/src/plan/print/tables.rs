//! Prints a plan as tables.

use std::fmt;

use crate::base::write_table;
use crate::graph::{Constraint, PartitionId, PortId, RegionOptions, WhenFull};
use crate::plan::blueprint::Blueprint;
use crate::plan::compile::Plan;

impl Blueprint {
    /// A tensor with its settled extents, or the name of a plain type.
    pub(super) fn payload(&self, id: PortId) -> String {
        let declared = &self.operators[id.operator].declaration.outputs[id.port];
        self.output(id).tensor.map_or_else(|| declared.payload.name.into(), |spec| spec.to_string())
    }
}

pub(super) fn when_full(policy: WhenFull) -> &'static str {
    match policy {
        WhenFull::Wait => "wait",
        WhenFull::DropOldest => "drop_oldest",
        WhenFull::DropNewest => "drop_newest",
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// As `graph!` spells it.
pub(super) fn cuda_graph(options: &RegionOptions) -> String {
    let &RegionOptions { fuse, slots, repeat, limit, resident, .. } = options;
    let options = [
        options.branching.then(|| "branching".to_owned()),
        (!fuse).then(|| "fuse = false".to_owned()),
        (slots > 1).then(|| format!("slots = {slots}")),
        (repeat > 1).then(|| format!("repeat = {repeat}")),
        limit.map(|limit| format!("until, limit = {limit}")),
        options.only_if.as_ref().map(|_| "only_if".to_owned()),
        resident.then(|| "resident".to_owned()),
        options.shapes.as_ref().map(|shapes| format!("{} shapes", shapes.len())),
    ];
    let options = options.into_iter().flatten().reduce(|one, other| format!("{one}, {other}"));
    options.map_or_else(|| "cuda_graph".into(), |options| format!("cuda_graph({options})"))
}

pub(super) fn demands(region: &Constraint) -> String {
    let bounded = region.bounded_memory.then(|| "bounded_memory".to_owned());
    let budget = region.latency_budget.map(|budget| format!("latency_budget({budget:?})"));
    or_dash(bounded.into_iter().chain(budget).reduce(|one, other| format!("{one} + {other}")))
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = &self.blueprint;
        let (backend, dispatch) = (plan.options.backend, plan.options.dispatch);
        write!(f, "plan for the {backend} back end, with {dispatch} dispatch")?;
        plan.processes.own.iter().try_for_each(|name| write!(f, ", for process group `{name}`"))?;

        let operators = plan.wiring.order.iter().map(|&id| {
            let operator = &plan.operators[id];
            let region =
                or_dash(plan.wiring.region_of[id].map(|region| &plan.regions[region].name));
            let partition = plan.partitions[operator.partition].name.clone();
            [operator.name.clone(), partition, region, operator.policy.profile.to_string()]
        });
        write_table(f, ["operator", "partition", "region", "profile"], operators)?;

        let outputs = plan
            .outputs()
            .map(|id| [plan.output_path(id), plan.payload(id), plan.output(id).slots.to_string()]);
        write_table(f, ["output", "carries", "slots"], outputs)?;

        let edges = plan.edges.iter().map(|edge| {
            let path = format!("{} -> {}", plan.output_path(edge.from), plan.input_path(edge.to));
            [path, edge.queue_depth.to_string(), when_full(edge.when_full).into()]
        });
        write_table(f, ["edge", "depth", "when full"], edges)?;

        let partitions = plan.partitions.iter_enumerated().map(|(index, partition)| {
            let (binding, stream) =
                (&partition.binding, or_dash(plan.streams.owner(index).map(PartitionId::index)));
            let cpus = or_dash(binding.cpus.as_ref().map(|cpus| format!("{cpus:?}")));
            [
                partition.name.clone(),
                or_dash(binding.device),
                stream,
                cpus,
                binding.wait.to_string(),
            ]
        });
        write_table(f, ["partition", "device", "stream", "CPUs", "wait"], partitions)?;

        let groups =
            plan.processes.groups.iter().map(|it| [it.name.clone(), it.partitions.join(", ")]);
        write_table(f, ["process group", "partitions"], groups)?;
        let crossings = plan.processes.edges.iter().map(|it| {
            [
                format!("{} -> {}", it.from, it.to),
                it.from_process.clone(),
                it.to_process.clone(),
                it.carries.to_string(),
            ]
        });
        write_table(f, ["edge between processes", "from", "to", "carries"], crossings)?;

        let contexts = plan.split_devices.iter().flat_map(|device| {
            let row = |kind: &str, sms: u32, names| {
                [kind.into(), device.ordinal.to_string(), sms.to_string(), names]
            };
            let contexts = device.contexts.iter().map(move |context| {
                let names: Vec<_> =
                    context.partitions.iter().map(|&it| &*plan.partitions[it].name).collect();
                row(
                    if context.is_residual { "residual" } else { "requested" },
                    context.sms,
                    names.join(", "),
                )
            });
            contexts.chain([row("unused", device.unused_sms(), "-".into())])
        });
        write_table(f, ["Green Context", "device", "SMs", "partitions"], contexts)?;

        let regions = plan.regions.iter();
        let regions = regions.map(|it| {
            let between = if it.options.branching { ", " } else { " -> " };
            let note =
                if plan.is_decided_on_host(&it.options) { ", decided on the host" } else { "" };
            [it.name.clone(), cuda_graph(&it.options) + note, plan.names(&it.members).join(between)]
        });
        let others = plan.constraints.iter();
        let others =
            others.map(|it| [it.name.clone(), demands(it), plan.names(&it.members).join(", ")]);
        write_table(f, ["region", "constraint", "members"], regions.chain(others))?;

        let memory = plan.memory_bounds().into_iter();
        let memory =
            memory.map(|it| [it.memory.to_string(), or_dash(it.device), it.bytes.to_string()]);
        write_table(f, ["slot memory", "device", "bytes at most"], memory)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

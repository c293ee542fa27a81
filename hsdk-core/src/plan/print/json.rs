//! Writes a plan as JSON.

use serde_json::{Value, json};

use super::tables::when_full;
use crate::graph::{PartitionId, PortId, Region, RegionOptions};
use crate::operator::OperatorId;
use crate::plan::blueprint::Blueprint;
use crate::plan::compile::Plan;
use crate::plan::green::SplitDevice;
use crate::plan::processes::ProcessEdge;

impl Plan {
    /// The plan as JSON, in format version 1. The same graph and options give the same text.
    pub fn to_json(&self) -> String {
        let plan = &self.blueprint;
        let options = &plan.options;
        let edges = plan.edges.iter().map(|edge| {
            json!({
                "from": plan.output_path(edge.from),
                "to": plan.input_path(edge.to),
                "queue_depth": edge.queue_depth,
                "when_full": when_full(edge.when_full),
                "crosses_streams": plan.crosses_streams(edge),
            })
        });
        let memory = plan.memory_bounds().into_iter().map(|bound| {
            json!({ "memory": bound.memory.to_string(), "device": bound.device, "max_bytes": bound.bytes })
        });
        let document = json!({
            "version": 1,
            "backend": options.backend.to_string().to_lowercase(),
            "dispatch": options.dispatch.to_string(),
            "streams": options.streams.to_string(),
            "run_ahead": options.run_ahead.get(),
            "operators": plan.wiring.order.iter().map(|&id| operator(plan, id)).collect::<Value>(),
            "background": plan.operators.iter().filter(|it| it.background).map(|it| &*it.name).collect::<Value>(),
            "edges": edges.collect::<Value>(),
            "partitions": plan.partitions.indices().map(|it| partition(plan, it)).collect::<Value>(),
            "process": plan.processes.own,
            "processes": plan.processes.groups.iter().map(|it| json!({ "name": it.name, "partitions": it.partitions })).collect::<Value>(),
            "process_edges": plan.processes.edges.iter().map(process_edge).collect::<Value>(),
            "green_contexts": plan.split_devices.iter().map(|it| split_device(plan, it)).collect::<Value>(),
            "regions": regions(plan),
            "slot_memory": memory.collect::<Value>(),
        });
        format!("{document:#}")
    }
}

fn operator(plan: &Blueprint, id: OperatorId) -> Value {
    let operator = &plan.operators[id];
    let inputs = operator.declaration.inputs.iter().map(|input| input.name);
    let outputs =
        (0..operator.outputs.len()).map(|port| output(plan, PortId { operator: id, port }));
    json!({
        "name": operator.name,
        "capture_eligible": operator.capture_eligible,
        "partition": plan.partitions[operator.partition].name,
        "region": plan.wiring.region_of[id].map(|region| &plan.regions[region].name),
        "profile": operator.policy.profile.to_string(),
        "restartable": operator.restartable,
        "depends_on": plan.names(&operator.depends_on),
        "inputs": inputs.collect::<Value>(),
        "outputs": outputs.collect::<Value>(),
    })
}

fn output(plan: &Blueprint, id: PortId) -> Value {
    let (declared, output) =
        (&plan.operators[id.operator].declaration.outputs[id.port], plan.output(id));
    let tensor = output.tensor.map(|spec| {
        json!({
            "element": spec.ty.element.to_string(),
            "extents": *spec.extents,
            "strides": spec.strides.as_deref(),
            "memory": spec.ty.memory.to_string(),
            "bytes": spec.bytes(),
        })
    });
    json!({
        "name": declared.name,
        "carries": plan.payload(id),
        "tensor": tensor,
        "slots": output.slots,
    })
}

fn partition(plan: &Blueprint, index: PartitionId) -> Value {
    let (partition, info) = (&plan.partitions[index], plan.partition_info(index));
    json!({
        "name": partition.name,
        "declared": info.declared,
        "device": info.device,
        "stream": info.stream,
        "requested_sms": info.requested_sms,
        "granted_sms": info.granted_sms,
        "cpus": partition.binding.cpus,
        "wait": partition.binding.wait.to_string(),
        "operators": info.operators,
    })
}

fn process_edge(edge: &ProcessEdge) -> Value {
    json!({
        "from": edge.from,
        "to": edge.to,
        "from_process": edge.from_process,
        "to_process": edge.to_process,
        "carries": edge.carries.to_string(),
        "queue_depth": edge.queue_depth,
        "when_full": when_full(edge.when_full),
    })
}

fn split_device(plan: &Blueprint, device: &SplitDevice) -> Value {
    let contexts = device.contexts.iter().map(|context| {
        let partitions = context.partitions.iter().map(|&index| &*plan.partitions[index].name);
        json!({
            "sms": context.sms,
            "residual": context.is_residual,
            "partitions": partitions.collect::<Value>(),
        })
    });
    json!({
        "device": device.ordinal,
        "uuid": device.capability.uuid,
        "total_sms": device.capability.total_sms,
        "quantum": device.capability.quantum(),
        "units": device.capability.units,
        "contexts": contexts.collect::<Value>(),
        "unused_sms": device.unused_sms(),
    })
}

fn regions(plan: &Blueprint) -> Value {
    let captured = plan.regions.iter().map(|Region { name, members, options, .. }| {
        let RegionOptions { branching, fuse, slots, repeat, limit, only_if, resident, shapes, .. } = options;
        json!({
            "name": name,
            "members": plan.names(members),
            "cuda_graph": {
                "fuse": fuse, "slots": slots, "repeat": repeat, "until_limit": limit,
                "only_if": only_if.is_some(), "resident": resident, "branching": branching, "shapes": shapes,
                "decided_on_host": plan.is_decided_on_host(options),
            },
            "bounded_memory": false,
            "latency_budget_us": null,
        })
    });
    let others = plan.constraints.iter().map(|region| {
        json!({
            "name": region.name,
            "members": plan.names(&region.members),
            "cuda_graph": null,
            "bounded_memory": region.bounded_memory,
            "latency_budget_us": region.latency_budget.map(|budget| budget.as_secs_f64() * 1e6),
        })
    });
    captured.chain(others).collect()
}

//! Places partitions in Green Contexts, on each device for which one asks.

use std::collections::BTreeSet;
use std::ops::Range;

use index_vec::IndexVec;

use super::options::{GreenRequest, Options};
use super::partitions::{GreenGrant, PartitionPlan};
use super::split::{Request, split};
use crate::base::{Capability, Code, Error};
use crate::graph::PartitionId;

/// A device on which all of the session's work is in Green Contexts.
pub(crate) struct SplitDevice {
    pub(crate) ordinal: usize,
    pub(crate) capability: Capability,
    pub(crate) contexts: Vec<GreenContext>,
}

pub(crate) struct GreenContext {
    pub(crate) units: Range<u32>,
    pub(crate) sms: u32,
    /// Whether it holds what is left, for the partitions that asked for nothing.
    pub(crate) is_residual: bool,
    pub(crate) partitions: Vec<PartitionId>,
}

/// Also puts each partition that asks on its device.
pub(super) fn place(
    partitions: &mut IndexVec<PartitionId, PartitionPlan>,
    options: &Options,
    errors: &mut Vec<Error>,
) -> Vec<SplitDevice> {
    let mut bound: Vec<(PartitionId, &GreenRequest)> = Vec::new();
    for request in &options.green_requests {
        match bind(partitions, &bound, request) {
            Ok(partition) => bound.push((partition, request)),
            Err(error) => errors.push(error),
        }
    }
    // Without the refused bindings, the sums would be wrong.
    let is_complete = bound.len() == options.green_requests.len();
    let ordinals: BTreeSet<_> = bound.iter().map(|(_, request)| request.device).collect();
    let devices = ordinals.into_iter().filter(|_| is_complete).filter_map(|ordinal| {
        let askers: Vec<_> = bound.iter().copied().filter(|(_, it)| it.device == ordinal).collect();
        split_device(partitions, options, ordinal, &askers).map_err(|it| errors.push(it)).ok()
    });
    let devices: Vec<_> = devices.collect();
    for (context, it) in devices.iter().flat_map(|device| device.contexts.iter().enumerate()) {
        let grant = GreenGrant { context, sms: it.sms, is_residual: it.is_residual };
        it.partitions.iter().for_each(|&partition| partitions[partition].green = Some(grant));
    }
    devices
}

fn bind(
    partitions: &mut IndexVec<PartitionId, PartitionPlan>,
    bound: &[(PartitionId, &GreenRequest)],
    GreenRequest { partition: name, device, .. }: &GreenRequest,
) -> Result<PartitionId, Error> {
    let Some(index) = partitions.position(|it| it.declared && it.name == *name) else {
        let message = format!(
            "a Green Context needs a declared partition, and there is no `{name}`; add `partition \
            {name} {{ .. }}` to the graph"
        );
        return Err(Error::new(Code::BadBinding, message));
    };
    if bound.iter().any(|&(earlier, _)| earlier == index) {
        let message = format!("partition `{name}` is given two Green Contexts; keep one");
        return Err(Error::new(Code::BadBinding, message));
    }
    let binding = &mut partitions[index].binding;
    if binding.names_device && binding.device != Some(*device) {
        let other = binding.device.map_or("no GPU".into(), |other| format!("device {other}"));
        let fault = format!("is bound to {other}, and to a Green Context on device {device}");
        return Err(Error::new(
            Code::NoSuchDevice,
            format!("partition `{name}` {fault}; keep one"),
        ));
    }
    binding.device = Some(*device);
    Ok(index)
}

fn split_device(
    partitions: &IndexVec<PartitionId, PartitionPlan>,
    options: &Options,
    ordinal: usize,
    askers: &[(PartitionId, &GreenRequest)],
) -> Result<SplitDevice, Error> {
    let name = &askers[0].1.partition;
    let capability = options
        .planned_capability(ordinal)
        .map_err(|error| error.within(format_args!("the Green Context of partition `{name}`")))?;
    let is_other = |index: &PartitionId| {
        partitions[*index].binding.device == Some(ordinal) && askers.iter().all(|it| it.0 != *index)
    };
    let others: Vec<_> = partitions.indices().filter(is_other).collect();
    let requests = askers.iter().map(|(_, it)| Request { partition: &it.partition, sms: it.sms });
    let names: Vec<_> = others.iter().map(|&other| &*partitions[other].name).collect();
    let grants = split(&capability, &requests.collect::<Vec<_>>(), &names)
        .map_err(|error| error.within(format_args!("device {ordinal}")))?;

    let tenants = askers.iter().map(|&(index, _)| (vec![index], false)).chain([(others, true)]);
    let contexts = grants.into_iter().zip(tenants).map(|(units, (partitions, is_residual))| {
        let sms = (units.end - units.start) * capability.quantum();
        GreenContext { units, sms, is_residual, partitions }
    });
    Ok(SplitDevice { ordinal, contexts: contexts.collect(), capability })
}

impl SplitDevice {
    /// The SMs that no context has.
    pub(crate) fn unused_sms(&self) -> u32 {
        self.capability.total_sms - self.contexts.iter().map(|context| context.sms).sum::<u32>()
    }
}

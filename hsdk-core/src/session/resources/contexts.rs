//! Opens a plan's devices, and splits those on which it has Green Contexts.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::claim::DeviceClaim;
use crate::backend::{Device, host_allocator};
use crate::base::Error;
use crate::plan::{Blueprint, PartitionPlan, SplitDevice};

#[derive(Default)]
pub(crate) struct Contexts {
    /// By ordinal: the whole device, or each of its Green Contexts in the plan's order.
    devices: BTreeMap<usize, Vec<Arc<dyn Device>>>,
    /// Last, so that they outlive the contexts.
    claims: Vec<DeviceClaim>,
}

impl Contexts {
    /// What it has opened before a failure is left for [`Self::close`].
    pub(crate) fn open(&mut self, plan: &Blueprint) -> Result<(), Error> {
        for device in &plan.split_devices {
            let opened = self.split(plan, device);
            opened.map_err(|error| error.within(format_args!("device {}", device.ordinal)))?;
        }
        let bound_to = plan.partitions.iter().map(|partition| partition.binding.device);
        for ordinal in bound_to.chain(plan.memory_bounds().iter().map(|it| it.device)).flatten() {
            if let Entry::Vacant(entry) = self.devices.entry(ordinal) {
                let device = plan.options.open_device(ordinal);
                entry.insert(vec![
                    device.map_err(|it| it.within(format_args!("device {ordinal}")))?,
                ]);
            }
        }
        Ok(())
    }

    fn split(&mut self, plan: &Blueprint, device: &SplitDevice) -> Result<(), Error> {
        self.claims.push(DeviceClaim::new(&plan.options, device)?);
        let grants: Vec<_> = device.contexts.iter().map(|context| context.units.clone()).collect();
        let whole = plan.options.open_device(device.ordinal)?;
        self.devices.insert(device.ordinal, whole.split(device.capability.quantum(), &grants)?);
        Ok(())
    }

    /// Where a partition's work goes, unless it is bound to no GPU.
    pub(crate) fn of(&self, partition: &PartitionPlan) -> Option<&Arc<dyn Device>> {
        Some(&self.devices[&partition.binding.device?][partition.green.map_or(0, |it| it.context)])
    }

    /// Without a device there is still pageable memory.
    pub(crate) fn allocator(&self, ordinal: Option<usize>) -> &dyn Device {
        ordinal.map_or(host_allocator(), |ordinal| &*self.devices[&ordinal][0])
    }

    pub(crate) fn names(&self) -> Result<String, Error> {
        let names = self.devices.values().map(|contexts| contexts[0].name());
        let names = names.collect::<Result<Vec<_>, _>>()?;
        Ok(if names.is_empty() { "no device".into() } else { names.join(", ") })
    }

    /// Destroys the contexts, the latest first, and then lets other sessions have their devices.
    pub(crate) fn close(self) -> Vec<Error> {
        let close = |ordinal, context: Arc<dyn Device>| {
            Some(context.close().err()?.within(format_args!("device {ordinal}")))
        };
        let devices = self.devices.into_iter().rev();
        let errors = devices.flat_map(|(ordinal, contexts)| {
            contexts.into_iter().rev().filter_map(move |context| close(ordinal, context))
        });
        errors.collect()
    }
}

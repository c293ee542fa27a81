//! Asks a CUDA device how it can be split, and splits it.

use std::ops::Range;

use hsdk_cuda::{self as cuda, Context, SmSet};

use crate::base::{Capability, Code, Error};

impl Capability {
    /// Reads it from the CUDA device with this ordinal. This creates no context and reserves nothing.
    pub fn query(device: usize) -> Result<Self, Error> {
        let read = || {
            let device = cuda::Device::new(device)?;
            let sms = SmSet::of(device)?;
            let figures = Self::new(sms.count(), sms.min_partition(), sms.alignment(), 0);
            let (uuid, pci_address) = (Some(device.uuid()?), Some(device.pci_address()?));
            Ok(Self { uuid, pci_address, units: sms.count_parts(figures.quantum())?, ..figures })
        };
        read().map_err(|error: cuda::Error| match error {
            cuda::Error::NoDevice { .. } => Error::new(Code::NoSuchDevice, error.to_string()),
            _ => {
                Error::new(Code::NoGreenContexts, format!("Green Contexts cannot be had: {error}"))
            }
        })
    }
}

/// A context for each range of the units of one split.
pub(super) fn split(
    primary: &Context,
    quantum: u32,
    grants: &[Range<u32>],
) -> Result<Vec<Context>, Error> {
    let failed = |error: cuda::Error| Error::new(Code::GreenContextFailed, error.to_string());
    let units = SmSet::of(primary.device()).and_then(|all| all.split(quantum)).map_err(failed)?;
    let create = |grant: &Range<u32>| {
        let parts = units.get(grant.start as usize..grant.end as usize).unwrap_or_default();
        let context = primary.green(parts).map_err(failed)?;
        match (context.multiprocessors().map_err(failed)?, (grant.end - grant.start) * quantum) {
            (granted, planned) if granted == planned => Ok(context),
            (granted, planned) => {
                let message = format!("the driver made a context of {granted} SMs, not {planned}");
                Err(Error::new(Code::GreenContextFailed, message))
            }
        }
    };
    grants.iter().map(create).collect()
}

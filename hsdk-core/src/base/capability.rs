//! What a device offers to Green Contexts.

use std::fmt;

/// How a device's SMs can be divided among Green Contexts.
///
/// [`query`](Self::query) reads it from a device. To check a plan on a machine without that device,
/// write one down and give it to [`Options::capability`](crate::Options::capability).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capability {
    /// As `nvidia-smi -L` prints it. With `None`, a plan accepts any device with these figures.
    pub uuid: Option<String>,
    /// Such as `0000:18:00.0`. A plan does not mind if it changes.
    pub pci_address: Option<String>,
    /// All of its SMs, including those that no unit holds.
    pub total_sms: u32,
    /// The fewest SMs that a context can have.
    pub min_partition: u32,
    /// How many SMs are always scheduled together.
    pub alignment: u32,
    /// How many groups of [`quantum`](Self::quantum) SMs a split yields.
    pub units: u32,
}

impl Capability {
    /// A record of these figures, which names no particular device.
    pub fn new(total_sms: u32, min_partition: u32, alignment: u32, units: u32) -> Self {
        Self { uuid: None, pci_address: None, total_sms, min_partition, alignment, units }
    }

    /// The least common multiple of the minimum partition and the alignment. Each request is a
    /// multiple of it.
    pub fn quantum(&self) -> u32 {
        let (mut divisor, mut rest) = (self.min_partition, self.alignment);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.min_partition.checked_div(divisor).unwrap_or(0).saturating_mul(self.alignment)
    }

    /// Whether a plan for this record holds on the device that was found.
    pub(crate) fn describes(&self, found: &Self) -> bool {
        let figures = |it: &Self| (it.total_sms, it.min_partition, it.alignment, it.units);
        figures(self) == figures(found) && (self.uuid.is_none() || self.uuid == found.uuid)
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { total_sms, min_partition, alignment, units, .. } = self;
        write!(f, "{total_sms} SMs, minimum partition {min_partition}, alignment {alignment}, ")?;
        write!(f, "{units} units of {}", self.quantum())?;
        [&self.uuid, &self.pci_address].into_iter().flatten().try_for_each(|it| write!(f, ", {it}"))
    }
}

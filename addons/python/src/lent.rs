//! Keeps the samples that Python holds on to from holding their producer back.

use std::sync::{Arc, Mutex, Weak};

use hsdk_core::Result;
use hsdk_core::dynamic::DynTensor;

use crate::sample::{Elements, Sample, Spares};
use crate::waiting::lock;

/// The samples of one outlet or operator that may still lie in their slots.
#[derive(Default)]
pub(crate) struct Lent {
    /// Each with a count of the arrays that have been made of it.
    samples: Mutex<Vec<(Weak<Elements>, Weak<()>)>>,
    spares: Spares,
}

impl Lent {
    pub(crate) fn lend(&self, sample: hsdk_core::Sample<DynTensor>) -> Sample {
        let (metadata, elements) = (sample.metadata(), Arc::new(Elements::new(sample)));
        let mut samples = lock(&self.samples);
        samples.retain(|it| it.0.strong_count() + it.1.strong_count() > 0);
        samples.push((Arc::downgrade(&elements), Arc::downgrade(&elements.arrays)));
        Sample { elements, metadata }
    }

    pub(crate) fn has_any(&self) -> bool {
        lock(&self.samples).iter().any(|it| it.0.strong_count() > 0)
    }

    /// Moves each out of its slot that can be moved. Returns how many are kept there by other libraries' arrays.
    pub(crate) fn free_slots(&self) -> Result<usize> {
        let (samples, mut held) = (lock(&self.samples).clone(), 0);
        for (elements, arrays) in samples {
            let alive = elements.upgrade();
            if alive.as_ref().map_or(Ok(false), |it| it.leave_slot(&self.spares))? {
                lock(&self.samples).retain(|it| !it.0.ptr_eq(&elements));
            } else if arrays.strong_count() > usize::from(alive.is_some()) {
                held += 1;
            }
        }
        Ok(held)
    }
}

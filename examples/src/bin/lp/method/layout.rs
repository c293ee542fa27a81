//! What the kernels and the host both read. `layout.cuh` has the same layouts.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use hsdk_core::prelude::*;

use crate::prepare::Side;

/// The vectors that the columns and the rows both have, in their order in memory.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Iterate,
    Reflected,
    Anchor,
    /// The point that is tested, restarted from and returned. The iterate may be out of bounds.
    Candidate,
    /// From the iterate to the candidate, in a window's first iteration and in its last.
    FirstMove,
    LastMove,
    /// With the other side's candidate.
    Product,
    /// The sum of the magnitudes of its terms.
    Terms,
    /// With the other side's moves. Only the rows need them.
    FirstProduct,
    LastProduct,
    Cost,
    Lower,
    Upper,
    Floor,
}

pub(super) const FIELDS: usize = Field::Floor as usize + 1;

impl Field {
    pub(super) fn range(self, len: usize) -> Range<usize> {
        self as usize * len..(self as usize + 1) * len
    }
}

/// All that changes from one window to the next.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    pub(super) primal: f64,
    pub(super) dual: f64,
    pub(super) iterations_since_restart: f64,
    /// Whether the window begins with a restart.
    pub(super) restarts: u64,
}

/// One side's fields on the device.
#[derive(Clone)]
pub(super) struct Fields {
    pub(super) all: Buffer<f64>,
    pub(super) len: u32,
}

impl Fields {
    pub(super) fn new(side: &Side) -> Result<Self> {
        let len = side.costs.len();
        let mut all = vec![0.0; Field::Cost.range(len).start];
        all.extend(&side.costs);
        all.extend([0, 1].into_iter().flat_map(|end| side.bounds.iter().map(move |it| it[end])));
        all.extend(&side.floors);
        Ok(Self { all: Buffer::from_slice(&all), len: len.try_into()? })
    }

    pub(super) fn clear(&self, field: Field, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.fill(self.all.slice(field.range(self.len as usize)), 0.0)
    }

    pub(super) fn download(&self, field: Field, cx: &mut Activation<'_>) -> Result<Vec<f64>> {
        let one = Buffer::zeros(self.len as usize);
        cx.gpu().copy(self.all.slice(field.range(one.len())), &one)?;
        cx.download(&one)
    }
}

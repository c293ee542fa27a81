//! A small problem's whole window as one kernel, which saves two launches an iteration.

use hsdk_core::prelude::*;

use super::kernels;
use super::layout::{Fields, Step};
use super::shares::Shares;
use crate::prepare::Scaled;
use crate::sparse::Csr;

const MOST_THREADS: u32 = 1024;
/// What a block gets on any GPU.
const MOST_SHARED_BYTES: usize = 48 << 10;
/// Of both sides, with their padding. With more, the whole GPU is faster than one block.
const MOST_ENTRIES: usize = 24_000;

struct Half {
    threads: Buffer<u32>,
    thread_count: u32,
    indices: Buffer<u32>,
    values: Buffer<f64>,
}

impl Half {
    fn new(matrix: &Csr) -> Result<Self> {
        let mut shares = Shares::of(matrix, 1)?;
        if shares.threads.len() > MOST_THREADS as usize {
            shares = Shares::of(matrix, 2)?;
        }
        Ok(Self {
            threads: Buffer::from_slice(shares.threads.as_flattened()),
            thread_count: shares.threads.len().try_into()?,
            indices: Buffer::from_slice(&shares.indices),
            values: Buffer::from_slice(&shares.values),
        })
    }
}

pub(super) struct OneBlock {
    halves: [Half; 2],
    shared_bytes: u32,
    kernel: kernels::WholeWindow,
}

impl OneBlock {
    /// `None` if the problem is too large.
    pub(super) fn new(Scaled { columns, rows, .. }: &Scaled) -> Result<Option<Self>> {
        let shared_bytes = size_of::<f64>() * (2 * columns.costs.len() + rows.costs.len());
        if shared_bytes > MOST_SHARED_BYTES || rows.matrix.values.len() > MOST_ENTRIES {
            return Ok(None);
        }
        let halves = [Half::new(&columns.matrix)?, Half::new(&rows.matrix)?];
        let fits = halves[0].values.len() + halves[1].values.len() <= MOST_ENTRIES;
        let kernel = kernels::whole_window([&columns.matrix, &rows.matrix]);
        Ok(fits.then_some(Self { halves, shared_bytes: shared_bytes.try_into()?, kernel }))
    }

    pub(super) fn launch(
        &self,
        gpu: &mut Gpu<'_>,
        [columns, rows]: [&Fields; 2],
        step: &DeviceParam<Step>,
    ) -> Result<()> {
        let [by_column, by_row] = &self.halves;
        let threads = by_column.thread_count.max(by_row.thread_count).clamp(32, MOST_THREADS);
        let mut config = LaunchConfig::new([1, 1, 1], [threads, 1, 1]);
        config.shared_bytes = self.shared_bytes;
        #[rustfmt::skip]
        let arguments = (
            &by_column.threads, by_column.thread_count, &by_column.indices, &by_column.values, &columns.all, columns.len,
            &by_row.threads, by_row.thread_count, &by_row.indices, &by_row.values, &rows.all, rows.len,
            step, u32::try_from(gpu.iterations())?,
        );
        // SAFETY: the shares, the fields and the shared memory were made for one problem, and the block has whole warps.
        unsafe { gpu.launch(&self.kernel, config, arguments) }
    }
}

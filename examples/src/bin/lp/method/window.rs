//! A window of iterations: the one operator that the GPU replays.

use hsdk_core::prelude::*;

use super::kernels::{self, SparseKernel};
use super::layout::{FIELDS, Field, Fields, SUMS, Step};
use super::shares::Shares;
use crate::prepare::{Scaled, Side};

/// Up to so many threads' shares, one block does them in turn, and saves two launches an iteration.
const ONE_BLOCK: u32 = 8192;

/// The sums after the window's first iteration, and after its last.
pub(crate) type Totals<M = Device> = Tensor<f64, Shape2<2, SUMS>, M>;

/// The columns or the rows, on the device.
struct Half {
    len: u32,
    threads: u32,
    fields: Buffer<f64>,
    shares: Buffer<u32>,
    pieces: Buffer<u32>,
    indices: Buffer<u32>,
    values: Buffer<f64>,
    partial_sums: Buffer<f64>,
    arrivals: Buffer<u32>,
    /// A sparse product, fused with the step that uses it.
    update: SparseKernel,
    multiply_candidate: SparseKernel,
    size_terms: SparseKernel,
}

impl Half {
    fn new(side: &Side, update: SparseKernel) -> Result<Self> {
        let mut fields = Fields(vec![0.0; FIELDS * side.costs.len()]);
        fields[Field::Cost].copy_from_slice(&side.costs);
        fields[Field::Floor].copy_from_slice(&side.floors);
        for (index, &[lower, upper]) in side.bounds.iter().enumerate() {
            (fields[Field::Lower][index], fields[Field::Upper][index]) = (lower, upper);
        }
        let Shares { threads, pieces } = Shares::of(&side.matrix);
        Ok(Self {
            len: side.costs.len().try_into()?,
            threads: threads.len().try_into()?,
            fields: Buffer::from_slice(&fields.0),
            shares: Buffer::from_slice(threads.as_flattened()),
            pieces: Buffer::from_slice(pieces.as_flattened()),
            indices: Buffer::from_slice(&side.matrix.indices),
            values: Buffer::from_slice(&side.matrix.values),
            partial_sums: Buffer::zeros(pieces.len()),
            arrivals: Buffer::zeros(pieces.len()),
            update,
            multiply_candidate: kernels::multiply_candidate(&side.matrix),
            size_terms: kernels::size_terms(&side.matrix),
        })
    }
}

#[operator(capture_eligible, trigger = on_spin)]
#[output(output: Totals)]
pub(crate) struct Window {
    columns: Half,
    rows: Half,
    step: DeviceParam<Step>,
    /// Each measuring warp's part of each sum.
    parts: Buffer<f64>,
    /// Only for a small problem.
    iterations: Option<kernels::Iterations>,
    restart: kernels::Restart,
    measure: kernels::Measure,
    total: kernels::Total,
}

impl Window {
    pub(crate) fn new(
        Scaled { columns, rows, .. }: &Scaled,
        step: DeviceParam<Step>,
    ) -> Result<Self> {
        let blocks = columns.costs.len().max(rows.costs.len()).div_ceil(256).clamp(1, 512);
        let matrices = [&columns.matrix, &rows.matrix];
        let columns = Half::new(columns, kernels::primal(&columns.matrix))?;
        let rows = Half::new(rows, kernels::dual(&rows.matrix))?;
        let is_small = columns.threads.saturating_add(rows.threads) <= ONE_BLOCK
            && columns.pieces.is_empty()
            && rows.pieces.is_empty();
        Ok(Self {
            columns,
            rows,
            iterations: is_small.then(|| kernels::iterations(matrices)),
            step,
            parts: Buffer::zeros(blocks * 256 / 32 * SUMS),
            restart: kernels::restart(),
            measure: kernels::measure(),
            total: kernels::total(),
        })
    }

    /// The columns' fields, and the rows'.
    pub(crate) fn state(&self) -> [Buffer<f64>; 2] {
        [self.columns.fields.clone(), self.rows.fields.clone()]
    }

    /// Runs one of `own`'s kernels, which multiplies by a vector of `other`'s.
    fn sparse(
        &self,
        gpu: &mut Gpu<'_>,
        kernel: &SparseKernel,
        [own, other]: [&Half; 2],
        keeps: bool,
    ) -> Result<()> {
        #[rustfmt::skip]
        let arguments = (
            &own.shares, &own.pieces, &own.indices, &own.values, &own.partial_sums, &own.arrivals,
            own.threads, &own.fields, own.len, &other.fields, other.len, &self.step,
            u32::try_from(gpu.iteration() + 1)?, u32::from(keeps),
        );
        // SAFETY: the shares were made for this matrix, whose rows are `own`'s and whose indices are
        // below `other.len`.
        unsafe { gpu.launch(kernel, LaunchConfig::covering(own.threads as usize), arguments) }
    }

    fn all_but_the_ends(&self, gpu: &mut Gpu<'_>, kernel: &kernels::Iterations) -> Result<()> {
        let Self { columns, rows, step, .. } = self;
        let block = [columns.threads.max(rows.threads).clamp(32, 1024), 1, 1];
        #[rustfmt::skip]
        let arguments = (
            &columns.shares, &columns.indices, &columns.values, columns.threads, &columns.fields, columns.len,
            &rows.shares, &rows.indices, &rows.values, rows.threads, &rows.fields, rows.len,
            step, u32::try_from(gpu.iterations())?,
        );
        // SAFETY: as in `sparse`. No row is in pieces, and the block has whole warps.
        unsafe { gpu.launch(kernel, LaunchConfig::new([1, 1, 1], block), arguments) }
    }
}

impl Capture for Window {
    fn record(&self, io: WindowPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Self { columns, rows, step, parts, .. } = self;
        let (is_first, is_last) = (gpu.iteration() == 0, gpu.iteration() + 1 == gpu.iterations());
        if let Some(kernel) = self.iterations.as_ref().filter(|_| !(is_first || is_last)) {
            return if gpu.iteration() == 1 { self.all_but_the_ends(gpu, kernel) } else { Ok(()) };
        }
        for Half { fields, len, .. } in [columns, rows].into_iter().filter(|_| is_first) {
            let config = LaunchConfig::covering(*len as usize);
            // SAFETY: each field has `len` elements.
            unsafe { gpu.launch(&self.restart, config, (fields, *len, step))? };
        }
        self.sparse(gpu, &columns.update, [columns, rows], is_first || is_last)?;
        self.sparse(gpu, &rows.update, [rows, columns], is_first || is_last)?;
        if !(is_first || is_last) {
            return Ok(());
        }

        self.sparse(gpu, &rows.multiply_candidate, [rows, columns], false)?;
        if is_last {
            self.sparse(gpu, &columns.multiply_candidate, [columns, rows], false)?;
            self.sparse(gpu, &columns.size_terms, [columns, rows], false)?;
            self.sparse(gpu, &rows.size_terms, [rows, columns], false)?;
        }
        let (warps, one_warp_each) =
            (parts.len() / SUMS, LaunchConfig::new([SUMS.try_into()?, 1, 1], [32, 1, 1]));
        let sides = (&columns.fields, columns.len, &rows.fields, rows.len, parts);
        // SAFETY: `parts` has room for each warp's sums, and the output for two rows of totals.
        unsafe {
            gpu.launch(&self.measure, LaunchConfig::covering(32 * warps), sides)?;
            gpu.launch(
                &self.total,
                one_warp_each,
                (parts, u32::try_from(warps)?, io.output, u32::from(is_last)),
            )
        }
    }
}

//! A window of iterations: the one operator that the GPU replays.

use hsdk_core::prelude::*;

use crate::feasibility::Leeway;
use crate::kernels::{self, FIELDS, Field, Fields, SUMS, SparseKernel, Step};
use crate::scaling::{Scaled, Side};
use crate::sparse::Shares;

/// The sums after the window's first iteration, and after its last.
pub(crate) type Totals<M = Device> = Tensor<f64, Shape2<2, SUMS>, M>;

/// The columns or the rows, on the device.
struct Half {
    len: u32,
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
}

impl Half {
    fn new(side: &Side, update: SparseKernel) -> Result<Self> {
        let mut fields = Fields(vec![0.0; FIELDS * side.costs.len()]);
        fields[Field::Cost].copy_from_slice(&side.costs);
        fields[Field::Scale].copy_from_slice(&side.scales);
        for (index, &[lower, upper]) in side.bounds.iter().enumerate() {
            (fields[Field::Lower][index], fields[Field::Upper][index]) = (lower, upper);
        }
        let Shares { threads, pieces } = Shares::of(&side.matrix);
        Ok(Self {
            len: side.costs.len().try_into()?,
            fields: Buffer::from_slice(&fields.0),
            shares: Buffer::from_slice(threads.as_flattened()),
            pieces: Buffer::from_slice(pieces.as_flattened()),
            indices: Buffer::from_slice(&side.matrix.indices),
            values: Buffer::from_slice(&side.matrix.values),
            partial_sums: Buffer::zeros(pieces.len()),
            arrivals: Buffer::zeros(pieces.len()),
            update,
            multiply_candidate: kernels::multiply_candidate(&side.matrix),
        })
    }
}

#[operator(capture_eligible, trigger = on_spin)]
#[output(output: Totals)]
pub(crate) struct Window {
    columns: Half,
    rows: Half,
    step: DeviceParam<Step>,
    leeway: DeviceParam<Leeway>,
    /// Each measuring warp's part of each sum.
    parts: Buffer<f64>,
    restart: kernels::Restart,
    measure: kernels::Measure,
    total: kernels::Total,
}

impl Window {
    pub(crate) fn new(
        Scaled { columns, rows, units }: &Scaled,
        tolerance: f64,
        step: DeviceParam<Step>,
    ) -> Result<Self> {
        let blocks = columns.costs.len().max(rows.costs.len()).div_ceil(256).clamp(1, 512);
        Ok(Self {
            columns: Half::new(columns, kernels::primal(&columns.matrix))?,
            rows: Half::new(rows, kernels::dual(&rows.matrix))?,
            step,
            leeway: DeviceParam::new(Leeway::new(tolerance, *units)),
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
        let threads = own.shares.len() / 4;
        #[rustfmt::skip]
        let arguments = (
            &own.shares, &own.pieces, &own.indices, &own.values, &own.partial_sums, &own.arrivals,
            u32::try_from(threads)?, &own.fields, own.len, &other.fields, other.len, &self.step,
            u32::try_from(gpu.iteration() + 1)?, u32::from(keeps),
        );
        // SAFETY: the shares were made for this matrix, whose rows are `own`'s and whose indices are
        // below `other.len`.
        unsafe { gpu.launch(kernel, LaunchConfig::covering(threads), arguments) }
    }
}

impl Capture for Window {
    fn record(&self, io: WindowPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Self { columns, rows, step, leeway, parts, .. } = self;
        let (is_first, is_last) = (gpu.iteration() == 0, gpu.iteration() + 1 == gpu.iterations());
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
        }
        let (warps, one_warp_each) =
            (parts.len() / SUMS, LaunchConfig::new([SUMS.try_into()?, 1, 1], [32, 1, 1]));
        let sides = (&columns.fields, columns.len, &rows.fields, rows.len, leeway, parts);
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

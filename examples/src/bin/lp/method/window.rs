//! A window of iterations: the one operator that the GPU replays.

use hsdk_core::prelude::*;

use super::kernels;
use super::layout::{Fields, Step};
use super::measure::{Measure, Totals};
use super::one_block::OneBlock;
use crate::prepare::{Scaled, Side};
use crate::sparse::{Tiled, after_matrix};

/// The columns or the rows, on the device.
struct Half {
    fields: Fields,
    matrix: Tiled,
    update: kernels::Update,
    products: kernels::Products,
}

impl Half {
    fn new<const IS_COLUMN: bool>(side: &Side) -> Result<Self> {
        Ok(Self {
            fields: Fields::new(side)?,
            matrix: Tiled::new(&side.matrix)?,
            update: kernels::update::<IS_COLUMN>(&side.matrix),
            products: kernels::products(&side.matrix),
        })
    }

    fn update(&self, gpu: &mut Gpu<'_>, other: &Fields, step: &DeviceParam<Step>) -> Result<()> {
        let Self { fields: own, matrix, .. } = self;
        let (position, window) =
            (u32::try_from(gpu.iteration() + 1)?, u32::try_from(gpu.iterations())?);
        let arguments =
            after_matrix!(matrix, &own.all, own.len, &other.all, other.len, step, position, window);
        // SAFETY: the matrix has `own.len` rows, and its indices are below `other.len`.
        unsafe { gpu.launch(&self.update, matrix.config(1), arguments) }
    }

    /// Brings so many fields up to date, from `Product` on.
    fn multiply(&self, gpu: &mut Gpu<'_>, other: &Fields, count: u32) -> Result<()> {
        let Self { fields: own, matrix, .. } = self;
        let arguments = after_matrix!(matrix, &own.all, own.len, &other.all, other.len);
        // SAFETY: as in `update`.
        unsafe { gpu.launch(&self.products, matrix.config(count), arguments) }
    }
}

#[operator(capture_eligible, trigger = on_spin)]
#[output(output: Totals)]
pub(super) struct Window {
    columns: Half,
    rows: Half,
    step: DeviceParam<Step>,
    restart: kernels::Restart,
    measure: Measure,
    one_block: Option<OneBlock>,
}

impl Window {
    pub(super) fn new(problem: &Scaled, step: DeviceParam<Step>) -> Result<Self> {
        let (columns, rows) = rayon::join(
            || Half::new::<true>(&problem.columns),
            || Half::new::<false>(&problem.rows),
        );
        let (restart, one_block) = (kernels::restart(), OneBlock::new(problem)?);
        let (columns, rows) = (columns?, rows?);
        let measure = Measure::new([&columns.fields, &rows.fields]);
        Ok(Self { columns, rows, step, restart, measure, one_block })
    }

    /// The columns' and the rows'.
    pub(super) fn fields(&self) -> [&Fields; 2] {
        [&self.columns.fields, &self.rows.fields]
    }

    fn iterate(&self, gpu: &mut Gpu<'_>) -> Result<()> {
        let (Self { columns, rows, step, .. }, is_first) = (self, gpu.iteration() == 0);
        if let Some(one_block) = &self.one_block {
            return if is_first { one_block.launch(gpu, self.fields(), step) } else { Ok(()) };
        }
        for Fields { all, len } in self.fields().into_iter().filter(|_| is_first) {
            let config = LaunchConfig::covering(*len as usize);
            // SAFETY: each field has `len` elements.
            unsafe { gpu.launch(&self.restart, config, (all, *len, step)) }?;
        }
        columns.update(gpu, &rows.fields, step)?;
        rows.update(gpu, &columns.fields, step)
    }
}

impl Capture for Window {
    fn record(&self, io: WindowPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.iterate(gpu)?;
        if gpu.iteration() + 1 < gpu.iterations() {
            return Ok(());
        }
        self.columns.multiply(gpu, &self.rows.fields, 2)?;
        self.rows.multiply(gpu, &self.columns.fields, 4)?;
        self.measure.launch(gpu, self.fields(), io.output)
    }
}

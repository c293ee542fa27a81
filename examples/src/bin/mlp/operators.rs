//! A layer's three steps. The two elementwise ones fuse into one kernel.

use hsdk_core::interop::Cublas;
use hsdk_core::interop::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use hsdk_core::interop::cudarc::cublas::{Gemm, GemmConfig};
use hsdk_core::prelude::*;

use crate::network::{BATCH, Layer};

/// A row for each sample.
pub(crate) type Batch<M = Device> = Tensor<f32, (Fixed<BATCH>, Dyn), M>;

/// Weights, input and output.
type Matrices = (*const f32, *const f32, *mut f32);

#[operator(capture_eligible)]
#[input(input: Batch)]
#[output(output: Batch, shape = self.shape(input)?)]
pub(crate) struct Product {
    inputs: usize,
    weights: Buffer<f32>,
    /// The host back end has none.
    cublas: Option<Cublas>,
}

impl Product {
    pub(crate) fn new(layer: &Layer) -> Self {
        Self { inputs: layer.inputs, weights: Buffer::from_slice(&layer.weights), cublas: None }
    }

    fn shape(&self, [rows, inputs]: [usize; 2]) -> Result<[usize; 2]> {
        if inputs != self.inputs {
            return Err(format!("it takes {} inputs, not {inputs}", self.inputs).into());
        }
        Ok([rows, self.weights.len() / inputs])
    }
}

impl Capture for Product {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.cublas = (cx.backend() == Backend::Cuda).then(|| Cublas::new(cx)).transpose()?;
        Ok(())
    }

    fn record(&self, io: ProductPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Some(cublas) = &self.cublas else {
            let weights = self.weights.reshape([self.inputs, io.output.extents()[1]]);
            return gpu.generate(io.output, |[row, column]| {
                fold(0..self.inputs, 0.0, |sum, k| {
                    sum + io.input.at([row, k]) * weights.at([k, column])
                })
            });
        };
        let [m, n, k] = [io.output.extents()[1], BATCH, self.inputs].map(i32::try_from);
        let (m, n, k, matrices) = (m?, n?, k?, (&self.weights, io.input, io.output));
        // cuBLAS reads each row-major matrix as its transpose, so the factors change places.
        #[rustfmt::skip]
        let config = GemmConfig {
            transa: CUBLAS_OP_N, transb: CUBLAS_OP_N, m, n, k, lda: m, ldb: k, ldc: m,
            alpha: 1.0_f32, beta: 0.0,
        };
        // SAFETY: `shape` has made the matrices k × m, n × k and n × m.
        unsafe {
            gpu.cublas::<Matrices>(cublas, matrices, move |blas, (weights, input, mut output)| {
                Ok(blas.gemm(config, &weights, &input, &mut output)?)
            })
        }
    }
}

#[operator(capture_eligible)]
#[input(input: Batch)]
#[output(output: Batch)]
pub(crate) struct Bias(Buffer<f32>);

impl Bias {
    /// A `map` pairs elements one to one, so each sample has a copy of the biases.
    pub(crate) fn new(layer: &Layer) -> Self {
        Self(Buffer::from_slice(&layer.biases.repeat(BATCH)))
    }
}

impl Capture for Bias {
    fn record(&self, io: BiasPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.input, &self.0), io.output, |(x, bias)| x + bias)
    }
}

#[operator(capture_eligible)]
#[input(input: Batch)]
#[output(output: Batch)]
pub(crate) struct Silu;

impl Capture for Silu {
    fn record(&self, io: SiluPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x / (1.0 + (-x).exp()))
    }
}

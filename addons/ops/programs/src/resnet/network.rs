//! The network as an operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use hsdk_core::interop::Cudnn;
use hsdk_core::prelude::*;
use hsdk_core::{Readable, Scratch};
use hsdk_ops::Rgb;

use super::convolution::{Convolution, Operands};
use super::weights::Weights;
use super::{cudnn, host};

/// The side of its input.
pub(crate) const SIDE: usize = 224;

/// Gives a score for each class.
#[operator(capture_eligible)]
#[input(input: Rgb<f16>)]
#[output(output: Tensor<f32, Dyn1>, shape = [self.weights.classes()])]
pub(crate) struct ResNet18 {
    weights: Arc<Weights>,
    /// `None` on the host back end.
    cudnn: Option<Cudnn>,
    /// By their extents. They stand for the shortcut of a convolution that has none.
    zeros: BTreeMap<[usize; 3], Buffer<f16>>,
}

impl ResNet18 {
    pub(crate) fn new(weights: Arc<Weights>) -> Self {
        let outputs = weights.convolutions().map(|it| it.layout.output());
        let zeros = outputs.map(|it| (it, Buffer::zeros(it.iter().product()))).collect();
        Self { weights, cudnn: None, zeros }
    }

    fn convolve_and_add<'a>(
        &self,
        gpu: &mut Gpu<'a>,
        Convolution { layout, filters, biases }: &Convolution,
        input: impl Readable<Element = f16, Memory = Device>,
        shortcut: impl Readable<Element = f16, Memory = Device>,
    ) -> Result<Scratch<'a, f16, 3>> {
        let layout = *layout;
        // These fail unless the lengths are right.
        Elements::reshape(&input, layout.input()).extents()?;
        Elements::reshape(&shortcut, layout.output()).extents()?;
        let output = gpu.scratch(layout.output())?;
        let operands = (input, filters, biases, shortcut, &output);
        match &self.cudnn {
            // SAFETY: the weights and the output were made for the layout, and the others have just been checked.
            Some(handle) => unsafe {
                gpu.cudnn(handle, operands, move |call, it| cudnn::convolve(call, layout, it))
            },
            None => gpu.on_host::<Operands>(operands, move |operands| {
                host::convolve(layout, operands);
                Ok(())
            }),
        }?;
        Ok(output)
    }

    fn convolve<'a>(
        &self,
        gpu: &mut Gpu<'a>,
        convolution: &Convolution,
        input: impl Readable<Element = f16, Memory = Device>,
    ) -> Result<Scratch<'a, f16, 3>> {
        let zeros = &self.zeros[&convolution.layout.output()];
        self.convolve_and_add(gpu, convolution, input, zeros)
    }
}

impl Capture for ResNet18 {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        if cx.backend() == Backend::Host {
            return Ok(());
        }
        self.cudnn = Some(Cudnn::new(cx, cudnn::WORKSPACE_BYTES)?);
        // cuDNN chooses and loads its kernels now, and not during the capture.
        self.weights.convolutions().try_for_each(|convolution| {
            let input = Buffer::zeros(convolution.layout.input().iter().product());
            self.convolve(&mut cx.gpu(), convolution, &input).map(drop)
        })
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let stem = self.convolve(gpu, &self.weights.stem, io.input)?;
        let mut features = max_pooled(gpu, &stem)?;
        for block in &self.weights.blocks {
            let middle = self.convolve(gpu, &block.first, &features)?;
            if let Some(shortcut) = &block.shortcut {
                features = self.convolve(gpu, shortcut, &features)?;
            }
            features = self.convolve_and_add(gpu, &block.second, &middle, &features)?;
        }

        let ([rows, columns, channels], classes) = (features.extents(), self.weights.classes());
        let sums = gpu.scratch::<f32, 1>([channels])?;
        gpu.reduce(Sum, &features, [0, 1], &sums)?;
        let (products, scores) =
            (gpu.scratch::<f32, 2>([classes, channels])?, gpu.scratch::<f32, 1>([classes])?);
        let matrix = self.weights.class_matrix.reshape([classes, channels]);
        gpu.generate(&products, |index @ [_, channel]| {
            matrix.at(index).cast::<f32>() * sums.at([channel])
        })?;
        gpu.reduce(Sum, &products, [1], &scores)?;
        let share = f32::from(u16::try_from(rows * columns)?).recip();
        gpu.map((&scores, &self.weights.class_biases), io.output, |(score, bias)| {
            score * share + bias
        })
    }
}

/// The largest of three by three, around every second pixel.
fn max_pooled<'a>(gpu: &mut Gpu<'a>, input: &Scratch<'_, f16, 3>) -> Result<Scratch<'a, f16, 3>> {
    let [rows, columns, channels] = input.extents();
    let (input, output) =
        (input.border(Border::Clamp), gpu.scratch([rows / 2, columns / 2, channels])?);
    gpu.generate(&output, |[y, x, channel]| {
        let at = |dy: i32, dx: i32| input.at([2 * y + dy, 2 * x + dx, channel]).cast::<f32>();
        let row = |dy| at(dy, -1).max(at(dy, 0)).max(at(dy, 1));
        row(-1).max(row(0)).max(row(1)).cast()
    })?;
    Ok(output)
}

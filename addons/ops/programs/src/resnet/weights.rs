//! Reads the weights from a safetensors file with the names of timm and torchvision.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use half::slice::HalfFloatSliceExt;
use hsdk_core::{Buffer, bf16, f16};
use safetensors::{Dtype, SafeTensors};

use super::convolution::{Convolution, Layout};
use super::network::SIDE;
use crate::LISTED;

/// What batch normalisation adds to a variance.
const EPSILON: f32 = 1e-5;
const CHANNELS: [usize; 4] = [64, 128, 256, 512];

/// Those of ResNet-18. They get their device memory in the first session that uses them, and keep it.
#[derive(Debug)]
pub struct Weights {
    pub(super) stem: Convolution,
    pub(super) blocks: Vec<Block>,
    /// A row for each class.
    pub(super) class_matrix: Buffer<f16>,
    pub(super) class_biases: Buffer<f32>,
}

#[derive(Debug)]
pub(super) struct Block {
    pub(super) first: Convolution,
    /// `None` if the block's input is added as it is.
    pub(super) shortcut: Option<Convolution>,
    pub(super) second: Convolution,
}

impl Weights {
    /// From the bytes of a file, in which they are `f32`, `f16` or `bf16`.
    pub fn parse(file: &[u8]) -> Result<Self> {
        ensure!(
            !file.starts_with(b"PK\x03\x04"),
            "it is a PyTorch archive, not a safetensors file"
        );
        ensure!(
            !file.starts_with(b"version https://git-lfs"),
            "it is only a pointer to a file in Git LFS"
        );
        let tensors = SafeTensors::deserialize(file)
            .map_err(|it| anyhow::anyhow!("it is not a whole safetensors file: {it}"))?;
        let unread = tensors
            .names()
            .into_iter()
            .filter(|it| !it.ends_with("num_batches_tracked"))
            .map(String::from)
            .collect();
        let mut file = File { tensors, unread };

        let mut layout = Layout {
            input_side: SIDE,
            input_channels: 3,
            output_channels: CHANNELS[0],
            filter_side: 7,
            stride: 2,
            adds: false,
            rectifies: true,
        };
        let stem = file.convolution("conv1", "bn1", layout)?;
        // The pooling halves it again.
        layout.stride *= 2;
        let mut blocks = Vec::new();
        for (layer, output_channels) in (1..).zip(CHANNELS) {
            for block in 0..2 {
                let [input_side, _, input_channels] = layout.output();
                let stride = output_channels / input_channels;
                layout = Layout {
                    input_side,
                    input_channels,
                    output_channels,
                    filter_side: 3,
                    stride,
                    ..layout
                };
                blocks.push(file.block(&format!("layer{layer}.{block}"), layout)?);
            }
        }

        let classes =
            file.tensors.tensor("fc.bias").map_or(LISTED, |it| it.shape().iter().product());
        ensure!(
            classes >= LISTED,
            "it has {classes} classes, but the best {LISTED} are to be listed"
        );
        let class_biases = Buffer::from_slice(&file.take("fc.bias", &[classes])?);
        let class_matrix =
            halves("fc", &file.take("fc.weight", &[classes, layout.output_channels])?)?;
        if let Some(name) = file.unread.first() {
            bail!("it has a tensor {name:?}, which ResNet-18 has not");
        }
        Ok(Self { stem, blocks, class_matrix, class_biases })
    }

    /// How many classes they tell apart.
    pub fn classes(&self) -> usize {
        self.class_biases.len()
    }

    pub(super) fn convolutions(&self) -> impl Iterator<Item = &Convolution> {
        let in_blocks =
            self.blocks.iter().flat_map(|it| it.shortcut.iter().chain([&it.first, &it.second]));
        in_blocks.chain([&self.stem])
    }
}

struct File<'a> {
    tensors: SafeTensors<'a>,
    unread: BTreeSet<String>,
}

impl File<'_> {
    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self
            .tensors
            .tensor(name)
            .ok()
            .with_context(|| format!("it has no tensor `{name}`, so it is not ResNet-18"))?;
        ensure!(
            tensor.shape() == shape,
            "its `{name}` is {:?}, but that of ResNet-18 is {shape:?}",
            tensor.shape()
        );
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => bytemuck::pod_collect_to_vec(tensor.data()),
            Dtype::F16 => bytemuck::pod_collect_to_vec::<_, f16>(tensor.data()).to_f32_vec(),
            Dtype::BF16 => bytemuck::pod_collect_to_vec::<_, bf16>(tensor.data()).to_f32_vec(),
            other => bail!("its `{name}` is {other}, not F32, F16 or BF16"),
        };
        ensure!(
            values.iter().all(|it| it.is_finite()),
            "its `{name}` has a value that is not finite"
        );
        self.unread.remove(name);
        Ok(values)
    }

    /// `layout` is that of its first convolution.
    fn block(&mut self, name: &str, layout: Layout) -> Result<Block> {
        let mut part = |convolution: &str, norm: &str, layout| {
            self.convolution(&format!("{name}.{convolution}"), &format!("{name}.{norm}"), layout)
        };
        let [input_side, _, input_channels] = layout.output();
        let shortcut = Layout { filter_side: 1, rectifies: false, ..layout };
        Ok(Block {
            first: part("conv1", "bn1", layout)?,
            shortcut: (layout.stride > 1)
                .then(|| part("downsample.0", "downsample.1", shortcut))
                .transpose()?,
            second: part(
                "conv2",
                "bn2",
                Layout { input_side, input_channels, stride: 1, adds: true, ..layout },
            )?,
        })
    }

    /// With the batch normalisation behind it folded in.
    fn convolution(&mut self, name: &str, norm: &str, layout: Layout) -> Result<Convolution> {
        let Layout { input_channels: inputs, output_channels: outputs, filter_side: side, .. } =
            layout;
        let stored = self.take(&format!("{name}.weight"), &[outputs, inputs, side, side])?;
        let mut statistic = |part: &str| self.take(&format!("{norm}.{part}"), &[outputs]);
        let (gains, offsets) = (statistic("weight")?, statistic("bias")?);
        let (means, variances) = (statistic("running_mean")?, statistic("running_var")?);

        let (mut filters, mut biases) = (Vec::with_capacity(stored.len()), Vec::new());
        for (output, filter) in stored.chunks_exact(layout.filter_len()).enumerate() {
            let gain = gains[output] / (variances[output] + EPSILON).sqrt();
            for tap in 0..side * side {
                filters
                    .extend(filter[tap..].iter().step_by(side * side).map(|weight| weight * gain));
            }
            biases.push(offsets[output] - means[output] * gain);
        }
        Ok(Convolution { layout, filters: halves(name, &filters)?, biases: halves(name, &biases)? })
    }
}

fn halves(name: &str, values: &[f32]) -> Result<Buffer<f16>> {
    let mut halves = vec![f16::ZERO; values.len()];
    halves.convert_from_f32_slice(values);
    ensure!(
        halves.iter().all(|it| it.is_finite()),
        "its `{name}` has a value that an f16 cannot hold"
    );
    Ok(Buffer::from_slice(&halves))
}

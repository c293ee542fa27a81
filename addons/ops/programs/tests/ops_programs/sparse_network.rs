//! A ResNet-18 of which all weights but a few random ones are zero, so that plain loops soon have its answer.

use std::collections::BTreeMap;
use std::iter::zip;

use fastrand::Rng;
use half::f16;
use half::slice::HalfFloatSliceExt;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

pub(crate) const SIDE: usize = 224;
const TAPS: usize = 3;

/// `[channel][row * side + column]`
type Planes = Vec<Vec<f32>>;

/// Its tensors by their names, and what it gives for the picture that it was made with.
#[derive(Clone)]
pub(crate) struct Network {
    pub(crate) tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub(crate) probabilities: Vec<f32>,
    random: Rng,
}

impl Network {
    /// `pixel` gives a level for `[row, column, channel]`.
    pub(crate) fn new(classes: usize, pixel: impl Fn([usize; 3]) -> u8) -> Self {
        let mut network =
            Self { tensors: BTreeMap::new(), probabilities: Vec::new(), random: Rng::with_seed(1) };
        let plane = |(channel, (mean, deviation))| {
            let level = |it| f32::from(pixel([it / SIDE, it % SIDE, channel])) / 255.0;
            (0..SIDE * SIDE).map(|it| (level(it) - mean) / deviation).collect()
        };
        let input =
            zip([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]).enumerate().map(plane).collect();
        let mut x = pooled(&rectified(network.convolved(["conv1", "bn1"], &input, 64, 7, 2)));
        for (layer, channels) in (1..).zip([64, 128, 256, 512]) {
            for block in 0..2 {
                let stride = channels / x.len();
                let mut part = |names: [&str; 2], x: &Planes, side, stride| {
                    let [filter, norm] = names.map(|it| format!("layer{layer}.{block}.{it}"));
                    network.convolved([&filter, &norm], x, channels, side, stride)
                };
                let middle = rectified(part(["conv1", "bn1"], &x, 3, stride));
                let mut y = part(["conv2", "bn2"], &middle, 3, 1);
                if stride > 1 {
                    x = part(["downsample.0", "downsample.1"], &x, 1, stride);
                }
                zip(y.iter_mut().flatten(), x.iter().flatten()).for_each(|(y, x)| *y += x);
                x = rectified(y);
            }
        }
        let means: Vec<_> = x.iter().map(|it| it.iter().sum::<f32>() / it.len() as f32).collect();
        let matrix = network.drawn("fc.weight", &[classes, 512], [-0.05, 0.05]);
        let biases = network.drawn("fc.bias", &[classes], [-0.5, 0.5]);
        let score =
            |(row, bias): (&[f32], f32)| zip(row, &means).map(|(a, b)| a * b).sum::<f32>() + bias;
        let odds: Vec<_> = zip(matrix.chunks(512), biases).map(score).map(f32::exp).collect();
        network.probabilities = odds.iter().map(|it| it / odds.iter().sum::<f32>()).collect();
        network
    }

    /// In `F32` or `F16`.
    pub(crate) fn file(&self, dtype: Dtype) -> Vec<u8> {
        let encode = |values: &Vec<f32>| -> Vec<u8> {
            if dtype == Dtype::F32 {
                return bytemuck::cast_slice(values).to_vec();
            }
            let mut halves = vec![f16::ZERO; values.len()];
            halves.convert_from_f32_slice(values);
            bytemuck::cast_slice(&halves).to_vec()
        };
        let bytes: Vec<_> = self.tensors.values().map(|(_, values)| encode(values)).collect();
        let views = zip(&self.tensors, &bytes).map(|((name, (shape, _)), bytes)| {
            (name, TensorView::new(dtype, shape.clone(), bytes).unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    }

    fn drawn(&mut self, name: &str, shape: &[usize], [low, high]: [f32; 2]) -> Vec<f32> {
        let values: Vec<_> =
            (0..shape.iter().product()).map(|_| low + (high - low) * self.random.f32()).collect();
        self.tensors.insert(name.into(), (shape.into(), values.clone()));
        values
    }

    fn convolved(
        &mut self,
        [name, norm]: [&str; 2],
        input: &Planes,
        outputs: usize,
        side: usize,
        stride: usize,
    ) -> Planes {
        let mut statistic = |part, range| self.drawn(&format!("{norm}.{part}"), &[outputs], range);
        let (gains, offsets) = (statistic("weight", [0.7, 1.3]), statistic("bias", [-0.2, 0.4]));
        let (means, variances) =
            (statistic("running_mean", [-0.3, 0.3]), statistic("running_var", [0.6, 1.6]));
        let (wide, depth) = (input[0].len().isqrt(), input.len() * side * side);
        let (narrow, mut filters) = (wide / stride, vec![0.0; outputs * depth]);
        let mut planes = vec![vec![0.0; narrow * narrow]; outputs];
        for (output, sums) in planes.iter_mut().enumerate() {
            for _ in 0..TAPS {
                let (tap, weight) = (self.random.usize(..depth), 2.0 * self.random.f32() - 1.0);
                filters[output * depth + tap] += weight;
                let source = |place: usize, tap: usize| {
                    (place * stride + tap % side).checked_sub(side / 2).filter(|&it| it < wide)
                };
                for (place, sum) in sums.iter_mut().enumerate() {
                    if let (Some(y), Some(x)) =
                        (source(place / narrow, tap / side), source(place % narrow, tap))
                    {
                        *sum += weight * input[tap / side / side][y * wide + x];
                    }
                }
            }
            let gain = gains[output] / (variances[output] + 1e-5).sqrt();
            sums.iter_mut().for_each(|it| *it = (*it - means[output]) * gain + offsets[output]);
        }
        self.tensors
            .insert(format!("{name}.weight"), (vec![outputs, input.len(), side, side], filters));
        planes
    }
}

fn rectified(mut planes: Planes) -> Planes {
    planes.iter_mut().flatten().for_each(|it| *it = it.max(0.0));
    planes
}

fn pooled(planes: &Planes) -> Planes {
    let (wide, narrow) = (SIDE / 2, SIDE / 4);
    let around = |place: usize| (2 * place).saturating_sub(1)..=2 * place + 1;
    let largest = |plane: &[f32], place: usize| {
        let window =
            around(place / narrow).flat_map(|y| around(place % narrow).map(move |x| y * wide + x));
        window.map(|it| plane[it]).fold(0.0, f32::max)
    };
    planes.iter().map(|plane| (0..narrow * narrow).map(|it| largest(plane, it)).collect()).collect()
}

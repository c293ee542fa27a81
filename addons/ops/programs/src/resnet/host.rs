//! A convolution on the CPU: the product of its filters with a matrix that has a row for each window of the input.

use half::slice::HalfFloatSliceExt;
use hsdk_core::Signature;

use super::convolution::{Layout, Operands};

pub(super) fn convolve(
    layout: Layout,
    (input, filters, biases, shortcut, output): <Operands as Signature>::Host<'_>,
) {
    let (windows, filters, biases) =
        (windows(layout, &input.to_f32_vec()), filters.to_f32_vec(), biases.to_f32_vec());
    let mut sums = shortcut.to_f32_vec();
    let (depth, channels) = (layout.filter_len(), layout.output_channels);
    let pixels = windows.len() / depth;
    assert!(
        filters.len() == channels * depth && sums.len() == pixels * channels,
        "they fit the layout"
    );
    let [long, wide] = [depth, channels].map(usize::cast_signed);
    // SAFETY: the three matrices have just been seen to have these sizes.
    unsafe {
        matrixmultiply::sgemm(
            pixels,
            depth,
            channels,
            1.0,
            windows.as_ptr(),
            long,
            1,
            filters.as_ptr(),
            1,
            long,
            1.0,
            sums.as_mut_ptr(),
            wide,
            1,
        );
    }
    // Unlike `max`, this keeps the NaN of an overflow.
    let activated = |sum: f32| if layout.rectifies && sum < 0.0 { 0.0 } else { sum };
    for pixel in sums.chunks_exact_mut(channels) {
        pixel.iter_mut().zip(&biases).for_each(|(sum, bias)| *sum = activated(*sum + bias));
    }
    output.convert_from_f32_slice(&sums);
}

fn windows(layout: Layout, input: &[f32]) -> Vec<f32> {
    let Layout { input_side, input_channels: channels, filter_side, stride, .. } = layout;
    let [side, ..] = layout.output();
    let source = |place: usize, tap: usize| {
        (place * stride + tap).checked_sub(filter_side / 2).filter(|&it| it < input_side)
    };
    let mut windows = vec![0.0; side * side * layout.filter_len()];
    for (pixel, window) in windows.chunks_exact_mut(layout.filter_len()).enumerate() {
        for (tap, values) in window.chunks_exact_mut(channels).enumerate() {
            if let Some((y, x)) =
                source(pixel / side, tap / filter_side).zip(source(pixel % side, tap % filter_side))
            {
                values.copy_from_slice(&input[(y * input_side + x) * channels..][..channels]);
            }
        }
    }
    windows
}

//! Streams, spectra and scores whose results can be worked out by hand.

use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;
use hsdk_ops::*;

use crate::kit::{Place, apply, assert_near, options, run, try_run};

const NAN: f32 = f32::NAN;

fn row<U: Element, Z: Shape, O: Stage<Tensor<f32, Dyn1>, Tensor<U, Z>>>(
    stage: impl Fn() -> O,
    values: &[f32],
) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(&apply(stage, [values.len()], values))
}

/// All that blocks of any lengths give.
fn stream<U: Element, Z: Shape>(
    stage: impl Stage<Tensor<f32, Dyn1>, Tensor<U, Z>>,
    blocks: &[&[f32]],
) -> Result<Vec<f32>, Error> {
    let frames = try_run(stage, Feed::new(blocks.iter().copied()), Place::Outside, options())?;
    Ok(frames.iter().flat_map(|it| bytemuck::pod_collect_to_vec(&it.elements)).collect())
}

#[test]
fn a_filter_remembers_across_blocks_of_any_length() {
    let taps = [1.0, 2.0, 3.0, 4.0];
    let filtered =
        stream(Fir::new(&taps), &[&[0.0, 0.0, 1.0], &[0.0], &[0.0], &[0.0, 0.0]]).unwrap();
    assert_near(&filtered, &[0.0, 0.0, 1.0, 2.0, 3.0, 4.0, 0.0], 0.0);
    let halved = stream(Fir::new(&taps).step_by(2), &[&[0.0, 1.0], &[0.0; 4]]).unwrap();
    assert_near(&halved, &[0.0, 2.0, 4.0], 0.0);
    assert_near(&row(|| Fir::new(&[2.0]), &[1.0, 2.0]), &[2.0, 4.0], 0.0);
    assert_near(&row(|| Fir::low_pass(1, 0.1), &[1.0, 2.0]), &[1.0, 2.0], 0.0);
}

#[test]
fn a_block_that_would_shift_the_decimation_is_an_error() {
    let error = stream(Fir::decimator(2), &[&[0.0; 4], &[0.0; 3]]).unwrap_err().to_string();
    assert!(error.contains("`stage`") && error.contains("does not divide a block of 3"), "{error}");
}

#[test]
fn a_mixer_keeps_its_phase() {
    let mixed = stream(Mixer::new(0.25), &[&[1.0; 3], &[1.0; 2]]).unwrap();
    assert_near(&mixed, &[1.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, -1.0, 1.0, 0.0], 1e-6);
    assert_near(&row(|| Mixer::new(0.5), &[1.0; 2]), &[1.0, 0.0, -1.0, 0.0], 1e-6);
}

#[test]
fn windows_are_periodic_unless_they_are_symmetric() {
    assert_near(&row(|| Window::new(WindowKind::Hann), &[2.0; 4]), &[0.0, 1.0, 2.0, 1.0], 1e-6);
    assert_near(&row(|| Window::symmetric(WindowKind::Hann), &[2.0; 3]), &[0.0, 2.0, 0.0], 1e-6);
}

#[test]
fn a_short_block_is_transformed_with_zeros_behind_it() {
    let spectra = stream(Fft::forward().centred(), &[&[1.0; 4], &[0.0, 1.0]]).unwrap();
    assert_near(&spectra[..8], &[0.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0], 1e-6);
    assert_near(&spectra[8..], &[-1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, -1.0], 1e-6);
    let error = stream(Fft::inverse(), &[&[1.0; 4], &[1.0; 2]]).unwrap_err().to_string();
    assert!(error.contains("its spectra have 4 bins, but this has 2"), "{error}");
}

#[test]
fn decibels_have_a_floor_only_on_request() {
    assert_near(
        &row(Decibels::of_power, &[100.0, 0.0, NAN]),
        &[20.0, f32::NEG_INFINITY, NAN],
        1e-5,
    );
    assert_near(
        &row(|| Decibels::of_amplitude().floor(-90.0), &[-100.0, 0.0, NAN]),
        &[40.0, -90.0, NAN],
        1e-5,
    );
}

#[test]
fn averages_last_from_block_to_block() {
    let means = |average: fn() -> Average<Dyn1>| -> Vec<f32> {
        run(average, || Feed::new([[4.0], [8.0], [0.0]])).iter().map(|it| it.elements[0]).collect()
    };
    assert_near(&means(Average::cumulative), &[4.0, 6.0, 4.0], 0.0);
    assert_near(&means(|| Average::exponential(0.25)), &[4.0, 5.0, 3.75], 0.0);
    let error = stream(Average::cumulative(), &[&[0.0; 2], &[0.0]]).unwrap_err().to_string();
    assert!(error.contains("tensors of 2 elements, but this is [1]"), "{error}");
}

#[test]
fn peaks_are_listed_once_each() {
    let heights = [9.0, 1.0, 3.0, 3.0, 0.0, 4.0, 2.0, 8.0];
    assert_near(&row(|| Peaks::new(3), &heights), &[5.0, 4.0, 2.0, 3.0, -1.0, NAN], 0.0);
    assert_near(&row(|| Peaks::new(2).circular(), &heights), &[0.0, 9.0, 5.0, 4.0], 0.0);
    let parabola = [0.0_f32, 1.0, 2.0, 3.0].map(|x| 5.0 - (x - 1.25).powi(2));
    assert_near(&row(|| Peaks::new(2).interpolated(), &parabola), &[1.25, 5.0, -1.0, NAN], 1e-6);
    let alone = [f32::NEG_INFINITY, 1.0, f32::NEG_INFINITY];
    assert_near(&row(|| Peaks::new(1).interpolated(), &alone), &[1.0, 1.0], 0.0);
}

#[test]
fn a_level_stretch_is_a_peak_only_if_it_falls() {
    let heights = [0.0, 1.0, 1.0, 2.0, 2.0, 2.0, 0.0, 3.0, 3.0];
    assert_near(&row(|| Peaks::new(2), &heights), &[3.0, 2.0, -1.0, NAN], 0.0);
    for (heights, peak) in
        [([3.0, 1.0, 0.0, 3.0, 3.0], [3.0, 3.0]), ([3.0, 4.0, 0.0, 3.0, 3.0], [1.0, 4.0])]
    {
        assert_near(
            &row(|| Peaks::new(2).circular(), &heights),
            &[peak[0], peak[1], -1.0, NAN],
            0.0,
        );
    }
}

#[test]
fn the_best_scores_come_first_and_a_nan_never() {
    let scores = [NAN, 2.0, f32::NEG_INFINITY, 7.0, 2.0, NAN];
    let expected = [3.0, 7.0, 1.0, 2.0, 4.0, 2.0, 2.0, f32::NEG_INFINITY, -1.0, NAN, -1.0, NAN];
    assert_near(&row(|| TopK::new(6), &scores), &expected, 0.0);
    assert_near(&row(Softmax::new, &[1000.0, f32::NEG_INFINITY, 1000.0]), &[0.5, 0.0, 0.5], 0.0);
}

//! Parameters that make no sense.

use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;
use hsdk_core::{BoxedStage, Code};
use hsdk_ops::*;

use crate::kit::{boxes, forked, options};

/// It must be `compile` that refuses it, and that names it.
#[track_caller]
fn refused<T: Element, S: Shape, U: Element, Z: Shape>(
    stage: impl Stage<Tensor<T, S>, Tensor<U, Z>>,
    extents: S::Extents,
    cause: &str,
) {
    let mut graph = Graph::builder();
    let feed = graph.add("feed", Feed::<T, S>::shaped(extents, Vec::<Vec<T>>::new()));
    let stage = graph.add("culprit", BoxedStage::new(stage));
    graph.connect(feed.output(), stage.input());
    let error = graph.build().compile(options()).unwrap_err();
    assert_eq!(error.code(), Code::ShapeRefused, "{error}");
    assert!(error.to_string().contains("`culprit") && error.to_string().contains(cause), "{error}");
}

#[track_caller]
fn picture<U: Element, Z: Shape>(stage: impl Stage<Tensor<u8, Dyn2>, Tensor<U, Z>>, cause: &str) {
    refused(stage, [4, 5], cause);
}

#[track_caller]
fn block<U: Element, Z: Shape>(stage: impl Stage<Tensor<f32, Dyn1>, Tensor<U, Z>>, cause: &str) {
    refused(stage, [10], cause);
}

#[test]
fn frames_that_are_not_of_the_format() {
    let (matrix, range) = (ColourMatrix::Bt709, ColourRange::Full);
    refused(Nv12ToRgb::new(matrix, range), [4, 4], "[height * 3 / 2, width]");
    refused(I420ToRgb::new(matrix, range), [3, 5], "both even");
    refused(YuyvToRgb::new(matrix, range), [2, 3, 2], "even, not 3");
    refused(BayerToRgb::<u16>::new(BayerPattern::Rggb), [1, 8], "lacks a colour");
    refused(Statistics::<u8, Dyn2>::new(), [0, 8], "but these are [0, 8]");
    picture(PickChannels::new([0, 1]), "the picture has 1");
}

#[test]
fn geometry() {
    picture(Crop::new([1, 0], [4, 5]), "does not lie within [4, 5]");
    picture(Crop::new([usize::MAX, 0], [2, 2]), "does not lie within");
    picture(Crop::centre([2, 6]), "does not lie within");
    picture(Crop::centre([0, 1]), "must be 1 to");
    picture(Pad::new([usize::MAX; 2], [0; 2], Border::Clamp), "must be 1 to");
    picture(Rotate::clockwise(45), "no multiple of 90");
    picture(Resize::new([0, 3], Interpolation::Area), "these are [0, 3]");
    picture(Letterbox::new([3, 0], Interpolation::Area, 0), "these are [3, 0]");
    picture(Warp::new([[1.0, 2.0, 0.0], [2.0, 4.0, 0.0]], [2, 2]), "has no inverse");
    picture(Warp::rotation([0.0; 2], f64::NAN, [2, 2]), "must be finite");
    picture(
        Warp::rotation([0.0; 2], 1.0, [2, 2]).interpolation(Interpolation::Area),
        "not by `Area`",
    );
    picture(Remap::new(Buffer::zeros(4), [2, 2]), "has 8 values, but this has 4");
}

#[test]
fn filters() {
    picture(Convolve::new(&[vec![1.0], vec![1.0, 2.0]]), "differ in length");
    picture(Convolve::separable(&[1.0], &[]), "not 0");
    picture(Convolve::new(&[[f32::NAN]]), "must be finite, not NaN");
    for sigma in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        picture(Gaussian::new(sigma), "its sigma must be positive");
    }
    picture(Gaussian::new(1e9), "below 65536");
    picture(Gaussian::with_size(1.0, 4), "must be odd");
    picture(Erode::new(Footprint::Cross([2, 3])), "must be odd");
    picture(Dilate::new(Footprint::Rectangle([3, 257])), "at most 255");
}

#[test]
fn levels() {
    type Grey = Tensor<u8, Dyn2>;
    forked!(Unequal: Grey, Crop::centre([2, 2]), Blend::new(0.5) => base, overlay);
    forked!(TooOpaque: Grey, Flip::left_right(), Blend::new(1.5) => base, overlay);
    forked!(Thin: Grey, boxes(&[]), DrawBoxes::new(&[1], 0) => picture, boxes);
    forked!(Coloured: Grey, boxes(&[]), DrawBoxes::new(&[1, 2, 3], 1) => picture, boxes);

    picture(Unequal, "its overlay is [2, 2]");
    picture(TooOpaque, "0 to 1, not 1.5");
    picture(Thin, "its thickness");
    picture(Coloured, "its colour has 3 values");
    picture(Normalise::imagenet(), "its mean has 3 values, but the picture has 1 channels");
    picture(Normalise::new(&[0.0], &[0.0]), "must be positive");
    picture(Convert::<f16, _, _>::scaled(f32::INFINITY, 0.0), "must be finite");
    picture(Threshold::to_zero(f32::NAN), "its level must be finite");
    picture(Histogram::new(0, 0.0..1.0), "bins, not 0");
    picture(Histogram::new(4, 1.0..1.0), "is empty");
}

#[test]
fn signals() {
    block(Fir::new(&[]), "not 0");
    block(Fir::new(&[1.0]).step_by(0), "one sample in 0");
    block(Fir::low_pass(9, 0.5), "its cutoff");
    block(Fir::low_pass(usize::MAX, 0.1), "taps");
    block(Fir::decimator(1), "its factor must be 2 to");
    block(Fir::decimator(3), "does not divide a block of 10");
    block(Mixer::new(1000.0), "cycles per sample, not 1000");
    block(Decibels::of_power().floor(f32::NAN), "its floor");
    block(Average::exponential(0.0), "its weight");
    block(Peaks::new(0), "not 0");
    block(Peaks::new(1).neighbours(0), "0 neighbours");
    block(TopK::new(11), "cannot list 11 of 10");
    refused(Fft::<f32, Dyn1>::forward(), [0], "must be 1 to");
}

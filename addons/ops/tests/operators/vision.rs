//! Small pictures whose results can be worked out by hand.

use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;
use hsdk_ops::*;

use crate::kit::{Colour, apply, assert_near, boxes, forked, run};

fn grey<U: Element, Z: Shape, O: Stage<Tensor<u8, Dyn2>, Tensor<U, Z>>>(
    stage: impl Fn() -> O,
    extents: [usize; 2],
    pixels: &[u8],
) -> Vec<U> {
    apply(stage, extents, pixels)
}

const SIX: [u8; 6] = [1, 2, 3, 4, 5, 6];

#[test]
fn each_encoding_of_red_is_red_and_its_range_reaches_black_and_white() {
    use {ColourMatrix::*, ColourRange::*};
    let reds = [
        (Bt601, Limited, [81, 90, 240]),
        (Bt709, Limited, [63, 102, 240]),
        (Bt601, Full, [76, 85, 255]),
        (Bt709, Full, [54, 99, 255]),
    ];
    for (matrix, range, [y, u, v]) in reds {
        let planar = [y, y, y, y, u, v];
        let packed = apply(|| YuyvToRgb::new(matrix, range), [2, 2, 2], &[y, u, y, v].repeat(2));
        assert_eq!(grey(|| Nv12ToRgb::new(matrix, range), [3, 2], &planar), packed);
        assert_eq!(grey(|| I420ToRgb::new(matrix, range), [3, 2], &planar), packed);
        assert!(packed.chunks(3).all(|it| it[0] >= 254 && it[1] <= 1 && it[2] <= 1), "{packed:?}");
    }
    let ramp = grey(|| Nv12ToRgb::new(Bt709, Limited), [3, 2], &[0, 16, 235, 255, 128, 128]);
    assert_eq!(ramp, [[0; 6], [255; 6]].concat());
}

#[test]
fn a_plain_colour_comes_out_of_each_mosaic() {
    use BayerPattern::*;
    for (pattern, mosaic) in
        [(Rggb, [9, 5, 5, 1]), (Grbg, [5, 9, 1, 5]), (Gbrg, [5, 1, 9, 5]), (Bggr, [1, 5, 5, 9])]
    {
        assert_eq!(grey(|| BayerToRgb::new(pattern), [2, 2], &mosaic), [9, 5, 1].repeat(4));
    }
}

#[test]
fn whole_pixels_move() {
    assert_eq!(grey(|| Crop::new([1, 1], [1, 2]), [2, 3], &SIX), [5, 6]);
    assert_eq!(grey(|| Crop::centre([1, 1]), [2, 3], &SIX), [2]);
    assert_eq!(
        grey(|| Pad::new([0, 0], [2, 1], Border::Mirror), [1, 3], &SIX[..3]),
        [3, 2, 1, 2, 3, 2]
    );
    assert_eq!(grey(Flip::left_right, [2, 3], &SIX), [3, 2, 1, 6, 5, 4]);
    assert_eq!(grey(|| Rotate::clockwise(450), [2, 3], &SIX), [4, 1, 5, 2, 6, 3]);
    assert_eq!(grey(|| Rotate::clockwise(0), [2, 3], &SIX), SIX);
    assert_eq!(apply::<_, Colour, _, _, _>(ToPlanes::new, [1, 2, 3], &SIX), [1, 4, 2, 5, 3, 6]);
}

#[test]
fn resizing_goes_by_the_centres_of_pixels() {
    let row = |width, how| grey(|| Resize::new([1, width], how), [1, 3], &[0, 60, 240]);
    assert_eq!(row(1, Interpolation::Nearest), [60]);
    assert_eq!(row(2, Interpolation::Bilinear), [15, 195]);
    assert_eq!(row(2, Interpolation::Area), [20, 180]);
    assert_eq!(row(3, Interpolation::Cubic), [0, 60, 240]);
}

#[test]
fn a_letterbox_puts_the_picture_where_its_placement_says() {
    assert_eq!(
        Placement::new([1080, 1920], [640, 640]),
        Placement { corner: [140, 0], size: [360, 640] }
    );
    assert_eq!(Placement::new([1, 1000], [4, 4]), Placement { corner: [1, 0], size: [1, 4] });
    assert_eq!(
        grey(|| Letterbox::new([4, 2], Interpolation::Area, 9), [2, 4], &[1, 1, 5, 5, 3, 3, 7, 7]),
        [9, 9, 2, 6, 9, 9, 9, 9]
    );
}

#[test]
fn a_map_may_lead_anywhere() {
    let places = [0.5, 0.0, f32::NAN, 0.0, f32::INFINITY, 0.0, 0.0, -1e30];
    let remap = || Remap::new(Buffer::from_slice(&places), [1, 4]).border(Border::Constant(7));
    assert_eq!(grey(remap, [1, 2], &[10, 20]), [15, 7, 7, 7]);
    assert_eq!(
        grey(|| Warp::new([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]], [1, 3]), [1, 2], &[10, 20]),
        [0, 10, 20]
    );
}

#[test]
fn a_convolution_answers_a_point_with_its_weights() {
    let point = [0, 0, 0, 0, 1, 0, 0, 0, 0];
    let weights = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 300.0]];
    assert_eq!(
        grey(|| Convolve::new(&weights).border(Border::Clamp), [3, 3], &point),
        [1, 2, 3, 4, 5, 6, 7, 8, 255]
    );
    assert_eq!(grey(|| Gaussian::new(2.0), [3, 3], &[77; 9]), [77; 9]);
    assert_near(&grey(Sobel::x, [1, 3], &[3, 2, 1]), &[0.0, -8.0, 0.0], 0.0);
}

#[test]
fn the_median_is_right_for_all_patterns_of_two_levels() {
    // That proves it for any levels, since it is made of minima and maxima.
    let patterns = || {
        (0..512_u32)
            .map(|bits| (0..9).map(|bit| u8::from(bits >> bit & 1 == 1)).collect::<Vec<_>>())
    };
    let frames = run(Median3::new, || Feed::<u8, Dyn2>::shaped([3, 3], patterns()));
    assert!(
        frames
            .iter()
            .map(|it| it.elements[4])
            .eq((0..512_u32).map(|bits| u8::from(bits.count_ones() > 4)))
    );
}

#[test]
fn morphology_has_the_shape_of_its_footprint() {
    let point = [0, 0, 0, 0, 1, 0, 0, 0, 0];
    assert_eq!(
        grey(|| Dilate::new(Footprint::Cross([3, 3])), [3, 3], &point),
        [0, 1, 0, 1, 1, 1, 0, 1, 0]
    );
    assert_eq!(grey(|| Dilate::new(Footprint::Ellipse([255, 255])), [3, 3], &point), [1; 9]);
    assert_eq!(grey(|| Erode::new(Footprint::Rectangle([1, 3])), [2, 3], &SIX), [1, 1, 2, 4, 4, 5]);
}

#[test]
fn levels_are_counted_and_measured() {
    let values = [0.0, 0.25, 0.999, 1.0, -0.1, f32::NAN];
    assert_eq!(
        apply::<_, Dyn2, _, _, _>(|| Histogram::new(4, 0.0..1.0), [2, 3], &values),
        [1, 1, 0, 1]
    );
    assert_eq!(grey(|| Equalise, [1, 4], &[10, 11, 12, 13]), [0, 85, 170, 255]);
    let far_from_zero = apply::<_, Dyn2, _, _, _>(Statistics::new, [1, 2], &[1e7_f32, 1e7 + 2.0]);
    assert_near(&far_from_zero, &[1e7, 1e7 + 2.0, 1e7 + 1.0, 1.0], 0.0);
    assert_near(&grey(|| Normalise::new(&[0.5], &[0.25]), [1, 2], &[0, 255]), &[-2.0, 2.0], 1e-6);
    let rounded =
        apply::<f32, Dyn1, _, _, _>(Convert::<u8, _, _>::new, [5], &[-3.0, 0.5, 1.5, 1.6, 300.0]);
    assert_eq!(rounded, [0, 0, 2, 2, 255]);
}

#[test]
fn a_threshold_follows_its_parameter() {
    let (level, (inlet, frames), (outlet, masks)) =
        (DeviceParam::new(1.0), TensorInlet::<u8, Dyn1, Device>::new([3], 1), Outlet::new());
    let graph = graph! {
        let source = inlet;
        let threshold = Threshold::binary(level.clone(), 9);
        let sink = outlet;
        source -> threshold -> sink;
        region work: cuda_graph { threshold }
    };
    let _session = graph.compile(crate::kit::options()).unwrap().start().unwrap();
    for (value, expected) in [(1.0, [0, 9, 9]), (2.0, [0, 0, 9])] {
        level.set(value);
        frames.send(vec![1, 2, 3]).unwrap();
        assert_eq!(masks.receive().unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn boxes_are_clipped_and_empty_ones_are_left_out() {
    const EDGES: [f32; 16] =
        [-5.0, 1.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0, 3.0, 3.0, 1.0, 1.0, 0.0, 0.0, f32::NAN, 4.0];
    forked!(Drawn: Tensor<u8, Dyn2>, boxes(&EDGES), DrawBoxes::new(&[1], 1) => picture, boxes);
    assert_eq!(grey(|| Drawn, [4, 4], &[0; 16]), [0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 1, 1, 1, 0]);
}

#[test]
fn a_centre_between_two_pixels_takes_the_later() {
    assert_eq!(
        grey(|| Resize::new([1, 9], Interpolation::Nearest), [1, 6], &SIX),
        [1, 2, 2, 3, 4, 4, 5, 6, 6]
    );
}

#[test]
fn area_takes_the_mean_also_where_the_other_side_grows() {
    assert_eq!(
        grey(|| Resize::new([4, 1], Interpolation::Area), [2, 3], &[0, 0, 90, 3, 3, 3]),
        [30, 30, 3, 3]
    );
}

#[test]
fn a_hole_does_not_spread_to_where_it_has_no_weight() {
    let mut depths = [1.0_f32; 36];
    depths[14] = f32::NAN;
    for (side, how) in
        [(3, Interpolation::Area), (6, Interpolation::Bilinear), (6, Interpolation::Cubic)]
    {
        let resized: Vec<f32> = apply(|| Resize::<_, Dyn2>::new([side; 2], how), [6, 6], &depths);
        assert_eq!(resized.iter().filter(|it| it.is_nan()).count(), 1, "{how:?}");
    }
}

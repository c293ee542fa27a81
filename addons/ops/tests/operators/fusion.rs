//! Neighbours become one kernel, and take whatever shapes a region has.

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};
use hsdk_ops::*;

use crate::kit::options;

fn noise(len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| random.u8(..)).collect()
}

#[track_caller]
fn kernels(build: impl Fn() -> Graph) -> usize {
    testing::assert_same_captured_and_ordinary(build, options()).report().regions[0].nodes.total()
}

#[test]
fn a_detectors_input_is_one_kernel() {
    let build = || {
        graph! {
            let camera = Feed::<u8, Shape2<405, 480>>::new([noise(405 * 480)]);
            let rgb = Nv12ToRgb::new(ColourMatrix::Bt709, ColourRange::Limited);
            let letterbox = Letterbox::new([160, 160], Interpolation::Bilinear, 114);
            let normalise = Normalise::imagenet();
            let planes = ToPlanes::new();
            let halves = Convert::<f16, _, _>::new();
            camera -> rgb -> letterbox -> normalise -> planes -> halves;
            region work: cuda_graph { rgb, letterbox, normalise, planes, halves }
        }
    };
    assert_eq!(kernels(build), 1);
}

#[test]
fn edges_are_one_kernel() {
    let build = || {
        graph! {
            let camera = Feed::<u8, Shape3<135, 241, 3>>::new([noise(135 * 241 * 3)]);
            let grey = RgbToGrey::new(ColourMatrix::Bt601);
            let blur = Gaussian::with_size(1.0, 3);
            let sobel = Sobel::magnitude();
            let strong = Threshold::binary(100.0, 1.0);
            let flip = Flip::left_right();
            camera -> grey -> blur -> sobel -> strong -> flip;
            region work: cuda_graph { grey, blur, sobel, strong, flip }
        }
    };
    assert_eq!(kernels(build), 1);
}

#[test]
fn the_work_on_either_side_of_a_transform_is_one_kernel() {
    let build = || {
        graph! {
            let radio = Feed::<f32, Dyn1>::new([noise(4096).into_iter().map(f32::from).collect::<Vec<_>>()]);
            let window = Window::new(WindowKind::Hann);
            let fft = Fft::forward().centred();
            let power = Power::new();
            let decibels = Decibels::of_power();
            radio -> window -> fft -> power -> decibels;
            region work: cuda_graph { window, fft, power, decibels }
        }
    };
    let results = testing::assert_same_captured_and_ordinary(build, options());
    let members: Vec<_> =
        results.report().regions[0].kernels.iter().map(|it| it.members.join(" ")).collect();
    assert_eq!(members, ["window fft", "fft power decibels"]);
}

#[test]
fn state_lasts_through_the_shapes_and_slots_of_a_region() {
    let graph = graph! {
        let source = Feed::<f32, Dyn1>::new([&[1.0, 0.0][..], &[0.0; 4], &[2.0, 0.0], &[0.0; 2]]);
        let filter = Fir::new(&[1.0, 2.0, 3.0]).step_by(2);
        source -> filter;
        region work: cuda_graph(shapes = [[2], [4]], slots = 2) { filter }
    };
    let results = testing::run(graph, options()).unwrap();
    assert_eq!(results.tensors::<f32>("filter"), [&[1.0][..], &[3.0, 0.0], &[2.0], &[6.0]]);
}

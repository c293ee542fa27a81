//! Each operator against what `references.py` has written to the file `HSDK_REFERENCES`. The numbers are the largest
//! differences that are allowed.

use std::sync::LazyLock;

use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;
use hsdk_ops::*;
use safetensors::SafeTensors;

use crate::kit::{Colour, boxes, forked, run};

type Bin = Complex<f32>;

static REFERENCES: LazyLock<SafeTensors<'static>> = LazyLock::new(|| {
    let path = std::env::var_os("HSDK_REFERENCES")
        .expect("HSDK_REFERENCES names the file of `references.py`");
    SafeTensors::deserialize(std::fs::read(path).unwrap().leak()).unwrap()
});

fn load<T: Element>(name: &str) -> Option<(Vec<usize>, Vec<T>)> {
    let tensor = REFERENCES.tensor(name).ok()?;
    assert_eq!(tensor.dtype().bitsize(), 8 * size_of::<T>(), "{name}");
    Some((tensor.shape().to_vec(), bytemuck::pod_collect_to_vec(tensor.data())))
}

fn floats(name: &str) -> Vec<f32> {
    load(name).unwrap().1
}

trait Compared: Element {
    fn parts(self) -> Vec<f32>;
}

macro_rules! compared {
    ($($ty:ty => $parts:expr;)*) => {$(
        impl Compared for $ty {
            fn parts(self) -> Vec<f32> {
                $parts(self)
            }
        }
    )*};
}
compared! {
    u8 => |it| vec![f32::from(it)];
    u16 => |it| vec![f32::from(it)];
    u32 => |it| vec![f32::from(u16::try_from(it).unwrap())];
    f32 => |it| vec![it];
    Bin => |it: Bin| vec![it.re, it.im];
}

/// The types of an operator's input.
struct Given<T, S>(std::marker::PhantomData<(T, S)>);

const COLOUR: Given<u8, Colour> = Given(std::marker::PhantomData);
const GREY: Given<u8, Dyn2> = Given(std::marker::PhantomData);
const DEEP: Given<u16, Dyn2> = Given(std::marker::PhantomData);
const FLOATS: Given<f32, Colour> = Given(std::marker::PhantomData);
const REAL: Given<f32, Dyn1> = Given(std::marker::PhantomData);
const REAL_ROWS: Given<f32, Dyn2> = Given(std::marker::PhantomData);
const ROWS: Given<Bin, Dyn2> = Given(std::marker::PhantomData);

impl<T: Element, S: Shape> Given<T, S> {
    #[track_caller]
    #[expect(clippy::unused_self, reason = "it stands for the types")]
    fn check<U: Compared, Z: Shape, O: Stage<Tensor<T, S>, Tensor<U, Z>>>(
        self,
        case: &str,
        tolerance: f32,
        stage: impl Fn() -> O,
    ) {
        assert!(load::<T>(&format!("{case}/0/input")).is_some(), "there is no case `{case}`");
        for (example, (shape, input)) in
            (0..).map_while(|it| Some((it, load::<T>(&format!("{case}/{it}/input"))?)))
        {
            let mut extents = S::Extents::default();
            extents.as_mut().copy_from_slice(&shape[1..]);
            let frames =
                run(&stage, || Feed::shaped(extents, input.chunks(input.len() / shape[0])));

            let (expected_shape, expected) =
                load::<f32>(&format!("{case}/{example}/expected")).unwrap();
            let actual: Vec<_> =
                frames.iter().flat_map(|it| &it.elements).flat_map(|it| it.parts()).collect();
            assert!(
                expected_shape[1..].starts_with(&frames[0].extents),
                "{case} of {extents:?}: {:?}",
                frames[0].extents
            );
            assert_eq!(actual.len(), expected.len(), "{case} of {extents:?}");
            let worst = actual
                .iter()
                .zip(expected)
                .map(|(a, b)| (a - b).abs())
                .max_by(f32::total_cmp)
                .unwrap();
            println!("{case} of {extents:?}: {worst}");
            assert!(worst <= tolerance, "{case} of {extents:?} is off by {worst}");
        }
    }
}

fn borders<T: From<u8>>() -> [(&'static str, Border<T>); 4] {
    [
        ("clamp", Border::Clamp),
        ("constant", Border::Constant(9.into())),
        ("mirror", Border::Mirror),
        ("wrap", Border::Wrap),
    ]
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn colours() {
    use {ColourMatrix::*, ColourRange::*};
    GREY.check("nv12", 1.0, || Nv12ToRgb::new(Bt601, Limited));
    GREY.check("i420", 1.0, || I420ToRgb::new(Bt601, Limited));
    Given(std::marker::PhantomData).check("yuyv", 1.0, || YuyvToRgb::new(Bt601, Limited));
    GREY.check("bt601_full", 1.0, || I420ToRgb::new(Bt601, Full));
    GREY.check("bt709_full", 1.0, || I420ToRgb::new(Bt709, Full));
    GREY.check("bt709_limited", 1.0, || I420ToRgb::new(Bt709, Limited));
    for pattern in [BayerPattern::Rggb, BayerPattern::Grbg, BayerPattern::Gbrg, BayerPattern::Bggr]
    {
        GREY.check(&format!("bayer_{pattern:?}").to_lowercase(), 1.0, || BayerToRgb::new(pattern));
    }
    DEEP.check("bayer_deep", 1.0, || BayerToRgb::new(BayerPattern::Rggb));
    COLOUR.check("grey", 1.0, || RgbToGrey::new(Bt601));
    COLOUR.check("bgr", 0.0, || PickChannels::new([2, 1, 0]));
    GREY.check("grey_to_rgb", 0.0, || PickChannels::new([0, 0, 0]));
    COLOUR.check("to_planes", 0.0, ToPlanes::new);
    Given::<u8, Dyn3>(std::marker::PhantomData).check("from_planes", 0.0, FromPlanes::new);
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn framing() {
    COLOUR.check("crop", 0.0, || Crop::new([7, 3], [101, 55]));
    GREY.check("crop_centre", 0.0, || Crop::centre([100, 51]));
    for (name, border) in borders() {
        COLOUR.check(&format!("pad_{name}"), 0.0, || Pad::new([1, 8], [7, 0], border));
    }
    COLOUR.check("flip_left_right", 0.0, Flip::left_right);
    GREY.check("flip_upside_down", 0.0, Flip::upside_down);
    COLOUR.check("rotate_90", 0.0, || Rotate::clockwise(90));
    COLOUR.check("rotate_180", 0.0, || Rotate::clockwise(180));
    GREY.check("rotate_-90", 0.0, || Rotate::clockwise(-90));
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn resizing() {
    for (name, size) in [("small", [61, 83]), ("large", [433, 701])] {
        COLOUR.check(&format!("nearest_{name}"), 0.0, || Resize::new(size, Interpolation::Nearest));
        COLOUR
            .check(&format!("bilinear_{name}"), 1.0, || Resize::new(size, Interpolation::Bilinear));
        COLOUR.check(&format!("area_{name}"), 1.0, || Resize::new(size, Interpolation::Area));
        FLOATS.check(&format!("cubic_{name}"), 0.02, || Resize::new(size, Interpolation::Cubic));
    }
    COLOUR.check("letterbox", 1.0, || Letterbox::new([161, 192], Interpolation::Bilinear, 114));
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn warping() {
    COLOUR.check("warp_rotation", 1.0, || Warp::rotation([60.0, 45.0], 27.0, [151, 201]));
    let shear = || Warp::new([[0.5, 0.25, -3.125], [0.0, 2.0, 1.25]], [151, 201]);
    GREY.check("warp_nearest", 0.0, || {
        shear().interpolation(Interpolation::Nearest).border(Border::Clamp)
    });
    COLOUR.check("remap", 1.0, || Remap::new(Buffer::from_slice(&floats("lens")), [151, 201]));
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn linear_filters() {
    let (small, large) = (floats("small_weights"), floats("large_weights"));
    for (name, border) in borders() {
        FLOATS.check(&format!("convolve_{name}"), 0.002, || {
            Convolve::new(small.as_chunks::<4>().0).border(border)
        });
        let separable =
            || Convolve::separable(&[1.0, -2.0, 4.0], &[3.0, 0.0, 1.0, 2.0]).border(border);
        FLOATS.check(&format!("separable_{name}"), 0.0, separable);
    }
    FLOATS.check("convolve_large", 0.002, || Convolve::new(large.as_chunks::<7>().0));
    GREY.check("sharpen", 0.0, || {
        Convolve::new(&[[0.0, -1.0, 0.0], [-1.0, 5.0, -1.0], [0.0, -1.0, 0.0]])
    });
    COLOUR.check("gaussian", 1.0, || Gaussian::with_size(1.2, 5));
    FLOATS.check("gaussian_wide", 0.002, || Gaussian::new(7.0));
    COLOUR.check("sobel_x", 0.0, Sobel::x);
    GREY.check("sobel_y", 0.0, Sobel::y);
    GREY.check("sobel_magnitude", 0.001, Sobel::magnitude);
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn rank_filters() {
    COLOUR.check("median", 0.0, Median3::new);
    let footprints = [
        ("rectangle", Footprint::Rectangle as fn(_) -> _),
        ("cross", Footprint::Cross),
        ("ellipse", Footprint::Ellipse),
    ];
    for (name, footprint) in footprints {
        COLOUR.check(&format!("erode_{name}"), 0.0, || Erode::new(footprint([3, 5])));
        GREY.check(&format!("dilate_{name}"), 0.0, || Dilate::new(footprint([13, 9])));
    }
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn levels() {
    forked!(WithMirrorImage: Rgb, Flip::left_right(), Blend::new(0.3) => base, overlay);
    forked!(WithBoxes: Rgb, boxes(&floats("boxes")), DrawBoxes::new(&[255, 0, 9], 3) => picture, boxes);

    COLOUR.check("normalise", 1e-6, Normalise::imagenet);
    FLOATS.check("convert", 0.0, || Convert::<u8, _, _>::scaled(1.5, -40.0));
    GREY.check("threshold_binary", 0.0, || Threshold::binary(100.5, 200));
    GREY.check("threshold_binary_inv", 0.0, || Threshold::binary_inverted(100.5, 200));
    GREY.check("threshold_trunc", 0.0, || Threshold::truncate(100.5));
    GREY.check("threshold_tozero", 0.0, || Threshold::to_zero(100.5));
    GREY.check("threshold_tozero_inv", 0.0, || Threshold::to_zero_inverted(100.5));
    COLOUR.check("histogram", 0.0, || Histogram::new(256, 0.0..256.0));
    DEEP.check("histogram_part", 0.0, || Histogram::new(7, 5000.0..50000.0));
    GREY.check("equalise", 0.0, || Equalise);
    COLOUR.check("statistics", 1e-4, Statistics::new);
    COLOUR.check("blend", 1.0, || WithMirrorImage);
    COLOUR.check("draw_boxes", 0.0, || WithBoxes);
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn streams() {
    use WindowKind::*;
    for kind in [Hann, Hamming, Blackman, BlackmanHarris, FlatTop] {
        REAL.check(&format!("window_{kind:?}").to_lowercase(), 1e-5, || Window::new(kind));
    }
    ROWS.check("window_symmetric", 1e-5, || Window::symmetric(Hann));
    REAL.check("fir", 1e-5, || Fir::new(&floats("taps")));
    ROWS.check("low_pass", 1e-5, || Fir::low_pass(64, 0.11));
    ROWS.check("decimate", 1e-5, || Fir::decimator(3));
    ROWS.check("mixer", 1e-5, || Mixer::new(-0.123_456_789));
    REAL.check("cumulative", 1e-6, Average::cumulative);
    REAL.check("exponential", 1e-6, || Average::exponential(0.2));
    REAL_ROWS.check("mean_of_rows", 1e-6, || MeanOfRows);
}

#[test]
#[ignore = "needs HSDK_REFERENCES"]
fn spectra_and_scores() {
    ROWS.check("fft", 2e-4, Fft::forward);
    REAL.check("fft_real", 2e-4, Fft::forward);
    ROWS.check("fft_centred", 2e-4, || Fft::forward().centred());
    ROWS.check("ifft", 1e-6, Fft::inverse);
    ROWS.check("ifft_centred", 1e-6, || Fft::inverse().centred());
    ROWS.check("magnitude", 1e-5, Magnitude::new);
    ROWS.check("power", 1e-5, Power::new);
    ROWS.check("decibels_amplitude", 1e-4, || Decibels::of_amplitude().floor(-10.0));
    REAL.check("decibels_power", 1e-4, Decibels::of_power);
    REAL.check("peaks", 0.0, || Peaks::new(5));
    REAL.check("peaks_circular", 0.0, || Peaks::new(5).neighbours(4).circular());
    REAL_ROWS.check("softmax", 1e-6, Softmax::new);
    REAL_ROWS.check("top_k", 0.0, || TopK::new(5));
}

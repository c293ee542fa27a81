//! From the formats of cameras and decoders to RGB.

use hsdk_core::prelude::*;

use super::picture::{Pixel, Rgb, checked_axes, pick};
use crate::checks::require;

/// How much red, green and blue make up the luma.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColourMatrix {
    /// 0.299, 0.587 and 0.114: standard-definition video, JPEG, and OpenCV's conversions.
    Bt601,
    /// 0.2126, 0.7152 and 0.0722: high-definition video.
    Bt709,
}

impl ColourMatrix {
    pub(super) fn weights(self) -> [f32; 3] {
        match self {
            Self::Bt601 => [0.299, 0.587, 0.114],
            Self::Bt709 => [0.2126, 0.7152, 0.0722],
        }
    }
}

/// Which bytes stand for black and white. The RGB that results always has the full range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColourRange {
    /// Luma from 16 to 235, and chroma from 16 to 240, as in most video.
    Limited,
    /// From 0 to 255, as in JPEG.
    Full,
}

#[derive(Clone, Copy, Debug)]
struct Encoding(ColourMatrix, ColourRange);

impl Encoding {
    fn decode(self, channel: Val<i32>, luma: Val<u8>, chroma: [Val<u8>; 2]) -> Val<u8> {
        let (black, luma_gain, chroma_gain) = match self.1 {
            ColourRange::Limited => (16.0, 255.0 / 219.0, 255.0 / 224.0),
            ColourRange::Full => (0.0, 1.0, 1.0),
        };
        let [red, green, blue] = self.0.weights();
        let [red_of_v, blue_of_u] = [red, blue].map(|weight| 2.0 * (1.0 - weight) * chroma_gain);
        let light = (luma.cast::<f32>() - black) * luma_gain;
        let [u, v] = chroma.map(|it| it.cast::<f32>() - 128.0);
        let less_green = u * (blue_of_u * blue / green) + v * (red_of_v * red / green);
        u8::nearest(pick(
            channel,
            [light + v * red_of_v, light - less_green, light + u * blue_of_u],
        ))
    }
}

/// The extents of the RGB picture in a 4:2:0 frame.
fn planar_extents(input: [usize; 2]) -> Result<[usize; 3]> {
    let [rows, width, _] = checked_axes(input)?;
    require(
        rows % 3 == 0 && width % 2 == 0,
        format_args!(
            "a 4:2:0 frame is [height * 3 / 2, width], with both even, but this is {input:?}"
        ),
    )?;
    Ok([rows / 3 * 2, width, 3])
}

fn packed_extents(input: [usize; 3]) -> Result<[usize; 3]> {
    let [height, width, _] = checked_axes(input)?;
    require(width % 2 == 0, format_args!("the width of a YUYV frame is even, not {width}"))?;
    Ok([height, width, 3])
}

/// Converts NV12: the rows of luma, and below them half as many in which U and V alternate.
///
/// As in OpenCV's `COLOR_YUV2RGB_NV12`, the input is `[height * 3 / 2, width]`, and each chroma sample serves its
/// four pixels alike.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, Dyn2>)]
#[output(output: Rgb, shape = planar_extents(input)?)]
#[derive(Debug)]
pub struct Nv12ToRgb(Encoding);

impl Capture for Nv12ToRgb {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width, _] = io.output.extents();
        let chroma = io.input.slice((height.., ..)).reshape([height / 2, width / 2, 2]);
        gpu.generate(io.output, |[y, x, channel]| {
            self.0.decode(
                channel,
                io.input.at([y, x]),
                [0, 1].map(|part| chroma.at((y / 2, x / 2, part))),
            )
        })
    }
}

/// Converts I420, or `yuv420p`: the plane of luma, and then those of U and V.
///
/// As in OpenCV's `COLOR_YUV2RGB_I420`, the input is `[height * 3 / 2, width]`, and each chroma sample serves its
/// four pixels alike.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, Dyn2>)]
#[output(output: Rgb, shape = planar_extents(input)?)]
#[derive(Debug)]
pub struct I420ToRgb(Encoding);

impl Capture for I420ToRgb {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width, _] = io.output.extents();
        let chroma = io.input.slice((height.., ..)).reshape([2, height / 2, width / 2]);
        gpu.generate(io.output, |[y, x, channel]| {
            self.0.decode(
                channel,
                io.input.at([y, x]),
                [0, 1].map(|part| chroma.at((part, y / 2, x / 2))),
            )
        })
    }
}

/// Converts YUYV, or YUY2, in which each pixel has its luma and then by turns a U or a V.
///
/// As in OpenCV's `COLOR_YUV2RGB_YUYV`, the input is `[height, width, 2]`, and each chroma sample serves its two
/// pixels alike.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, (Dyn, Dyn, Fixed<2>)>)]
#[output(output: Rgb, shape = packed_extents(input)?)]
#[derive(Debug)]
pub struct YuyvToRgb(Encoding);

impl Capture for YuyvToRgb {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width, _] = io.output.extents();
        let pairs = io.input.reshape([height, width / 2, 4]);
        gpu.generate(io.output, |[y, x, channel]| {
            self.0.decode(
                channel,
                io.input.at((y, x, 0)),
                [1, 3].map(|part| pairs.at((y, x / 2, part))),
            )
        })
    }
}

macro_rules! constructors {
    ($($name:ident),*) => {$(
        impl $name {
            /// For frames that were encoded in this way.
            pub fn new(matrix: ColourMatrix, range: ColourRange) -> Self {
                Self(Encoding(matrix, range))
            }
        }
    )*};
}
constructors!(Nv12ToRgb, I420ToRgb, YuyvToRgb);

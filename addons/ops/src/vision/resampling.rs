//! Computes a picture at another size, or between its pixels.

use hsdk_core::prelude::*;
use hsdk_core::{ElementType, GpuVisible, WritableElements};

use super::picture::{Pixel, Pixels};

/// How a picture is resized. In each way the outer edges of the two pictures coincide, and a pixel's value lies at its centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The pixel on which the centre falls, or the later of two that it falls between. That is OpenCV's `INTER_NEAREST_EXACT`,
    /// except that there rounding decides such a tie. Its `INTER_NEAREST` is half a pixel off.
    Nearest,
    /// Between the four nearest pixels: OpenCV's `INTER_LINEAR`. Fine patterns alias when it shrinks by more than two.
    Bilinear,
    /// The mean over what the new pixel covers: OpenCV's `INTER_AREA`, which takes no such mean if one side grows while the other shrinks.
    Area,
    /// The Catmull-Rom spline, widened when shrinking so that nothing aliases: Pillow's `BICUBIC`, and PyTorch's with
    /// `antialias=True`.
    Cubic,
}

pub(super) fn resize<T: Pixel, S: Shape>(
    gpu: &mut Gpu<'_>,
    input: Pixels<'_, T, S>,
    output: impl WritableElements<Item = T, Place: GpuVisible, Rank = [usize; 3]>,
    [height, width]: [usize; 2],
    interpolation: Interpolation,
) -> Result<()> {
    let [from_height, from_width, channels] = input.extents()?;
    let (down, across) =
        (Axis { from: from_height, to: height }, Axis { from: from_width, to: width });
    let input = input.border(Border::Clamp);
    let filter = match interpolation {
        Interpolation::Nearest => {
            return gpu.generate(output, |[y, x, channel]| {
                input.at([down.nearest(y), across.nearest(x), channel])
            });
        }
        Interpolation::Bilinear => {
            return gpu.generate(output, |[y, x, channel]| {
                bilinear([down.centre(y), across.centre(x)], |y, x| input.at([y, x, channel]))
            });
        }
        Interpolation::Area => Filter::Box,
        Interpolation::Cubic => Filter::CatmullRom,
    };
    let rows = gpu.scratch::<f32, 3>([height, from_width, channels])?;
    gpu.generate(&rows, |[y, x, channel]| {
        down.filtered::<T>(filter, y, |y| input.at([y, x, channel]).cast())
    })?;
    let rows = rows.border(Border::Clamp);
    gpu.generate(output, |[y, x, channel]| {
        T::nearest(across.filtered::<T>(filter, x, |x| rows.at([y, x, channel])))
    })
}

/// The value at a row and a column that need not be whole.
pub(super) fn bilinear<T: Pixel>(
    place: [Val<f32>; 2],
    at: impl Fn(Val<i32>, Val<i32>) -> Val<T>,
) -> Val<T> {
    let [(y, down), (x, across)] = place.map(|it| (it.floor().cast::<i32>(), it - it.floor()));
    let mix = |first: Val<f32>, second: Val<f32>, share: Val<f32>| {
        first * (1.0 - share) + weighted::<T>(second, share)
    };
    let [upper, lower] = [y, y + 1].map(|y| mix(at(y, x).cast(), at(y, x + 1).cast(), across));
    T::nearest(mix(upper, lower, down))
}

/// A NaN or an infinity, such as a hole in a depth map, does not spread to where it has no weight.
fn weighted<T: Pixel>(value: Val<f32>, weight: Val<f32>) -> Val<f32> {
    if ElementType::of::<T>().is_integer() {
        value * weight
    } else {
        weight.eq(0.0).select(0.0, value * weight)
    }
}

#[derive(Clone, Copy)]
enum Filter {
    Box,
    CatmullRom,
}

/// The old and the new length of one axis.
#[derive(Clone, Copy)]
struct Axis {
    from: usize,
    to: usize,
}

impl Axis {
    fn scale(self) -> f32 {
        self.from as f32 / self.to as f32
    }

    /// Where a new pixel lies among the old.
    fn centre(self, place: Val<i32>) -> Val<f32> {
        (place.cast::<f32>() + 0.5) * self.scale() - 0.5
    }

    /// In integers, so that no rounding decides a tie.
    fn nearest(self, place: Val<i32>) -> Val<i32> {
        ((2 * place + 1).cast::<i64>() * self.from as i64 / (2 * self.to as i64)).cast()
    }

    /// A weighted mean of the old pixels around a new one. What lies outside the picture has no weight.
    fn filtered<T: Pixel>(
        self,
        filter: Filter,
        place: Val<i32>,
        at: impl Fn(Val<i32>) -> Val<f32>,
    ) -> Val<f32> {
        let (centre, stretch) = (self.centre(place), self.scale().max(1.0));
        let reach = match filter {
            Filter::Box => f32::midpoint(self.scale(), 1.0),
            Filter::CatmullRom => 2.0 * stretch,
        };
        let first = (centre - reach).floor().cast::<i32>() + 1;
        let (sum, total) =
            fold(0..(2.0 * reach).ceil() as usize, (0.0_f32, 0.0_f32), |(sum, total), tap| {
                let source = first + tap;
                let distance = (source.cast::<f32>() - centre).abs();
                let weight = match filter {
                    Filter::Box => (reach - distance).min(self.scale().min(1.0)).max(0.0),
                    Filter::CatmullRom => catmull_rom(distance * stretch.recip()),
                };
                let weight =
                    (source.ge(0) & source.lt(self.from as i32)).select::<f32>(weight, 0.0);
                (sum + weighted::<T>(at(source), weight), total + weight)
            });
        sum / total
    }
}

fn catmull_rom(distance: Val<f32>) -> Val<f32> {
    let x = distance.min(2.0);
    x.lt(1.0).select((x * 1.5 - 2.5) * x * x + 1.0, ((x * -0.5 + 2.5) * x - 4.0) * x + 2.0)
}

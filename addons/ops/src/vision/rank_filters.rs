//! Filters that choose one of a pixel's neighbours. Each channel is filtered by itself.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, axes, checked_axes, generate, pixels};
use crate::checks::require;
use crate::without_parameters;

/// The longest side of a footprint.
const MAX_SIDE: usize = 255;
/// Up to so many rows of an ellipse each have their own loop. More would take long to compile.
const MAX_WRITTEN_OUT: usize = 9;

/// Gives the median of three by three pixels, as OpenCV's `medianBlur` does. The border is clamped.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = checked_axes(input).map(|_| input)?)]
#[derive(Debug)]
pub struct Median3<T: Real, S: PictureShape>(PhantomData<(T, S)>);
without_parameters!(Median3<T: Real, S: PictureShape>);

fn sorted<T: Real>([a, b, c]: [Val<T>; 3]) -> [Val<T>; 3] {
    let (low, high) = (a.min(b), a.max(b));
    [low.min(c), low.max(high.min(c)), high.max(c)]
}

impl<T: Real, S: PictureShape> Capture for Median3<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let input = pixels(&io.input).border(Border::Clamp);
        generate(gpu, io.output, |[y, x, channel]| {
            let columns = [-1, 0, 1]
                .map(|dx| sorted([-1, 0, 1].map(|dy| input.at([y + dy, x + dx, channel]))));
            // Once the rows are sorted too, the median of all is that of the rising diagonal.
            sorted([0, 1, 2].map(|row| sorted(columns.map(|column| column[row]))[2 - row]))[1]
        })
    }
}

/// The neighbours that [`Erode`] and [`Dilate`] look at: those of OpenCV's `getStructuringElement`. Each has
/// `[rows, columns]`, which are odd and at most 255.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// All within the size.
    Rectangle([usize; 2]),
    /// Those in the pixel's own row or column.
    Cross([usize; 2]),
    /// Those within the ellipse that fits the size.
    Ellipse([usize; 2]),
}

impl Footprint {
    fn size(self) -> [usize; 2] {
        let (Self::Rectangle(size) | Self::Cross(size) | Self::Ellipse(size)) = self;
        size
    }

    fn check(self) -> Result<()> {
        require(
            self.size().iter().all(|&side| side % 2 == 1 && side <= MAX_SIDE),
            format_args!(
                "the sides of its footprint must be odd and at most {MAX_SIDE}, but it is {self:?}"
            ),
        )
    }

    /// How far it reaches to either side, so many rows from its middle.
    fn reach(self, dy: i32) -> i32 {
        let [down, across] = self.size().map(|side| (side / 2) as f64);
        let reach = match self {
            _ if dy == 0 => across,
            Self::Rectangle(_) => across,
            Self::Cross(_) => 0.0,
            Self::Ellipse(_) => across * (1.0 - (f64::from(dy) / down).powi(2)).sqrt(),
        };
        reach.round_ties_even() as i32
    }
}

#[derive(Debug)]
struct Neighbours {
    footprint: Footprint,
    /// That of each row, from the middle outwards.
    reaches: Buffer<i32>,
}

impl Neighbours {
    fn new(footprint: Footprint) -> Self {
        let down = (footprint.size()[0].min(MAX_SIDE) / 2) as i32;
        let reaches: Vec<_> = (0..=down).map(|dy| footprint.reach(dy)).collect();
        Self { footprint, reaches: Buffer::from_slice(&reaches) }
    }

    /// Clamping leads to a pixel within the footprint, so it is as if those outside the picture were left out.
    fn apply<T: Real, S: Shape>(
        &self,
        gpu: &mut Gpu<'_>,
        input: ReadView<'_, Tensor<T, S>>,
        output: WriteView<'_, Tensor<T, S>>,
        choose: fn(Val<T>, Val<T>) -> Val<T>,
    ) -> Result<()> {
        let picture = pixels(&input).border(Border::Clamp);
        let [down, across] = self.footprint.size().map(|side| (side / 2) as i32);
        let along = |first, reach: i32, at: &dyn Fn(Val<i32>) -> Val<T>| {
            fold(-reach..=reach, first, |best, step| choose(best, at(step)))
        };
        let along_row = |first, [y, x, channel]: [Val<i32>; 3], dy: i32| {
            along(first, self.footprint.reach(dy), &|dx| picture.at([y + dy, x + dx, channel]))
        };
        match self.footprint {
            Footprint::Rectangle(_) => {
                let rows = gpu.scratch::<T, 3>(axes(input.extents()))?;
                gpu.generate(&rows, |index| along_row(picture.at(index), index, 0))?;
                let rows = rows.border(Border::Clamp);
                generate(gpu, output, |index @ [y, x, channel]| {
                    along(rows.at(index), down, &|dy| rows.at([y + dy, x, channel]))
                })
            }
            Footprint::Cross(_) => generate(gpu, output, |index @ [y, x, channel]| {
                let row = along_row(picture.at(index), index, 0);
                along(row, down, &|dy| picture.at([y + dy, x, channel]))
            }),
            Footprint::Ellipse([rows, _]) if rows <= MAX_WRITTEN_OUT => {
                generate(gpu, output, |index| {
                    (-down..=down).fold(picture.at(index), |best, dy| along_row(best, index, dy))
                })
            }
            Footprint::Ellipse(_) => generate(gpu, output, |index @ [y, x, channel]| {
                fold(-down..=down, picture.at(index), |best, dy| {
                    let reach = self.reaches.border(Border::Clamp).at([dy.abs()]);
                    along(best, across, &|dx| {
                        picture.at([y + dy, x + dx.min(reach).max(-reach), channel])
                    })
                })
            }),
        }
    }
}

macro_rules! morphology {
    ($($(#[$doc:meta])* $name:ident: $choose:ident;)*) => {$(
        $(#[$doc])*
        #[operator(capture_eligible)]
        #[input(input: Tensor<T, S>)]
        #[output(output: Tensor<T, S>, shape = self.0.footprint.check().and(checked_axes(input)).map(|_| input)?)]
        #[derive(Debug)]
        pub struct $name<T: Real, S: PictureShape>(Neighbours, PhantomData<(T, S)>);

        impl<T: Real, S: PictureShape> $name<T, S> {
            /// Over these neighbours.
            pub fn new(footprint: Footprint) -> Self {
                Self(Neighbours::new(footprint), PhantomData)
            }
        }

        impl<T: Real, S: PictureShape> Capture for $name<T, S> {
            fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
                self.0.apply(gpu, io.input, io.output, Val::$choose)
            }
        }
    )*};
}

morphology! {
    /// Gives the darkest of each pixel's neighbours within the picture, as OpenCV's `erode` does.
    Erode: min;
    /// Gives the brightest of each pixel's neighbours within the picture, as OpenCV's `dilate` does.
    Dilate: max;
}

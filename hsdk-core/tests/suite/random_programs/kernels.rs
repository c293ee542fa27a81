//! Records a program through the public API.

#![expect(clippy::redundant_closure_for_method_calls, reason = "`Val::cast` names several methods")]

use hsdk_core::Scratch;
use hsdk_core::prelude::*;

use super::program::{self, Declared, Program, Reducer, Type, Work};
use crate::kit::Row;

type Point = [Val<i32>; 3];

enum Array<'a> {
    U8(Scratch<'a, u8, 3>),
    I32(Scratch<'a, i32, 3>),
    F32(Scratch<'a, f32, 3>),
}

/// Evaluates an expression with the tensor in its own type.
macro_rules! typed {
    ($array:expr, $name:ident => $body:expr) => {
        match $array {
            Array::U8($name) => $body,
            Array::I32($name) => $body,
            Array::F32($name) => $body,
        }
    };
}

impl<'a> Array<'a> {
    fn new(gpu: &mut Gpu<'a>, Declared { ty, extents }: Declared) -> Result<Self> {
        Ok(match ty {
            Type::U8 => Self::U8(gpu.scratch(extents)?),
            Type::I32 => Self::I32(gpu.scratch(extents)?),
            Type::F32 => Self::F32(gpu.scratch(extents)?),
        })
    }

    fn get(&self, point: Point) -> Val<i32> {
        typed!(self, it => it.at(point).cast())
    }

    fn anywhere(&self, point: Point, border: Border<u8>) -> Val<i32> {
        fn converted<T: From<u8>>(border: Border<u8>) -> Border<T> {
            match border {
                Border::Constant(value) => Border::Constant(value.into()),
                Border::Clamp => Border::Clamp,
                Border::Mirror => Border::Mirror,
                Border::Wrap => Border::Wrap,
            }
        }
        typed!(self, it => it.border(converted(border)).at(point).cast())
    }

    fn generate(&self, gpu: &mut Gpu<'_>, value: &dyn Fn(Point) -> Val<i32>) -> Result<()> {
        typed!(self, it => gpu.generate(it, |point| value(point).cast()))
    }

    /// The same values as `i32`s.
    fn widened<'b>(&self, gpu: &mut Gpu<'b>) -> Result<Scratch<'b, i32, 3>> {
        let wide = gpu.scratch(typed!(self, it => it.extents()))?;
        typed!(self, it => gpu.map(it, &wide, |value| value.cast::<i32>())).map(|()| wide)
    }
}

fn viewed<'a, T: Elements<Rank = [usize; 3]>>(
    array: &'a T,
    view: &program::View,
) -> hsdk_core::View<'a, T, [usize; 3]> {
    let ranges = [0, 1, 2].map(|axis| view.start[axis]..view.end[axis]);
    array.slice(ranges).step_by(view.steps).reverse(view.reversed).permute(view.order)
}

fn step(gpu: &mut Gpu<'_>, arrays: &[Array<'_>], step: &program::Step) -> Result<()> {
    let (source, target) = (&arrays[step.source], &arrays[step.target]);
    let at = |point| source.anywhere(point, step.border);
    match (&step.work, target) {
        (&Work::Stencil { ref taps, scale, is_turned, rows }, _) => {
            target.generate(gpu, &|[row, column, channel]| {
                let [y, x] = if is_turned { [column, row] } else { [row, column] }
                    .map(|it| it * scale[0] / scale[1]);
                let terms = taps
                    .iter()
                    .map(|&([dy, dx, dc], weight)| at([y + dy, x + dx, channel + dc]) * weight);
                (row.ge(rows[0]) & row.lt(rows[1]))
                    .select(terms.fold(Val::from(0), |sum, it| sum + it) >> 2, 9)
            })
        }
        (&Work::Window { axis, radius }, _) => target.generate(gpu, &|mut point| {
            fold(-radius..=radius, 1, |so_far, by| {
                point[axis] += by;
                so_far * 3 + at(point)
            })
        }),
        (&Work::Gather { by, factor }, _) => target.generate(gpu, &|point @ [y, x, channel]| {
            let shift = arrays[by].get(point) * factor;
            at([y + shift, x - shift % 3, channel])
        }),
        (&Work::Pair { other }, _) => {
            target.generate(gpu, &|point| source.get(point) - arrays[other].get(point) / 3)
        }
        (Work::FromView(view), _) => typed!(source, from => typed!(target, to => {
            gpu.map(viewed(from, view), to, |value| value.cast::<i32>().cast())
        })),
        (Work::ToView(view), _) => {
            typed!(target, to => gpu.generate(viewed(to, view), |point| at(point).cast()))
        }
        (work, Array::I32(target)) => {
            let source = source.widened(gpu)?;
            combine(gpu, work, &source, target)
        }
        _ => unreachable!("the rest give `i32`s"),
    }
}

fn combine(
    gpu: &mut Gpu<'_>,
    work: &Work,
    source: &Scratch<'_, i32, 3>,
    target: &Scratch<'_, i32, 3>,
) -> Result<()> {
    macro_rules! reduce {
        ($reducer:expr, $axis:expr, $($name:ident)*) => {
            match ($reducer, $axis) {
                $((Reducer::$name, Some(axis)) => gpu.reduce($name, source, [axis], target),
                (Reducer::$name, None) => gpu.reduce($name, source, [1, 0], target),)*
            }
        };
    }
    let len = target.extents()[1];
    match *work {
        Work::Reduce(reducer, axis) => reduce!(reducer, axis, Sum Min Max ArgMin ArgMax),
        Work::PrefixSum { axis } => {
            let order = [1 - axis, 2, axis];
            gpu.prefix_sum(source.permute(order), target.permute(order))
        }
        Work::Histogram => {
            let counts = gpu.scratch::<u32, 1>([len])?;
            gpu.histogram(source, &counts, |value| value >> 1)?;
            gpu.map(&counts, target, |count| count.cast::<i32>())
        }
        _ => {
            let (count, row) = (gpu.scratch::<u32, 1>([1])?, target.reshape([len]));
            gpu.fill(target, -1)?;
            gpu.compact(Flat(source), row.slice(..len - 1), &count, |value| (value % 3).eq(1))?;
            gpu.map(&count, row.slice(len - 1..), |count| count.cast::<i32>())
        }
    }
}

pub(super) fn record(
    program: &Program,
    gpu: &mut Gpu<'_>,
    input: ReadView<'_, Row<i32>>,
    shown: &[Buffer<i32>],
) -> Result<()> {
    let arrays: Vec<_> =
        program.tensors.iter().map(|&it| Array::new(gpu, it)).collect::<Result<_>>()?;
    typed!(&arrays[0], it => gpu.map(input.slice(..program.input.len()), Flat(it), |value| value.cast()))?;
    program.steps.iter().try_for_each(|it| step(gpu, &arrays, it))?;
    let mut shown = program.shown.iter().zip(shown);
    shown.try_for_each(|(&tensor, buffer)| typed!(&arrays[tensor], it => gpu.map(it, buffer, |value| value.cast::<i32>())))
}

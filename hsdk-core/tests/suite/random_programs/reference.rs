//! Runs a program in plain loops, with nothing of the library's.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_possible_wrap,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "`as` is the specification"
)]

use hsdk_core::Border;

use super::program::{Declared, Extents, Program, Reducer, Step, Type, View, Work};

type Point = [i32; 3];

/// Each value is what reading the tensor's own type as an `i32` would give.
#[derive(Clone)]
struct Array {
    declared: Declared,
    values: Vec<i32>,
}

fn points([height, width, channels]: Extents) -> impl Iterator<Item = Point> {
    (0..height * width * channels).map(move |it| {
        [it / channels / width, it / channels % width, it % channels].map(|it| it as i32)
    })
}

fn stored(ty: Type, value: i32) -> i32 {
    match ty {
        Type::U8 => (value as u8).into(),
        Type::I32 => value,
        Type::F32 => value as f32 as i32,
    }
}

impl Array {
    fn place(&self, [y, x, channel]: Point) -> usize {
        let [_, width, channels] = self.declared.extents;
        (y as usize * width + x as usize) * channels + channel as usize
    }

    fn get(&self, point: Point) -> i32 {
        self.values[self.place(point)]
    }

    fn anywhere(&self, mut point: Point, border: Border<u8>) -> i32 {
        for (index, extent) in point.iter_mut().zip(self.declared.extents) {
            let (wide, last) = (i64::from(*index), extent as i64 - 1);
            *index = match border {
                _ if (0..=last).contains(&wide) => wide,
                Border::Constant(value) => return value.into(),
                Border::Clamp => wide.clamp(0, last),
                Border::Wrap => wide.rem_euclid(last + 1),
                Border::Mirror => last - (last - wide.rem_euclid((2 * last).max(1))).abs(),
            } as i32;
        }
        self.get(point)
    }
}

/// Where a point of a view lies in its tensor.
fn source_of(view: &View, point: Point) -> Point {
    let mut source = [0; 3];
    for ((axis, index), extent) in view.order.into_iter().zip(point).zip(view.extents()) {
        let index =
            if axis == view.reversed { extent - 1 - index as usize } else { index as usize };
        source[axis] = (view.start[axis] + index * view.steps[axis]) as i32;
    }
    source
}

fn reduced(reducer: Reducer, values: &[i32]) -> i32 {
    let (min, max) = (values.iter().min(), values.iter().max());
    let first = |extreme| values.iter().position(|it| Some(it) == extreme).unwrap() as i32;
    match reducer {
        Reducer::Sum => values.iter().fold(0, |sum, &it| sum.wrapping_add(it)),
        Reducer::Min => *min.unwrap(),
        Reducer::Max => *max.unwrap(),
        Reducer::ArgMin => first(min),
        Reducer::ArgMax => first(max),
    }
}

fn values(arrays: &[Array], Step { source, border, work, target }: &Step) -> Vec<i32> {
    let (source, target) = (&arrays[*source], &arrays[*target]);
    let at = |point| source.anywhere(point, *border);
    let each = |value: &dyn Fn(Point) -> i32| points(target.declared.extents).map(value).collect();
    let moved = |mut point: Point, axis: usize, by: i32| {
        point[axis] += by;
        point
    };
    match *work {
        Work::Stencil { ref taps, scale, is_turned, rows } => each(&|[row, column, channel]| {
            let [y, x] = if is_turned { [column, row] } else { [row, column] }
                .map(|it| it * scale[0] / scale[1]);
            let terms = taps.iter().map(|&([dy, dx, dc], weight)| {
                at([y + dy, x + dx, channel + dc]).wrapping_mul(weight)
            });
            if (rows[0]..rows[1]).contains(&row) {
                terms.fold(0, i32::wrapping_add) >> 2
            } else {
                9
            }
        }),
        Work::Window { axis, radius } => each(&|point| {
            (-radius..=radius).fold(1, |so_far: i32, by| {
                so_far.wrapping_mul(3).wrapping_add(at(moved(point, axis, by)))
            })
        }),
        Work::Gather { by, factor } => each(&|point @ [y, x, channel]| {
            let shift = arrays[by].get(point).wrapping_mul(factor);
            at([y.wrapping_add(shift), x.wrapping_sub(shift % 3), channel])
        }),
        Work::Pair { other } => {
            each(&|point| source.get(point).wrapping_sub(arrays[other].get(point) / 3))
        }
        Work::FromView(view) => each(&|point| source.get(source_of(&view, point))),
        Work::ToView(view) => {
            let mut values = target.values.clone();
            points(view.extents())
                .for_each(|point| values[target.place(source_of(&view, point))] = at(point));
            values
        }
        Work::Reduce(reducer, axis) => each(&|point| {
            let mut extents = [1; 3];
            axis.map_or(0..2, |it| it..it + 1)
                .for_each(|it| extents[it] = source.declared.extents[it]);
            let values: Vec<_> = points(extents)
                .map(|by| source.get([0, 1, 2].map(|it| point[it] + by[it])))
                .collect();
            reduced(reducer, &values)
        }),
        Work::Histogram => {
            let mut counts = vec![0; target.values.len()];
            source.values.iter().for_each(|it| {
                counts.get_mut((it >> 1) as usize).into_iter().for_each(|count| *count += 1);
            });
            counts
        }
        Work::PrefixSum { axis } => {
            let mut sums = source.values.clone();
            for point in points(source.declared.extents).filter(|it| it[axis] > 0) {
                sums[source.place(point)] =
                    source.get(point).wrapping_add(sums[source.place(moved(point, axis, -1))]);
            }
            sums
        }
        // The count comes last.
        Work::Compact => {
            let mut kept: Vec<_> = source.values.iter().copied().filter(|it| it % 3 == 1).collect();
            let count = kept.len() as i32;
            kept.resize(target.values.len() - 1, 0);
            kept.into_iter().chain([count]).collect()
        }
    }
}

pub(super) fn run(program: &Program) -> Vec<Vec<i32>> {
    let mut arrays: Vec<_> = program
        .tensors
        .iter()
        .map(|&declared| Array { declared, values: vec![0; declared.len()] })
        .collect();
    arrays[0].values.clone_from(&program.input);
    for step in &program.steps {
        let ty = program.tensors[step.target].ty;
        arrays[step.target].values =
            values(&arrays, step).into_iter().map(|it| stored(ty, it)).collect();
    }
    program.shown.iter().map(|&it| arrays[it].values.clone()).collect()
}

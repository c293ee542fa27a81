//! Reductions and counts, and the order in which they go through their points.

use smallvec::SmallVec;

use super::state::{Node, TRACE, Trace};
use super::val::Val;
use crate::element::ElementType::{self, F32, I64, U32};
use crate::element::Integer;
use crate::geometry::Geometry;
use crate::ir::{
    Binary, Call, Comparison, Effect, Expand, Op, Reducer, Size, Sweep, Tensor, Traversal,
};
use crate::schedule::THREADS;

/// Enough to fill a large GPU. It is part of the order of a sum, and so must not depend on the device.
const BLOCKS: usize = 512;

/// An operand with what is known of it.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Placed<O> {
    pub operand: O,
    pub element: ElementType,
    pub geometry: Geometry,
    /// Whether the geometry leaves out no element of its tensor.
    pub is_whole: bool,
}

/// The calls that reduce all axes of `input` but the first `kept`, which are those of `output`. Neither may be empty.
///
/// `is_last_kept` tells whether the last axis was among those before they were put first. A sum is taken in the
/// output's type, or in `f32` for a half. `scratch` gives memory for so many elements, until the last call is done.
pub fn reduce<O: Clone>(
    reducer: Reducer,
    input: &Placed<O>,
    (kept, is_last_kept): (usize, bool),
    output: &Placed<O>,
    mut scratch: impl FnMut(ElementType, usize) -> O,
) -> SmallVec<[Call<O>; 2]> {
    let has_position = matches!(reducer, Reducer::ArgMin | Reducer::ArgMax);
    let accumulator = match reducer {
        Reducer::Sum if output.element.is_half() => F32,
        Reducer::Sum => output.element,
        _ => input.element,
    };
    let (results, extents) = (output.geometry.len(), output.geometry.extents());
    let mut rows = |element, len| {
        let dense =
            Geometry::dense(&extents.iter().copied().chain([len]).collect::<SmallVec<[_; 7]>>());
        Placed { operand: scratch(element, dense.len()), element, geometry: dense, is_whole: true }
    };
    let level = |inputs: &[Placed<O>], outputs: &[Placed<O>], sweep, parts| {
        TRACE.with_borrow_mut(|trace| trace.level(inputs, outputs, accumulator, sweep, parts))
    };
    let sweep_for = |len, is_last_kept| Sweep {
        reducer: Some(reducer),
        kept,
        ..sweep(results, len, is_last_kept)
    };

    let (mut calls, len) = (SmallVec::new(), input.geometry.len() / results);
    let mut inputs = SmallVec::<[_; 2]>::new();
    inputs.push(Placed { geometry: input.geometry.joined_from(kept), ..input.clone() });
    let mut sweep = sweep_for(len, is_last_kept);
    let parts = parts(&sweep, results, len, BLOCKS);
    // A single result always takes two steps, so that its kernels serve every length.
    if parts > 1 || results == 1 {
        let types = [accumulator, output.element].into_iter().take(1 + usize::from(has_position));
        let partial = types.map(|ty| rows(ty, parts)).collect::<SmallVec<[_; 2]>>();
        calls.push(level(&inputs, &partial, sweep, parts));
        (inputs, sweep) = (partial, sweep_for(parts, false));
    }
    let mut outputs = SmallVec::<[_; 2]>::new();
    outputs.extend(has_position.then(|| rows(accumulator, 1)));
    outputs.push(output.clone());
    calls.push(level(&inputs, &outputs, sweep, 1));
    calls
}

/// For so many results, each of `len` values.
fn sweep(results: usize, len: usize, is_last_kept: bool) -> Sweep {
    let (lanes, pack) = match (results, len, is_last_kept) {
        (1, ..) | (_, 1025.., false) => (THREADS, 8),
        (_, ..=8, _) | (_, ..=32, true) => (1, 1),
        (_, _, false) => (16, if len < 64 { 1 } else { 4 }),
        (..=4, _, true) => (THREADS / 4, 4),
        (_, _, true) => (THREADS / 32, 4),
    };
    let is_across_results = is_last_kept && results > 1;
    Sweep { reducer: None, kept: 0, lanes, pack, is_across_results, parts: Size::Fixed(1) }
}

/// How many blocks share one result, so that there are about `blocks` in all, with equal work.
fn parts(sweep: &Sweep, results: usize, len: usize, blocks: usize) -> usize {
    let most = if sweep.lanes == 1 {
        1
    } else {
        (blocks / results.div_ceil(THREADS / sweep.lanes)).max(1)
    };
    let steps = len.div_ceil(sweep.lanes * sweep.pack).max(1);
    steps.div_ceil(steps.div_ceil(most).max(if results == 1 { 1 } else { 4 }))
}

impl Trace {
    fn begin_sweep(&mut self, extents: &[usize], sweep: Sweep, parts: usize) {
        self.begin(extents, Traversal::Flat);
        self.stage_mut().traversal = Traversal::Swept(Sweep { parts: self.size(parts), ..sweep });
    }

    /// The outputs' first axes are the kept ones.
    fn level<O: Clone>(
        &mut self,
        inputs: &[Placed<O>],
        outputs: &[Placed<O>],
        accumulator: ElementType,
        sweep: Sweep,
        parts: usize,
    ) -> Call<O> {
        self.begin_sweep(inputs[0].geometry.extents(), sweep, parts);
        let mut values: SmallVec<[_; 2]> =
            inputs.iter().map(|it| self.element(it.element, &it.geometry)).collect();
        values[0] = self.cast(values[0], accumulator);
        if let Some(output) = outputs.get(values.len()) {
            let position = self.point_number(sweep.kept);
            values.push(self.cast(position, output.element));
        }
        let partial = outputs.iter().filter(|it| !it.is_whole);
        partial.clone().for_each(|it| _ = self.new_input(it.element));
        for (output, value) in outputs.iter().zip(values) {
            let (placement, point) =
                (self.place(&output.geometry), self.coordinates(0..sweep.kept));
            let (at, tensor) = (
                self.position(placement, &point),
                self.new_output(Tensor::unknown(output.element)),
            );
            self.push(self.type_of(value), Op::Write { effect: Effect::Reduce, tensor, at, value });
        }
        let (inputs, operand) = (inputs.iter().chain(partial), |it: &Placed<O>| it.operand.clone());
        self.finish(inputs.map(operand).collect(), outputs.iter().map(operand).collect())
            .expect("it is short")
    }
}

pub(super) fn begin_counting(trace: &mut Trace, geometry: &Geometry) {
    let sweep = sweep(1, geometry.len(), false);
    // Each block adds its own counts to the total, so there are fewer.
    trace.begin_sweep(geometry.extents(), sweep, parts(&sweep, 1, geometry.len(), BLOCKS / 2));
}

/// Adds one to the element `bin` of a new dense output of `u32`s, if that has it. It must have some.
pub fn count<T: Integer>(bin: Val<T>, bins: usize) {
    Node::derive([bin.node], |trace, [bin]| {
        // A `u64` that this makes negative is beyond the bins as well.
        let bin = trace.cast(bin, I64);
        let [first, last] =
            [0, bins.cast_signed() as i64 - 1].map(|it| trace.push(I64, Op::Constant(it)));
        let at = trace.binary(Binary::Max, bin, first);
        let at = trace.binary(Binary::Min, at, last);
        let tests = [[first, bin], [bin, last]].map(|[a, b]| trace.compare(Comparison::Le, a, b));
        let is_inside = trace.binary(Binary::And, tests[0], tests[1]);
        let value = trace.cast(is_inside, U32);
        let tensor = trace.new_output(Tensor { len: Some(bins), ..Tensor::unknown(U32) });
        trace.push(U32, Op::Write { effect: Effect::Count, tensor, at, value })
    });
}

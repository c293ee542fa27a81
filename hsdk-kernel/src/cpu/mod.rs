//! Runs a program on the CPU, one instruction at a time for some hundred points, which stay in the cache.

mod block;
mod columns;
mod memory;
mod ramp;
mod step;

use std::ptr;
use std::sync::Arc;

use block::{Block, Value};
use columns::Columns;
use rustc_hash::FxHashMap;

use crate::ir::{Call, Id, Op, Program, ends};
use crate::schedule::{Schedule, THREADS};

/// It keeps each program's schedules and working memory from one run to the next.
#[derive(Default)]
pub struct Interpreter {
    is_like_a_gpu: bool,
    programs: FxHashMap<Arc<Program>, Vec<Prepared>>,
    tensors: Vec<*mut [u8]>,
}

// SAFETY: the pointers are used only within the `run` that has stored them.
unsafe impl Send for Interpreter {}

struct Prepared {
    schedule: Schedule,
    ends: Vec<Id>,
    has_borders: bool,
    columns: Columns,
    values: Vec<Value>,
    shared: Vec<Vec<u128>>,
}

impl Prepared {
    fn new(schedule: Schedule) -> Self {
        let (code, ends) = (&schedule.code, ends(&schedule.code));
        let arrays = schedule.tensors[schedule.operands..].iter();
        Self {
            has_borders: code.iter().any(|it| matches!(it.op, Op::Bound { .. })),
            columns: Columns::new(code, &ends),
            values: vec![Value::default(); code.len()],
            shared: arrays
                .map(|it| vec![0; it.len.unwrap_or(0) * it.element.size() / 16])
                .collect(),
            ends,
            schedule,
        }
    }
}

impl Interpreter {
    /// One that runs the schedule of a GPU, block after block. That is slow, and serves to test it.
    pub fn like_a_gpu() -> Self {
        Self { is_like_a_gpu: true, ..Self::default() }
    }

    /// Does all that running the program for the first time would allocate for.
    pub fn prepare(&mut self, program: &Arc<Program>) {
        if !self.programs.contains_key(program) {
            let schedules = if self.is_like_a_gpu {
                vec![Schedule::of(program)]
            } else {
                Schedule::for_host(program)
            };
            self.tensors.reserve(schedules.iter().map(|it| it.tensors.len()).max().unwrap_or(0));
            self.programs
                .insert(Arc::clone(program), schedules.into_iter().map(Prepared::new).collect());
        }
    }

    /// Runs a call. `memory` gives each operand's exposed address and its size in bytes.
    ///
    /// # Safety
    /// That must be initialised host memory. No other thread may write the inputs or touch the outputs.
    ///
    /// # Panics
    /// If an operand lacks an element that was traced for it.
    pub unsafe fn run<O>(&mut self, call: &Call<O>, memory: impl Fn(&O) -> (usize, usize)) {
        let Some(schedules) = self.programs.get_mut(&call.program) else {
            self.prepare(&call.program);
            // SAFETY: the conditions are the same.
            return unsafe { self.run(call, memory) };
        };
        for Prepared { schedule, ends, has_borders, columns, values, shared } in schedules {
            let operands = call.operands().map(&memory).map(|(address, bytes)| {
                ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(address), bytes)
            });
            self.tensors.clear();
            self.tensors
                .extend(operands.chain(
                    shared.iter_mut().map(|it| ptr::from_mut(bytemuck::cast_slice_mut(it))),
                ));
            assert_eq!(
                self.tensors.len(),
                schedule.tensors.len(),
                "a call has its program's operands"
            );

            let (code, tensors, has_borders) = (&schedule.code, &self.tensors, *has_borders);
            let is_aligned = tensors.iter().all(|it| it.addr().is_multiple_of(16));
            let grid = if is_aligned { &schedule.grid } else { &schedule.grid.unaligned() };
            let packs = grid.packs(&call.scalars);
            let mut block =
                Block { code, ends, columns, values, tensors, has_borders, packs, number: 0 };
            let first = block.set_leaves(&call.scalars);
            for number in 0..grid.blocks(&call.scalars, THREADS) {
                block.number = number;
                block.run(first);
            }
        }
    }
}

/// Fills `target`, which holds a whole number of elements, by doubling.
pub fn splat(element: &[u8], target: &mut [u8]) {
    let mut filled = element.len();
    target[..filled].copy_from_slice(element);
    while filled < target.len() {
        let more = filled.min(target.len() - filled);
        target.copy_within(..more, filled);
        filled += more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ElementType, trace};

    #[test]
    fn the_threads_of_a_gpu_cover_each_length_whether_or_not_it_is_aligned() {
        for (len, skipped) in
            [1, 3, 4, 1023, 1024, 1027, 2051].into_iter().flat_map(|it| [(it, 0), (it, 1)])
        {
            let mut memory = [(); 2].map(|()| vec![0_u128; 520]);
            let [source, target] = memory
                .each_mut()
                .map(|it| &mut bytemuck::cast_slice_mut::<_, u32>(it)[skipped..][..len]);
            source.iter_mut().zip(1..).for_each(|(it, number)| *it = number);
            let [from, to] =
                [&mut *source, &mut *target].map(|it| it.as_mut_ptr().expose_provenance());
            let call = trace::copy(ElementType::U32, len, from, to);
            // SAFETY: both are ours alone, and have that many bytes.
            unsafe { Interpreter::like_a_gpu().run(&call, |&address| (address, 4 * len)) };
            assert_eq!(source, target);
        }
    }
}

//! Runs a program on the CPU, one instruction at a time over blocks that stay in the cache.

mod step;

use std::{ptr, slice};

use bytemuck::{cast_slice, cast_slice_mut};
use step::{BLOCK, Column, Step};

use crate::ir::{Instruction, Map, Op};

/// It keeps its working memory from one run to the next.
#[derive(Debug, Default)]
pub struct Interpreter {
    columns: Vec<Column>,
}

impl Interpreter {
    /// Runs a map on the memory at each operand's exposed `address`.
    ///
    /// # Safety
    /// Each operand must be initialised host memory, with the map's `len` elements of the type that
    /// was traced for it, or one if it is uniform. No other thread may write the inputs or touch the
    /// outputs.
    pub unsafe fn run<O>(&mut self, map: &Map<O>, address: impl Fn(&O) -> usize) {
        let program = &*map.program;
        if self.columns.len() < program.instructions.len() {
            self.columns.resize(program.instructions.len(), [0; BLOCK]);
        }
        let at =
            |operand, offset| ptr::with_exposed_provenance_mut::<u8>(address(operand) + offset);
        for start in (0..map.len).step_by(BLOCK) {
            let len = BLOCK.min(map.len - start);
            for (id, &instruction @ Instruction { ty, op }) in
                program.instructions.iter().enumerate()
            {
                let (earlier, rest) = self.columns.split_at_mut(id);
                let out = &mut cast_slice_mut(&mut rest[0])[..len * ty.size()];
                match op {
                    Op::Input(index) => {
                        let block = at(&map.inputs[index], start * ty.size());
                        // SAFETY: the block lies within the input, and no output is borrowed.
                        out.copy_from_slice(unsafe { slice::from_raw_parts(block, out.len()) });
                    }
                    Op::Scalar(index) if start == 0 => splat(map.scalars[index].bytes(), out),
                    Op::Uniform(index) if start == 0 => {
                        let element = at(&map.inputs[index], 0);
                        // SAFETY: the input has that one element, and no output is borrowed.
                        splat(unsafe { slice::from_raw_parts(element, ty.size()) }, out);
                    }
                    Op::Scalar(_) | Op::Uniform(_) => {}
                    _ => Step { program, earlier, out }.compute(instruction),
                }
            }
            for (output, &id) in map.outputs.iter().zip(&program.results) {
                let size = program.type_of(id).size();
                // SAFETY: the block lies within the output, and no other operand is borrowed.
                let block =
                    unsafe { slice::from_raw_parts_mut(at(output, start * size), len * size) };
                block.copy_from_slice(&cast_slice(&self.columns[id])[..block.len()]);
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

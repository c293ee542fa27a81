//! Writes a schedule as C++ for a GPU. No text of the user's gets into it.

mod expression;
mod statement;

use expression::c_type;
use statement::Writer;

use crate::schedule::Schedule;

/// All that is particular to one kind of device.
#[derive(Clone, Copy, Debug)]
pub struct Dialect<'a> {
    /// It defines the qualifiers `HSDK_FUNCTION` and `HSDK_SHARED`, and these functions:
    ///
    /// - `f16_to_f32` and `f32_to_f16`, on a half's bits;
    /// - `wrap_to_u8` and the like for each narrow integer, from and to an `int`;
    /// - `barrier()`, and `add_atomically(unsigned*, unsigned)`;
    /// - `is_last_block(unsigned* counter, unsigned blocks)`, which all threads call after a barrier.
    pub prelude: &'a str,
    /// The kernel's qualifiers and name.
    pub declaration: &'a str,
    /// Parameters of the back end's own, each before a comma.
    pub parameters: &'a str,
    /// The expression for the number of the block.
    pub block: &'a str,
    /// That for a thread's number within its block.
    pub thread: &'a str,
    /// That for the number of threads in a block.
    pub threads: &'a str,
    /// The head of the statement whose body is the block's work.
    pub around_work: &'a str,
}

/// A kernel whose parameters are the number of packs if its grid has any, the dialect's own, the inputs, the outputs and the scalars, in this order.
pub fn source(schedule: &Schedule, dialect: &Dialect<'_>) -> String {
    let Dialect { prelude, declaration, parameters: own, around_work, .. } = dialect;
    let (operands, arrays) = schedule.tensors.split_at(schedule.operands);
    let pointers = operands.iter().enumerate().map(|(index, tensor)| {
        format!(
            "{}{}* t{index}",
            if index < schedule.inputs { "const " } else { "" },
            c_type(tensor.element)
        )
    });
    let scalars =
        schedule.scalars.iter().enumerate().map(|(index, &ty)| format!("{} s{index}", c_type(ty)));
    let parameters = pointers.chain(scalars).collect::<Vec<_>>().join(", ");
    let arrays = (schedule.operands..).zip(arrays).map(|(index, array)| {
        format!(
            "    alignas(16) HSDK_SHARED {} t{index}[{}];\n",
            c_type(array.element),
            array.len.unwrap_or(0)
        )
    });
    let (arrays, work) = (arrays.collect::<Vec<_>>().concat(), Writer::write(schedule, dialect));
    let packs = if schedule.grid.has_packs() { "long long packs, " } else { "" };
    let common = include_str!("prelude.h");
    format!(
        "{prelude}\n{common}\n{declaration}({packs}{own}{parameters}) {{\n{arrays}    {around_work} {{\n{work}    }}\n}}\n"
    )
}

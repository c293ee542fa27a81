//! Writes a program as C for a GPU. No text of the user's gets into it.

mod expression;

use expression::{c_type, expression};

use crate::ir::{Instruction, Op, Program};

/// The text that a back end puts around the work.
#[derive(Clone, Copy, Debug)]
pub struct Dialect<'a> {
    /// It defines `Pack<T, N>` with its array `at`, `saturate_to<T>`, `wrap_to_u8` and the like for
    /// each narrow integer, and `f16_to_f32` and the like for each conversion of a half.
    pub prelude: &'a str,
    /// The kernel's qualifiers and name.
    pub declaration: &'a str,
    /// Parameters of the back end's own, each after a comma.
    pub parameters: &'a str,
    /// The expression for a thread's index in the whole grid.
    pub thread_index: &'a str,
    /// The head of the statement whose body is the thread's work.
    pub around_work: &'a str,
}

/// A kernel in which each thread takes `lanes` neighbouring elements, or one of those left over.
///
/// Its parameters are the number of whole packs, the length, the dialect's own, the inputs, the
/// outputs and the scalars, in this order.
pub fn source(program: &Program, lanes: usize, dialect: &Dialect<'_>) -> String {
    let Dialect { prelude, declaration, parameters: own, thread_index, around_work } = dialect;
    let (parameters, skipped) = (parameters(program), lanes - 1);
    let single =
        format!("if (const size_t i = thread + packs * {skipped}; i < len) {}", pack(program, 1));
    let work = match lanes {
        1 => single,
        _ => format!(
            "if (const size_t i = thread; i < packs) {} else {single}",
            pack(program, lanes)
        ),
    };
    format!(
        "{prelude}
{declaration}(size_t packs, size_t len{own}{parameters}) {{
    const size_t thread = {thread_index};
    {around_work} {work}
}}
"
    )
}

/// How many elements a thread takes, so that its widest accesses have 16 bytes. A long program is not
/// bound by memory, and is unrolled less.
pub fn lanes(program: &Program) -> usize {
    const UNROLLED_INSTRUCTIONS: usize = 2048;
    let affordable = (UNROLLED_INSTRUCTIONS / program.instructions.len().max(1)).max(1);
    (16 / program.widest).min(1 << affordable.ilog2())
}

fn parameters(program: &Program) -> String {
    let (mut inputs, mut scalars) = (Vec::new(), Vec::new());
    for &Instruction { ty, op } in &program.instructions {
        match op {
            Op::Input(n) | Op::Uniform(n) => inputs.push(format!(", const {}* in{n}", c_type(ty))),
            Op::Scalar(n) => scalars.push(format!(", {} scalar{n}", c_type(ty))),
            _ => {}
        }
    }
    let outputs = program.results.iter().enumerate();
    let outputs = outputs.map(|(n, &id)| format!(", {}* out{n}", c_type(program.type_of(id))));
    inputs.into_iter().chain(outputs).chain(scalars).collect()
}

/// A block that loads pack `i` of each input, computes, and stores pack `i` of each output.
fn pack(program: &Program, lanes: usize) -> String {
    let [mut before, mut body, mut after] = [const { Vec::new() }; 3];
    for (id, &instruction) in program.instructions.iter().enumerate() {
        let ty = c_type(instruction.ty);
        if let Op::Input(n) = instruction.op {
            before.push(format!("const auto a{n} = ((const Pack<{ty}, {lanes}>*)in{n})[i];"));
        }
        let value = expression(program, instruction);
        body.push(match instruction.ty {
            narrow if narrow.is_integer() && narrow.size() < 4 => match instruction.op {
                Op::Compare(..) | Op::Select { .. } => format!("    const int v{id} = {value};"),
                _ => format!("    const int v{id} = wrap_to_{narrow}({value});"),
            },
            _ => format!("    const {ty} v{id} = {value};"),
        });
    }
    for (n, &id) in program.results.iter().enumerate() {
        let ty = c_type(program.type_of(id));
        before.push(format!("Pack<{ty}, {lanes}> r{n};"));
        body.push(format!("    r{n}.at[lane] = v{id};"));
        after.push(format!("((Pack<{ty}, {lanes}>*)out{n})[i] = r{n};"));
    }
    let each_lane = format!(r#"_Pragma("unroll") for (int lane = 0; lane < {lanes}; ++lane) {{"#);
    let statements = [before, vec![each_lane], body, vec!["}".into()], after].concat();
    format!("{{\n        {}\n    }}", statements.join("\n        "))
}

//! Writes a program as text, for people.

use std::fmt::{self, Display, Formatter};

use super::op::{Instruction, Op};
use super::program::{Program, Size, Stage};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, tensor) in self.tensors.iter().enumerate() {
            let role = match index.checked_sub(self.inputs) {
                None => "input",
                Some(output) if output < self.outputs => "output",
                Some(_) => "tile",
            };
            let len = tensor.len.map_or("?".into(), |len| len.to_string());
            writeln!(f, "{role} t{index}: {}[{len}]", tensor.element)?;
        }
        self.stages.iter().try_for_each(|stage| print_stage(stage, 0, f))
    }
}

fn print_stage(stage: &Stage, mut indent: usize, f: &mut Formatter<'_>) -> fmt::Result {
    let sizes = stage.domain.iter().map(|size| match size {
        Size::Fixed(size) => size.to_string(),
        Size::Argument(scalar) => format!("s{scalar}"),
    });
    let sizes = sizes.collect::<Vec<_>>().join(", ");
    writeln!(f, "{:indent$}stage [{sizes}] {:?}", "", stage.traversal)?;
    indent += 2;
    stage.tiles.iter().try_for_each(|tile| print_stage(tile, indent, f))?;
    for (id, instruction @ Instruction { ty, op }) in stage.code.iter().enumerate() {
        match op {
            Op::End => indent -= 2,
            Op::Write { .. } | Op::Next { .. } => writeln!(f, "{:indent$}{instruction}", "")?,
            _ => writeln!(f, "{:indent$}v{id}: {ty} = {instruction}", "")?,
        }
        indent += 2 * usize::from(op.opens_scope());
    }
    Ok(())
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = match self.op {
            Op::Constant(value) => return write!(f, "{value}"),
            Op::Scalar(scalar) => return write!(f, "s{scalar}"),
            Op::Axis(axis) => return write!(f, "axis {axis}"),
            Op::Load { tensor, at } => return write!(f, "t{tensor}[v{at}]"),
            Op::Write { effect, tensor, at, value } => {
                return write!(
                    f,
                    "{} t{tensor}[v{at}] v{value}",
                    format!("{effect:?}").to_lowercase()
                );
            }
            Op::Unary(op, _) => format!("{op:?}"),
            Op::Binary(op, ..) => format!("{op:?}"),
            Op::Shift(direction, ..) => format!("{direction:?}"),
            Op::Compare(comparison, ..) => format!("{comparison:?}"),
            Op::Bound { rule, .. } => format!("{rule:?}"),
            op => format!("{op:?}"),
        };
        f.write_str(&name.split(['(', ' ']).next().unwrap_or_default().to_lowercase())?;
        self.op.operands().iter().try_for_each(|id| write!(f, " v{id}"))
    }
}

//! Runs the instructions of one step on symbolic values.

use hsdk_core::dynamic::{DynElements, DynVal};
use hsdk_core::{Border, Element, Elements, Result, Val};

use super::functions::{Value, apply, cast};
use super::program::Instruction;
use super::record::used;
use crate::elements::{dispatch, from_bytes};
use crate::error::from_python;

pub(super) struct Evaluation<'a> {
    pub(super) tensors: &'a [DynElements<'a>],
    pub(super) sources: &'a [DynElements<'a>],
    /// Those of the sources, in a `map`.
    pub(super) elements: Option<&'a [DynVal]>,
    /// That of the element, in a `generate`.
    pub(super) index: &'a [Val<i32>],
    pub(super) iteration: usize,
    pub(super) values: Vec<Value>,
}

impl Evaluation<'_> {
    pub(super) fn run(&mut self, code: &[Instruction], results: &[usize]) -> Result<Vec<DynVal>> {
        code.iter().try_for_each(|it| self.push(it))?;
        self.numbers(results)
    }

    fn numbers(&self, ids: &[usize]) -> Result<Vec<DynVal>> {
        Ok(ids
            .iter()
            .map(|&id| self.values[id].number())
            .collect::<Option<_>>()
            .ok_or("a bool stands for a number")?)
    }

    fn push(&mut self, instruction: &Instruction) -> Result<()> {
        let value = match instruction {
            Instruction::Apply { function, .. } if function == "iteration" => Val::from(i32::try_from(self.iteration)?).into(),
            Instruction::Apply { function, operands } => {
                let operands: Vec<_> = operands.iter().map(|&id| self.values[id]).collect();
                apply(function, &operands).ok_or_else(|| format!("`{function}` does not take these operands"))?
            }
            Instruction::Constant { bits, dtype } => {
                dispatch!(any, *dtype, T => Val::from(from_bytes::<T>(bits).map_err(from_python)?).into()).map_err(from_python)?
            }
            Instruction::Cast { converted, dtype } => cast(self.values[*converted], *dtype).ok_or("that cast is not possible")?,
            Instruction::Source { source } => match self.elements {
                Some(elements) => Value::Number(elements[*source]),
                None => read(&self.sources[*source], self.index, None, &[])?,
            },
            Instruction::Axis { axis } => self.index[*axis].into(),
            Instruction::Read { index, of, border, fill } => {
                let index: Option<Vec<_>> = self.numbers(index)?.into_iter().map(DynVal::typed).collect();
                read(&used(self.tensors, of)?, &index.ok_or("an index is no `int32`")?, border.as_deref(), fill)?
            }
            Instruction::Setting { param } => Value::Number(param.0.val()),
            Instruction::Loop { body, trips, initial, next } => {
                let mut outcome = Ok(());
                let last = DynVal::fold(0..*trips, self.numbers(initial)?, |carried, counter| {
                    self.values.extend(carried.iter().copied().map(Value::Number).chain([counter.into()]));
                    self.run(body, next).map_err(|failure| outcome = Err(failure)).unwrap_or_default()
                });
                self.values.extend(last.into_iter().map(Value::Number));
                return outcome;
            }
        };
        self.values.push(value);
        Ok(())
    }
}

fn read(
    tensor: &DynElements<'_>,
    index: &[Val<i32>],
    border: Option<&str>,
    fill: &[u8],
) -> Result<Value> {
    fn typed<T: Element>(
        tensor: &DynElements<'_>,
        index: &[Val<i32>],
        border: Option<&str>,
        fill: &[u8],
    ) -> Result<Value> {
        let tensor = tensor.read::<T>()?;
        let border = match border {
            None => return Ok(tensor.at(index.to_vec()).into()),
            Some("clamp") => Border::Clamp,
            Some("mirror") => Border::Mirror,
            Some("wrap") => Border::Wrap,
            Some(_) => Border::Constant(from_bytes(fill).map_err(from_python)?),
        };
        Ok(tensor.border(border).at(index.to_vec()).into())
    }
    dispatch!(any, tensor.element(), T => typed::<T>(tensor, index, border, fill))
        .map_err(from_python)?
}

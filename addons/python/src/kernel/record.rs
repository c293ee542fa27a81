//! Gives a program's steps to the GPU.

use hsdk_core::dynamic::{DynElements, DynVal};
use hsdk_core::{ArgMax, ArgMin, Gpu, Max, Min, Result, Sum, Val};

use super::evaluate::Evaluation;
use super::program::{Program, Step, Tensor, Use};
use crate::elements::dispatch;
use crate::error::from_python;

pub(super) fn used<'a>(
    tensors: &[DynElements<'a>],
    Use { tensor, shape }: &Use,
) -> Result<DynElements<'a>> {
    tensors[*tensor].reshape(shape.0)
}

/// `ports` has the inputs, and then the outputs.
pub(super) fn record(
    program: &Program,
    ports: Vec<DynElements<'_>>,
    gpu: &mut Gpu<'_>,
) -> Result<()> {
    let mut tensors = ports;
    for tensor in &program.tensors {
        tensors.push(match tensor {
            Tensor::Kept(buffer) => buffer.0.elements(),
            Tensor::Scratch { shape, dtype } => gpu.dyn_scratch(*dtype, shape.0)?,
        });
    }
    program.steps.iter().try_for_each(|it| step(it, &tensors, gpu))
}

fn step(step: &Step, tensors: &[DynElements<'_>], gpu: &mut Gpu<'_>) -> Result<()> {
    let each = |uses: &[Use]| uses.iter().map(|it| used(tensors, it)).collect::<Result<Vec<_>>>();
    let recorded = match step {
        Step::Compute { code, results, sources, targets, is_indexed } => {
            let (sources, targets, iteration, mut outcome) =
                (each(sources)?, each(targets)?, gpu.iteration(), Ok(()));
            let mut evaluate = |index: &[Val<i32>], elements: Option<&[DynVal]>| {
                let mut evaluation = Evaluation {
                    tensors,
                    sources: &sources,
                    elements,
                    index,
                    iteration,
                    values: Vec::new(),
                };
                evaluation
                    .run(code, results)
                    .map_err(|failure| outcome = Err(failure))
                    .unwrap_or_default()
            };
            let recorded = if *is_indexed {
                gpu.dyn_generate(&targets, |index| evaluate(index, None))
            } else {
                gpu.dyn_map(&sources, &targets, |elements| evaluate(&[], Some(elements)))
            };
            // Where the read stands in this crate is of no use to anyone.
            let text = |failure: hsdk_core::Failure| {
                match failure.to_string().split_once("; say what lies beyond") {
                Some((fault, _)) => format!("{fault}; say what lies beyond it, as in `x.border(\"clamp\")[i]`, or `clip` the index").into(),
                None => failure,
            }
            };
            return outcome.and(recorded.map_err(text));
        }
        Step::Reduce { reduction, axes, source, target } => {
            let (from, to) = (used(tensors, source)?, used(tensors, target)?);
            match &**reduction {
                "sum" if from.element().part().is_some() => dispatch!(complex, from.element(), T => gpu.reduce(Sum, from.read::<T>()?, axes, to.write::<T>()?)),
                "sum" => dispatch!(real, from.element(), T => dispatch!(real, to.element(), U => gpu.reduce(Sum, from.read::<T>()?, axes, to.write::<U>()?))).flatten(),
                "min" => dispatch!(real, from.element(), T => gpu.reduce(Min, from.read::<T>()?, axes, to.write::<T>()?)),
                "max" => dispatch!(real, from.element(), T => gpu.reduce(Max, from.read::<T>()?, axes, to.write::<T>()?)),
                "argmin" => dispatch!(real, from.element(), T => gpu.reduce(ArgMin, from.read::<T>()?, axes, to.write::<i64>()?)),
                "argmax" => dispatch!(real, from.element(), T => gpu.reduce(ArgMax, from.read::<T>()?, axes, to.write::<i64>()?)),
                other => return Err(format!("there is no reduction `{other}`").into()),
            }
        }
        Step::Scan { summed, target } => {
            let (from, to) = (used(tensors, summed)?, used(tensors, target)?);
            dispatch!(real, from.element(), T => gpu.prefix_sum(from.read::<T>()?, to.write::<T>()?))
        }
        Step::Count { bins, target } => {
            let (from, to) = (used(tensors, bins)?, used(tensors, target)?);
            dispatch!(integer, from.element(), T => gpu.histogram(from.read::<T>()?, to.write::<u32>()?, |bin| bin))
        }
    };
    recorded.map_err(from_python)?
}

//! Makes the operators whose types follow from their edges, producers first.

use std::any::TypeId;
use std::collections::HashMap;

use super::resolve::{Part, Resolver, sides};
use super::statements::EdgeOptions;
use crate::base::{Code, Error, Failure, Result};
use crate::edge::{OutputStorage, Payload};
use crate::graph::model::PartId;
use crate::graph::node::Body;
use crate::operator::dynamic::{BoxedOperator, Carries, ValueType};
use crate::operator::settle_extents;
use crate::tensor::{TensorInfo, TensorType};

pub(super) type Make = Box<dyn FnOnce(&[Option<Carries>]) -> Result<BoxedOperator> + Send>;

/// An operator that has not been made yet.
pub(super) struct Inferred {
    pub(super) name: String,
    /// Each with whether it is optional.
    pub(super) inputs: Vec<(String, bool)>,
    pub(super) make: Make,
}

/// No part has this id until it has been made.
const UNMADE: PartId = PartId::MAX - 1;

fn operator_of(path: &str) -> &str {
    path.split_once('.').map_or(path, |it| it.0)
}

struct Inference<'a> {
    resolver: &'a mut Resolver,
    /// What each output of those that have been made carries.
    settled: HashMap<(PartId, usize), Carries>,
}

/// Adds the operators with the edges that end at them, and returns the other edges.
pub(super) fn infer(
    resolver: &mut Resolver,
    operators: Vec<Inferred>,
    edges: Vec<EdgeOptions>,
) -> Vec<EdgeOptions> {
    let mut order: Vec<_> = operators.iter().rev().map(|it| it.name.clone()).collect();
    let (mut waiting, mut others) = (HashMap::new(), Vec::new());
    for operator in operators {
        let inputs =
            operator.inputs.iter().map(|it| (it.0.clone(), Carries::values::<()>("").payload()));
        resolver.name(&operator.name, Part { id: UNMADE, sides: [Vec::new(), inputs.collect()] });
        waiting.insert(operator.name.clone(), (operator, Vec::new(), false));
    }
    for edge in edges {
        waiting.get_mut(operator_of(&edge.to)).map_or(&mut others, |it| &mut it.1).push(edge);
    }

    let mut inference = Inference { resolver, settled: HashMap::new() };
    while let Some(name) = order.pop() {
        let Some((_, edges, _)) = waiting.get(&name) else { continue };
        let unmade = edges.iter().find_map(|it| waiting.get(operator_of(&it.from)));
        let outcome = match unmade.map(|it| (it.0.name.clone(), it.2)) {
            Some((producer, false)) => {
                waiting.entry(name.clone()).and_modify(|it| it.2 = true);
                order.extend([name, producer]);
                continue;
            }
            Some((producer, true)) => {
                waiting.remove(&name);
                Err(Some(Error::new(
                    Code::Cycle,
                    format!("a cycle of edges leads to `{producer}` again"),
                )))
            }
            None => waiting
                .remove(&name)
                .map_or(Ok(()), |(operator, edges, _)| inference.add(operator, &edges)),
        };
        if let Err(error) = outcome {
            inference.resolver.unknown.insert(name);
            for (code, fault) in error.iter().flat_map(Error::diagnostics) {
                inference.resolver.builder.note(code, fault.into());
            }
        }
    }
    others
}

impl Inference<'_> {
    /// It fails with no error if the cause has been noted.
    fn add(&mut self, operator: Inferred, edges: &[EdgeOptions]) -> Result<(), Option<Error>> {
        let Inferred { name, inputs, make } = operator;
        if self.resolver.unknown.contains(&name) {
            return Err(None);
        }
        let (mut arriving, mut ends) = (vec![None; inputs.len()], Vec::new());
        for edge in edges {
            let (from, _) = self.resolver.port(&edge.from, 0).ok_or(None)?;
            let ((_, port), _) = self.resolver.port(&edge.to, 1).ok_or(None)?;
            let typed =
                || format!("`{}` feeds `{name}`, so it must be added by `infer` too", edge.from);
            let carries =
                *self.settled.get(&from).ok_or_else(|| Error::new(Code::Malformed, typed()))?;
            arriving[port].get_or_insert(carries);
            ends.push((from, port, carries));
        }
        if let Some(((port, _), _)) =
            inputs.iter().zip(&arriving).find(|(input, it)| !input.1 && it.is_none())
        {
            let fault = format!(
                "input `{name}.{port}` is not connected; give it an edge, or make it `optional`"
            );
            return Err(Some(Error::new(Code::UnconnectedInput, fault)));
        }

        let place = format!("operator `{name}`");
        let boxed = Failure::catch(|| make(&arriving))
            .map_err(|it| it.blame(Code::ShapeRefused, &place))?;
        if !boxed.declaration.inputs.iter().map(|it| it.name).eq(inputs.iter().map(|it| &it.0)) {
            return Err(Some(
                Error::new(Code::Malformed, "it has other inputs than `infer` was told")
                    .within(place),
            ));
        }
        for (edge, &(from, port, carries)) in edges.iter().zip(&ends) {
            self.narrow(edge, from, carries, boxed.declaration.inputs[port].payload)?;
        }
        let outputs = outputs(&name, &boxed, &arriving)?;
        let (sides, body) = (sides(&boxed.declaration), Body::Operator(boxed.hosted));
        let id = self.resolver.builder.add_body(
            &name,
            body,
            boxed.declaration,
            TypeId::of::<BoxedOperator>(),
        );
        self.resolver.parts.insert(name, Part { id, sides });
        self.settled.extend(outputs.into_iter().enumerate().map(|(port, it)| ((id, port), it)));
        edges.iter().try_for_each(|edge| self.resolver.connect(edge)).ok_or(None)
    }

    /// Gives the producer's output the rank and the `Fixed` extents that the consumer wants, so that it can emit no others.
    fn narrow(
        &mut self,
        edge: &EdgeOptions,
        (id, port): (PartId, usize),
        carries: Carries,
        wanted: Payload,
    ) -> Result<(), Error> {
        let (Carries::Tensors(sent), Some(wanted)) = (carries, wanted.tensor) else {
            return Ok(());
        };
        if !wanted.admits(sent.extents)
            || (sent.element, sent.memory) != (wanted.element, wanted.memory)
        {
            let fault = format!("{sent} cannot feed {wanted} in {} memory", wanted.memory);
            let fault = format!("the ends of `{} -> {}` differ: {fault}", edge.from, edge.to);
            return Err(Error::new(Code::EdgeMismatch, fault));
        }
        if let Some(own) =
            self.resolver.builder.output_type(id, port).as_mut().filter(|it| wanted.fits_in(it))
        {
            *own = TensorType { from_view: own.from_view, ..wanted };
            let producer = self.resolver.parts.get_mut(operator_of(&edge.from));
            producer.expect("it has been made").sides[0][port].1.tensor = Some(*own);
        }
        Ok(())
    }
}

fn outputs(
    name: &str,
    boxed: &BoxedOperator,
    inputs: &[Option<Carries>],
) -> Result<Vec<Carries>, Error> {
    let extents = |carries: &Option<_>| {
        if let Some(Carries::Tensors(it)) = carries { Some(it.extents) } else { None }
    };
    let inputs: Vec<_> = inputs.iter().map(extents).collect();
    let outputs = boxed.declaration.outputs.iter().enumerate().map(|(port, output)| {
        let settled = match output.payload.tensor {
            _ if output.storage == OutputStorage::PassThrough => {
                Err(Error::new(Code::Malformed, "`infer` takes no `pass_through` output"))
            }
            Some(ty @ TensorType { element, memory, .. }) => {
                settle_extents(boxed.hosted.settings(), port, &ty, &inputs)
                    .map(|extents| Carries::Tensors(TensorInfo { element, extents, memory }))
            }
            None => Ok(Carries::Values(ValueType(output.payload))),
        };
        settled.map_err(|error| error.within(format_args!("output `{name}.{}`", output.name)))
    });
    outputs.collect()
}

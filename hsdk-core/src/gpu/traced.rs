//! Checks the operands of a call with a closure, and has that traced.

use hsdk_kernel::Geometry;
use hsdk_kernel::trace::{self, Domain};
use smallvec::SmallVec;

use super::located::Located;
use super::reads::Noting;
use super::shapes;
use crate::base::{Code, Error, Failure, Result};
use crate::command::{Call, Operands};
use crate::tensor::{Lease, Operand};

/// The inputs or the outputs of a call.
pub(super) type Side<'a> = SmallVec<[Located<'a>; 12]>;

pub(super) struct Traced {
    pub(super) call: Call,
    /// They must be held until it has been enqueued.
    pub(super) leases: SmallVec<[Lease; 12]>,
}

/// One call of a `Gpu` method.
pub(super) struct Request<'a, 'b> {
    pub(super) name: &'static str,
    /// Those that are read at each point. The closure may read others by index.
    pub(super) inputs: &'b mut [Located<'a>],
    pub(super) outputs: &'b mut [Located<'a>],
}

pub(super) type Geometries<'a> = dyn Iterator<Item = Geometry> + 'a;

impl Request<'_, '_> {
    /// Traces work on the elements at one index. `body` gets the geometries of the inputs, and returns the results.
    pub(super) fn elementwise<R: trace::Results>(
        mut self,
        body: impl FnOnce(&mut Geometries<'_>) -> R,
    ) -> Result<Traced> {
        shapes::check_alike(self.name, self.inputs, self.outputs)?;
        match self.outputs.iter().chain(&*self.inputs).find(|it| !it.geometry.is_dense()).copied() {
            Some(view) => self.in_shape_of(view.geometry, body),
            None => {
                let len = self.outputs[0].geometry.len();
                self.storing(Domain::Row(len), body)
            }
        }
    }

    /// Traces work on the index of the first output.
    pub(super) fn indexed<R: trace::Results>(mut self, body: impl FnOnce() -> R) -> Result<Traced> {
        shapes::check_alike(self.name, self.inputs, self.outputs)?;
        self.in_shape_of(self.outputs[0].geometry, |_| body())
    }

    fn in_shape_of<R: trace::Results>(
        &mut self,
        model: Geometry,
        body: impl FnOnce(&mut Geometries<'_>) -> R,
    ) -> Result<Traced> {
        let extents = if model.extents().is_empty() { &[1] } else { model.extents() };
        for operand in
            self.inputs.iter_mut().chain(&mut *self.outputs).filter(|it| !it.operand.is_param())
        {
            operand.geometry = operand.geometry.reshape(extents)?;
        }
        self.storing(Domain::Box(extents), body)
    }

    fn storing<R: trace::Results>(
        &self,
        domain: Domain<'_>,
        body: impl FnOnce(&mut Geometries<'_>) -> R,
    ) -> Result<Traced> {
        self.trace(domain, body, |results| {
            results.store(&mut self.outputs.iter().map(|it| it.geometry));
        })
    }

    /// `write` gives what `body` has returned to the outputs.
    pub(super) fn trace<R>(
        &self,
        domain: Domain<'_>,
        body: impl FnOnce(&mut Geometries<'_>) -> R,
        write: impl FnOnce(R),
    ) -> Result<Traced> {
        self.check_outputs()?;
        let (noting, mut leases, mut views) = (Noting::begin(), SmallVec::new(), Ok(()));
        let mut is_disturbed = self.inputs.iter().any(|input| {
            self.disturbs(input.operand, |output| {
                output.agrees_with(&input.geometry)
                    || output.is_dense() && input.geometry.is_dense()
            })
        });
        let call = trace::stage(domain, || {
            let results = body(&mut self.inputs.iter().map(|it| it.geometry));
            let mut inputs: Operands = self.inputs.iter().map(|it| it.operand.clone()).collect();
            views = noting.take(|read| {
                is_disturbed |= self.disturbs(&read.operand, |output| {
                    !read.is_elsewhere && output.agrees_with(&read.geometry)
                });
                inputs.push(read.operand);
                leases.extend(read.lease);
            });
            for partial in self.outputs.iter().filter(|it| !it.is_whole) {
                trace::unread(partial.operand.storage.element);
                inputs.push(partial.operand.clone());
            }
            write(results);
            [inputs, self.outputs.iter().map(|it| it.operand.clone()).collect()]
        });

        views?;
        if is_disturbed {
            return Err(overwritten(self.name));
        }
        let place =
            noting.failed_read().map_or_else(String::new, |it| format!(" (the read is at {it})"));
        let call = call.map_err(|error| match format!("`{}` {error}{place}", self.name) {
            message if error.is_limit() => Error::new(Code::LimitExceeded, message).into(),
            message => Failure::msg(message),
        });
        Ok(Traced { call: call?, leases })
    }

    /// Whether one point could write what another reads of this, given which outputs are read only at the point itself.
    fn disturbs(&self, source: &Operand, is_read_in_place: impl Fn(&Geometry) -> bool) -> bool {
        let mut written = self.outputs.iter().filter(|it| it.operand.aliases(source));
        source.len() > 1 && written.any(|output| !is_read_in_place(&output.geometry))
    }

    fn check_outputs(&self) -> Result<()> {
        let name = self.name;
        for (place, output) in self.outputs.iter().enumerate() {
            if self.outputs[..place].iter().any(|earlier| earlier.operand.aliases(output.operand)) {
                return Err(Failure::msg(format_args!(
                    "`{name}` is given one output twice, so result {place} would overwrite an earlier one"
                )));
            }
            check_distinct(name, output)?;
        }
        Ok(())
    }
}

pub(super) fn check_distinct(name: &str, output: &Located<'_>) -> Result<()> {
    if output.geometry.is_dense() || output.geometry.is_distinct() {
        return Ok(());
    }
    Err(Failure::msg(format_args!(
        "`{name}` cannot write a broadcast view, or strides that overlap: its results would overwrite each other"
    )))
}

pub(super) fn overwritten(name: &str) -> Failure {
    Failure::msg(format_args!(
        "`{name}` writes a tensor that it also reads at another element; write a `scratch` tensor, and `copy` that back"
    ))
}

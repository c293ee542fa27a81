//! GPU work on elements whose type and rank are known only at run time.

use std::marker::PhantomData;

use hsdk_kernel::trace::{self, DynResults, DynVal};
use hsdk_kernel::{Element, ElementType, Geometry, Val};

use super::arguments::{Arguments, Erase, FromArguments, Signature};
use super::handle::Gpu;
use super::index::Index;
use super::located::Located;
use super::operands::{HasOperand, Readable, Writable};
use super::traced::{Request, Side};
use crate::base::{Result, opaque_debug};
use crate::command::{Argument, ArgumentList};
use crate::tensor::{
    Contiguous, Device, DynRank, DynTensor, Extents, GpuVisible, MemoryKind, Operand, ScratchHold,
    Shape,
};

/// A contiguous tensor or a buffer that the GPU can reach, of any type and rank.
///
/// [`read`](Self::read) and [`write`](Self::write) give it a type again, for the other calls of a [`Gpu`].
#[derive(Clone)]
pub struct DynElements<'a> {
    operand: Operand,
    extents: Extents,
    is_writable: bool,
    _hold: Option<ScratchHold>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> DynElements<'a> {
    /// Those of a buffer, or of anything else that work may write.
    pub fn writable(of: &'a impl Writable<Memory: GpuVisible, Layout = Contiguous>) -> Self {
        let extents =
            of.shape().copied().unwrap_or_else(|| [of.operand().len()].into_iter().collect());
        Self::new(of.operand().clone(), extents, true)
    }

    pub(crate) fn of(tensor: &'a DynTensor, is_writable: bool) -> Result<Self> {
        if tensor.info().memory == MemoryKind::Pageable {
            return Err("the GPU cannot reach a tensor in pageable memory; upload it first".into());
        }
        Ok(Self::new(tensor.0.operand.clone(), tensor.0.extents, is_writable))
    }

    fn new(operand: Operand, extents: Extents, is_writable: bool) -> Self {
        Self { operand, extents, is_writable, _hold: None, borrow: PhantomData }
    }

    /// The type of each.
    pub fn element(&self) -> ElementType {
        self.operand.storage.element
    }

    /// The length of each axis, outermost first.
    pub fn extents(&self) -> Extents {
        self.extents
    }

    /// The same elements in the same order, with these extents.
    pub fn reshape(&self, extents: Extents) -> Result<Self> {
        Geometry::dense(&self.extents).reshape(&extents)?;
        Ok(Self { extents, ..self.clone() })
    }

    /// As an input of any call. It fails unless they are `T`s.
    pub fn read<T: Element>(&self) -> Result<TypedElements<'_, T, false>> {
        self.typed()
    }

    /// As an output of any call. It fails unless they are `T`s, and may be written.
    pub fn write<T: Element>(&self) -> Result<TypedElements<'_, T, true>> {
        self.check_writable()?;
        self.typed()
    }

    fn typed<T: Element, const WRITABLE: bool>(&self) -> Result<TypedElements<'_, T, WRITABLE>> {
        if self.element() != T::TYPE {
            return Err(format!("the elements are {}s, not {}s", self.element(), T::TYPE).into());
        }
        Ok(TypedElements(self, PhantomData))
    }

    fn check_writable(&self) -> Result<()> {
        if self.is_writable { Ok(()) } else { Err("an input cannot be written".into()) }
    }

    fn located(&self) -> Located<'_> {
        let geometry = Geometry::dense(&self.extents);
        Located { operand: &self.operand, geometry, has_shape: true, is_whole: true }
    }
}

/// [`DynElements`] that are known to be `T`s. An index into them is a slice with a coordinate for each axis.
#[derive(Clone, Copy)]
pub struct TypedElements<'a, T, const WRITABLE: bool>(&'a DynElements<'a>, PhantomData<T>);

impl<T, const WRITABLE: bool> HasOperand for TypedElements<'_, T, WRITABLE> {
    fn operand(&self) -> &Operand {
        &self.0.operand
    }

    fn shape(&self) -> Option<&Extents> {
        Some(&self.0.extents)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, const WRITABLE: bool> Readable for TypedElements<'_, T, WRITABLE> {
    type Element = T;
    type Memory = Device;
    type Layout = Contiguous;
    type Extents = <DynRank as Shape>::Extents;
}

#[diagnostic::do_not_recommend]
impl<T: Element> Writable for TypedElements<'_, T, true> {}

#[diagnostic::do_not_recommend]
impl Index<Extents> for Vec<Val<i32>> {
    fn coordinates(self) -> impl AsRef<[Val<i32>]> {
        self
    }
}

impl<'a> Gpu<'a> {
    /// Like [`scratch`](Self::scratch), for any type and rank.
    pub fn dyn_scratch(
        &mut self,
        element: ElementType,
        extents: Extents,
    ) -> Result<DynElements<'a>> {
        let (operand, hold) =
            self.take_scratch(element, Geometry::dense(&[]).broadcast(&extents)?.len());
        Ok(DynElements { _hold: Some(hold), ..DynElements::new(operand, extents, true) })
    }

    /// Like [`map`](Self::map), for lists. `function` returns a value of the right type for each output.
    pub fn dyn_map(
        &mut self,
        inputs: &[DynElements<'_>],
        outputs: &[DynElements<'_>],
        function: impl FnOnce(&[DynVal]) -> Vec<DynVal>,
    ) -> Result<()> {
        let (mut targets, types) = targets(outputs)?;
        let mut sources: Side<'_> = inputs.iter().map(DynElements::located).collect();
        let request = Request { name: "map", inputs: &mut sources, outputs: &mut targets };
        self.run(request.elementwise(|geometries| {
            let values =
                inputs.iter().zip(geometries).map(|(it, at)| trace::dyn_element(it.element(), &at));
            DynResults(function(&values.collect::<Vec<_>>()), types)
        })?)
    }

    /// Like [`generate`](Self::generate), for a list. `function` returns a value of the right type for each output.
    pub fn dyn_generate(
        &mut self,
        outputs: &[DynElements<'_>],
        function: impl FnOnce(&[Val<i32>]) -> Vec<DynVal>,
    ) -> Result<()> {
        let (mut targets, types) = targets(outputs)?;
        let request = Request { name: "generate", inputs: &mut [], outputs: &mut targets };
        self.run(request.indexed(|| {
            let index: Vec<_> = (0..outputs[0].extents.len()).map(trace::axis).collect();
            DynResults(function(&index), types)
        })?)
    }
}

fn targets<'a>(outputs: &'a [DynElements<'_>]) -> Result<(Side<'a>, Vec<ElementType>)> {
    if outputs.is_empty() {
        return Err("a kernel needs an output".into());
    }
    outputs.iter().map(|it| it.check_writable().map(|()| (it.located(), it.element()))).collect()
}

/// The arguments of a `raw`, an `on_host` or a `child_graph` that takes any number of tensors.
#[derive(Clone)]
pub struct DynArguments<'a>(ArgumentList, PhantomData<&'a ()>);

impl<'a> DynArguments<'a> {
    /// It reads the first, and may write the second.
    pub fn new(reads: &'a [DynElements<'_>], writes: &'a [DynElements<'_>]) -> Result<Self> {
        writes.iter().try_for_each(DynElements::check_writable)?;
        let reads = reads.iter().map(|it| Argument::Read(it.operand.clone()));
        let writes = writes.iter().map(|it| Argument::Write(it.operand.clone()));
        Ok(Self(reads.chain(writes).collect(), PhantomData))
    }
}

/// The [`Signature`] of [`DynArguments`], with the address of each. A host twin gets the bytes that it reads, and those
/// that it writes.
#[derive(Debug)]
pub struct DynSignature(pub Vec<usize>);

impl FromArguments for DynSignature {
    const SIZES: &'static [usize] = &[];

    fn as_pointers(arguments: &[Argument]) -> Self {
        Self(arguments.iter().filter_map(|it| Some(it.operand()?.0.address())).collect())
    }
}

#[diagnostic::do_not_recommend]
impl Signature for DynSignature {
    type Host<'a> = (Vec<&'a [u8]>, Vec<&'a mut [u8]>);

    unsafe fn as_host<'a>(arguments: &[Argument]) -> Self::Host<'a> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for argument in arguments {
            match argument {
                // SAFETY: the caller's promise covers each argument.
                Argument::Read(it) => reads.push(unsafe { it.host_slice() }),
                // SAFETY: the same.
                Argument::Write(it) => writes.push(unsafe { it.host_slice_mut() }),
                Argument::Scalar(_) => {}
            }
        }
        (reads, writes)
    }
}

impl Erase<DynSignature> for DynArguments<'_> {
    fn erase(&self) -> ArgumentList {
        self.0.clone()
    }
}

#[diagnostic::do_not_recommend]
impl Arguments<DynSignature> for DynArguments<'_> {}

opaque_debug!([] DynElements<'_>, [T, const WRITABLE: bool] TypedElements<'_, T, WRITABLE>, [] DynArguments<'_>);

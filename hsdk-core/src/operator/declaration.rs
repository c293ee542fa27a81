//! What `#[operator]` says about a struct, as generated code hands it to the runtime.

use std::any::{TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use hsdk_kernel::Element;

use crate::base::{Failure, Result};
use crate::edge::{Copyable, EventSource, InputDeclaration, Notifies, OutputDeclaration, Payload};
use crate::gpu::Doorbell;
use crate::tensor::{Extents, Layout, Memory, Shape, Tensor, TensorType};

/// The static part of an operator's attributes. The types are facts that `graph!` checks.
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] `{Self}` is not an operator",
    label = "not an operator",
    note = "put `#[operator]` on the struct"
)]
pub trait Declared: Settings + Sized + 'static {
    /// A [`Sound`].
    type Verdict: Admits;
    type Ports<'io>;
    /// A struct with an `InputPort` field for each input.
    type Inputs;
    /// A struct with an `OutputPort` field for each output.
    type Outputs;
    /// The `Intake` of the only input.
    type SoleIntake;
    /// The `Supply` of the only output.
    type SoleSupply;
    /// A list with an `Open` for each required input, and `Connected` for each optional one.
    type OpenInputs;
    /// A `Conduct`.
    type Conduct;

    fn declaration() -> Declaration;
}

/// Holds the constant that checks an operator's declaration. If that does not compile, neither does
/// this type, and rustc says nothing more about whatever is [`Checked`] against it.
pub struct Sound<const CHECKS: bool>;

pub trait Admits {
    type Same<T>;
}

impl<const CHECKS: bool> Admits for Sound<CHECKS> {
    type Same<T> = T;
}

/// `T`, unless the declaration of the operator `O` is at fault.
pub type Checked<O, T> = <<O as Declared>::Verdict as Admits>::Same<T>;

/// The attributes' expressions, which may use `self`.
pub trait Settings {
    /// `None` if the output has no `shape`.
    fn declared_shape(&self, _output: usize, _inputs: InputExtents<'_>) -> Result<Option<Extents>> {
        Ok(None)
    }

    /// `None` if the output has no `strides`.
    fn declared_strides(
        &self,
        _output: usize,
        _inputs: InputExtents<'_>,
    ) -> Result<Option<Extents>> {
        Ok(None)
    }

    fn declared_trigger(&self) -> Result<Trigger>;

    fn declared_max_start_delay(&self) -> Option<Duration> {
        None
    }

    /// The argument of the input's `latest_within`.
    fn declared_max_age(&self, _input: usize) -> Option<Duration> {
        None
    }

    fn declared_complete_after(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn declared_spin_condition(&self) -> bool {
        true
    }
}

/// The extents of each input; `None` for one that is not a tensor, or is not connected.
pub type InputExtents<'a> = &'a [Option<Extents>];

pub enum Trigger {
    AnyInput,
    /// Holds the input's index.
    Each(usize),
    All,
    Aligned(Duration),
    Clock(Duration),
    Readable(OwnedFd),
    Event(Arc<dyn EventSource>),
    Spin,
}

impl Trigger {
    /// Duplicates the descriptor, so that the operator may close its own while it is polled.
    pub fn readable(fd: &impl AsFd) -> Result<Self> {
        Ok(Self::Readable(fd.as_fd().try_clone_to_owned()?))
    }

    pub fn notified<O>(operator: &O, source: &impl Notifies) -> Self {
        Self::Event(if is_field(source, operator) { source.own_source() } else { source.source() })
    }

    pub fn doorbell<O>(operator: &O, bell: &Doorbell) -> Self {
        Self::Event(bell.source(is_field(bell, operator)))
    }
}

/// Whether it lies within the operator itself, so that nobody else can reach it.
fn is_field<F, O>(field: &F, operator: &O) -> bool {
    let start = std::ptr::from_ref(operator).addr();
    (start..start + size_of::<O>()).contains(&std::ptr::from_ref(field).addr())
}

#[derive(Debug)]
pub struct Declaration {
    pub inputs: Vec<InputDeclaration>,
    pub outputs: Vec<OutputDeclaration>,
    pub on_violation: Violation,
    pub firing: Firing,
    pub has_start_delay: bool,
}

/// What kind of trigger it declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firing {
    /// The default, or `on_any_input`.
    PerSample,
    /// Holds the input's index.
    Each(usize),
    All,
    Aligned,
    /// `on_spin` without a condition.
    Spin,
    /// Any other source trigger.
    Paced,
}

impl Declaration {
    pub(crate) fn fires_per_sample(&self) -> bool {
        matches!(self.firing, Firing::PerSample | Firing::Each(_))
    }

    /// How messages and plans call an input of the operator with this name.
    pub(crate) fn input_path(&self, operator: &str, port: usize) -> String {
        format!("{operator}.{}", self.inputs[port].name)
    }

    pub(crate) fn output_path(&self, operator: &str, port: usize) -> String {
        format!("{operator}.{}", self.outputs[port].name)
    }
}

/// What an exceeded `max_start_delay` leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Report,
    Degrade,
    Fail,
}

#[diagnostic::on_unimplemented(
    message = "[HSDK0110] a port cannot carry `{Self}`",
    label = "not `Send + Sync`",
    note = "every consumer shares a sample, and may run on another thread"
)]
pub trait Shareable: 'static {}

#[diagnostic::do_not_recommend]
impl<P: Send + Sync + 'static> Shareable for P {}

/// Tells tensors from other types without specialisation: a method of `Probe<Tensor<..>>` is found
/// first, and any other `Probe` dereferences to [`CopyProbe`], and then to [`PlainProbe`].
pub struct Probe<P>(CopyProbe<P>);

pub struct CopyProbe<P>(PlainProbe<P>);

pub struct PlainProbe<P>(PhantomData<P>);

impl<P> Probe<P> {
    pub const NEW: Self = Self(CopyProbe(PlainProbe(PhantomData)));
}

impl<P> Deref for Probe<P> {
    type Target = CopyProbe<P>;

    fn deref(&self) -> &CopyProbe<P> {
        &self.0
    }
}

impl<P> Deref for CopyProbe<P> {
    type Target = PlainProbe<P>;

    fn deref(&self) -> &PlainProbe<P> {
        &self.0
    }
}

impl<P> PlainProbe<P> {
    pub fn payload(&self) -> Payload
    where
        P: Shareable,
    {
        Payload { name: type_name::<P>(), id: TypeId::of::<P>(), tensor: None, copyable: None }
    }
}

impl<P: Copy + Send + Sync + 'static> CopyProbe<P> {
    pub fn payload(&self) -> Payload {
        Payload { copyable: Some(Copyable::of::<P>()), ..self.0.payload() }
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Probe<Tensor<T, S, M, L>> {
    pub fn payload(&self) -> Payload {
        Payload { tensor: Some(TensorType::of::<T, S, M, L>()), ..self.0.payload() }
    }
}

/// Lets `complete_after` be of any integer type.
pub fn activation_count(count: impl TryInto<u64> + fmt::Display + Copy) -> Result<Option<u64>> {
    let negative = |_| Failure::msg(format_args!("`complete_after` is {count}"));
    count.try_into().map(Some).map_err(negative)
}

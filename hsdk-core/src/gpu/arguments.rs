//! Typed argument lists for kernels and `raw` closures.

use bytemuck::Pod;
use hsdk_kernel::{Element, Parameter, Scalar};
use smallvec::smallvec;

use super::operands::{Readable, Writable, for_each_tuple};
use crate::command::{Argument, ArgumentList};
use crate::tensor::{DeviceParam, GpuVisible};

/// A kernel's parameter list: a tuple of up to 24 [`Parameter`]s. Sealed.
///
/// | In CUDA C | Here | The argument | The host twin gets |
/// |---|---|---|---|
/// | `const T*` | `*const T` | a [`Readable`], or a [`DeviceParam`] | `&[T]` |
/// | `T*` | `*mut T` | a [`Writable`] | `&mut [T]` |
/// | `T` | `T`, an [`Element`] | a value | `T` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel signature",
    note = "a signature is a tuple of `*const T`, `*mut T` and `T`, for element types `T`"
)]
pub trait Signature: FromArguments + 'static {
    /// What the host twin gets: the tuple of each parameter's [`Parameter::Host`].
    type Host<'a>;

    #[doc(hidden)]
    unsafe fn as_host<'a>(arguments: &[Argument]) -> Self::Host<'a>;
}

/// A tuple of arguments that matches the signature `P`. Sealed.
#[diagnostic::on_unimplemented(message = "the arguments `{Self}` do not match the signature `{P}`")]
pub trait Arguments<P>: Erase<P> {}

/// A value that can stand for the parameter `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed as `{P}`",
    note = "`*const T` takes a tensor or buffer of `T`, `*mut T` an output or buffer, and `T` a value"
)]
pub trait PassAs<P> {
    fn erase(&self) -> Argument;
}

impl<T: Element, R: Readable<Element = T, Memory: GpuVisible>> PassAs<*const T> for R {
    fn erase(&self) -> Argument {
        Argument::Read(self.operand().clone())
    }
}
impl<T: Pod> PassAs<*const T> for &DeviceParam<T> {
    fn erase(&self) -> Argument {
        Argument::Read(self.operand.clone())
    }
}
impl<T: Element, W: Writable<Element = T, Memory: GpuVisible>> PassAs<*mut T> for W {
    fn erase(&self) -> Argument {
        Argument::Write(self.operand().clone())
    }
}
impl<T: Element> PassAs<T> for T {
    fn erase(&self) -> Argument {
        Argument::Scalar(Scalar::new(*self))
    }
}

/// Seals [`Signature`].
pub trait FromArguments {
    const SIZES: &'static [usize];

    fn as_pointers(arguments: &[Argument]) -> Self;
}

/// Seals [`Arguments`].
pub trait Erase<P> {
    fn erase(&self) -> ArgumentList;
}

macro_rules! signature_tuple {
    ($($argument:ident $parameter:ident $index:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($parameter: Parameter),*> FromArguments for ($($parameter,)*) {
            const SIZES: &'static [usize] = &[$(size_of::<$parameter>()),*];

            fn as_pointers(arguments: &[Argument]) -> Self {
                ($($parameter::from_bits(arguments[$index].bits()),)*)
            }
        }
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "for the empty tuple")]
        #[diagnostic::do_not_recommend]
        impl<$($parameter: Parameter),*> Signature for ($($parameter,)*) {
            type Host<'a> = ($($parameter::Host<'a>,)*);

            unsafe fn as_host<'a>(arguments: &[Argument]) -> Self::Host<'a> {
                // SAFETY: the caller's promise covers each argument.
                unsafe { ($($parameter::as_host(arguments[$index].bits(), arguments[$index].bytes()),)*) }
            }
        }
        impl<$($parameter, $argument: PassAs<$parameter>),*> Erase<($($parameter,)*)>
            for ($($argument,)*)
        {
            fn erase(&self) -> ArgumentList {
                smallvec![$(self.$index.erase()),*]
            }
        }
        impl<$($parameter, $argument: PassAs<$parameter>),*> Arguments<($($parameter,)*)>
            for ($($argument,)*)
        {
        }
    };
}

signature_tuple!();
for_each_tuple!(signature_tuple
    A12 P12 12  A13 P13 13  A14 P14 14  A15 P15 15  A16 P16 16  A17 P17 17
    A18 P18 18  A19 P19 19  A20 P20 20  A21 P21 21  A22 P22 22  A23 P23 23);

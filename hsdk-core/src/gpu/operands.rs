//! What GPU work can read and write.

use hsdk_kernel::{Element, Geometry, ViewError};

use crate::tensor::{Buffer, Contiguous, Device, Extents, Layout, Memory, Operand, Shape, Tensor};

/// What GPU work can read: a tensor, a sample, a loan, a view or a [`Buffer`], or a reference to
/// one. Sealed.
#[diagnostic::on_unimplemented(
    message = "GPU work cannot read `{Self}`: it is no tensor or buffer"
)]
pub trait Readable: HasOperand {
    /// The type of its elements.
    type Element: Element;
    /// Where it lives.
    type Memory: Memory;
    /// How it is laid out.
    type Layout: Layout;
    /// `[usize; RANK]`.
    type Extents: Copy + AsRef<[usize]>;
}

/// What GPU work can write: a loan, a write view or a [`Buffer`], or a reference to one. Sealed.
#[diagnostic::on_unimplemented(
    message = "GPU work cannot write `{Self}`",
    note = "inputs are read-only; write an output or a `Buffer`"
)]
pub trait Writable: Readable {}

/// Seals [`Readable`].
pub trait HasOperand {
    fn operand(&self) -> &Operand;

    /// `None` if it goes with any shape of its length.
    fn shape(&self) -> Option<&Extents> {
        None
    }

    #[inline]
    fn geometry(&self) -> Result<Geometry, ViewError> {
        Ok(match (self.shape(), &self.operand().storage.strides) {
            (None, _) => Geometry::dense(&[self.operand().len()]),
            (Some(extents), None) => Geometry::dense(extents),
            (Some(extents), Some(strides)) => Geometry::strided(extents, strides),
        })
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> HasOperand for Tensor<T, S, M, L> {
    fn operand(&self) -> &Operand {
        &self.view().operand
    }

    fn shape(&self) -> Option<&Extents> {
        Some(&self.view().extents)
    }
}
impl<T: Element, S: Shape, M: Memory, L: Layout> Readable for Tensor<T, S, M, L> {
    type Element = T;
    type Memory = M;
    type Layout = L;
    type Extents = S::Extents;
}

impl<T: Element> HasOperand for Buffer<T> {
    fn operand(&self) -> &Operand {
        &self.operand
    }
}
impl<T: Element> Readable for Buffer<T> {
    type Element = T;
    type Memory = Device;
    type Layout = Contiguous;
    type Extents = [usize; 1];
}
impl<T: Element> Writable for Buffer<T> {}

/// Makes a pointer to a readable `R` readable, and also writable where `R` is.
macro_rules! readable_through {
    ($($pointer:ty),*) => {$(
        impl<R: Readable> HasOperand for $pointer {
            fn operand(&self) -> &Operand {
                R::operand(self)
            }

            fn shape(&self) -> Option<&Extents> {
                R::shape(self)
            }

            fn geometry(&self) -> Result<Geometry, ViewError> {
                R::geometry(self)
            }
        }
        impl<R: Readable> Readable for $pointer {
            type Element = R::Element;
            type Memory = R::Memory;
            type Layout = R::Layout;
            type Extents = R::Extents;
        }
        #[diagnostic::do_not_recommend]
        impl<R: Writable> Writable for $pointer {}
    )*};
}
readable_through!(&R, &mut R);

/// A tensor taken as a row of elements, which like a [`Buffer`] goes with any shape of its length.
///
/// `gpu.copy(Flat(io.picture), io.row)` copies a picture row after row.
#[derive(Clone, Copy, Debug)]
pub struct Flat<R>(pub R);

impl<R: Readable> HasOperand for Flat<R> {
    fn operand(&self) -> &Operand {
        self.0.operand()
    }

    fn geometry(&self) -> Result<Geometry, ViewError> {
        self.0.geometry().and_then(|it| it.reshape(&[it.len()]))
    }
}

impl<R: Readable> Readable for Flat<R> {
    type Element = R::Element;
    type Memory = R::Memory;
    type Layout = R::Layout;
    type Extents = [usize; 1];
}

#[diagnostic::do_not_recommend]
impl<R: Writable> Writable for Flat<R> {}

/// Invokes a macro for each tuple length up to the list's, with two names and an index per field.
macro_rules! for_each_tuple {
    ($callback:ident, [$($done:tt)*] $first:ident $second:ident $index:tt $($rest:tt)*) => {
        $callback!($($done)* $first $second $index);
        for_each_tuple!($callback, [$($done)* $first $second $index] $($rest)*);
    };
    ($callback:ident, [$($done:tt)*]) => {};
    ($callback:ident $($more:tt)*) => {
        for_each_tuple!($callback, []
            A0 P0 0  A1 P1 1  A2 P2 2  A3 P3 3  A4 P4 4  A5 P5 5  A6 P6 6  A7 P7 7  A8 P8 8  A9 P9 9
            A10 P10 10  A11 P11 11  $($more)*);
    };
}
pub(crate) use for_each_tuple;

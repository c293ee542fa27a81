//! Where a tensor lives, and how its elements are laid out.

use std::fmt;

/// Where a tensor lives: [`Device`], [`Pinned`], [`Pageable`] or [`Managed`]. Sealed.
pub trait Memory: Located + Send + Sync + 'static {}

/// Memory that kernels can touch: all but [`Pageable`].
#[diagnostic::on_unimplemented(
    message = "the GPU cannot reach a tensor in `{Self}` memory",
    note = "`copy` it to device memory first, or declare the port as `Pinned`"
)]
pub trait GpuVisible: Memory {}

/// Memory that the CPU can touch: all but [`Device`].
#[diagnostic::on_unimplemented(
    message = "the CPU cannot reach a tensor in `{Self}` memory",
    note = "use `download` or `upload`, which copy, or put a `Download` or `Upload` on the edge"
)]
pub trait HostVisible: Memory {}

/// Seals [`Memory`].
pub trait Located {
    const KIND: MemoryKind;
}

/// A [`Memory`] as a value: `Device`, `Pinned`, `Pageable` or `Managed`.
// If rustc saw these variants, it would write the types of their names with their paths in each error message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    #[doc(hidden)]
    Device,
    #[doc(hidden)]
    Pinned,
    #[doc(hidden)]
    Pageable,
    #[doc(hidden)]
    Managed,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Pageable => "pageable",
            Self::Managed => "managed",
        })
    }
}

macro_rules! memories {
    ($($(#[$doc:meta])* $name:ident: $($reach:ident),*;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}
        impl Located for $name {
            const KIND: MemoryKind = MemoryKind::$name;
        }
        impl Memory for $name {}
        $(impl $reach for $name {})*
    )*};
}

memories! {
    /// The GPU's own memory.
    Device: GpuVisible;
    /// Page-locked host memory, which the GPU can reach and copy without the CPU's help.
    Pinned: GpuVisible, HostVisible;
    /// Ordinary host memory.
    Pageable: HostVisible;
    /// Memory that the driver moves to whichever side touches it.
    Managed: GpuVisible, HostVisible;
}

/// How a tensor's elements are laid out: [`Contiguous`] or [`Strided`]. Sealed.
pub trait Layout: Arranged + Send + Sync + 'static {}

/// Seals [`Layout`].
pub trait Arranged {
    const STRIDED: bool;
}

/// Row-major, without gaps.
#[derive(Debug)]
pub enum Contiguous {}

/// With the strides, in elements, that the output's `strides` expression gives.
#[derive(Debug)]
pub enum Strided {}

impl Arranged for Contiguous {
    const STRIDED: bool = false;
}
impl Arranged for Strided {
    const STRIDED: bool = true;
}
impl Layout for Contiguous {}
impl Layout for Strided {}

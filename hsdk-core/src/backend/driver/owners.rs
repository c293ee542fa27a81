//! The owner types that `hsdk-cuda` and `hsdk-hip` both have, under the same names. Those crates document each method.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use crate::base::{Address, Error, Wait};
use crate::command::{LaunchConfig, RawStream};
use crate::tensor::MemoryKind;

pub(crate) type Owner = Arc<dyn Any + Send + Sync>;

pub(crate) trait Context: Clone + Send + Sync + 'static {
    type Current;
    type Stream: Stream<Self>;
    type Event: Event<Self>;
    type Function: Clone;
    type Capture: Capture<Self>;
    type Graph;
    type Executable;

    fn hold_off_captures() -> Box<dyn Any>;
    fn enter(&self) -> Result<Self::Current, Error>;
    fn free_memory(&self) -> Result<usize, Error>;
    /// It is not pageable, and not initialised.
    fn allocate(&self, memory: MemoryKind, bytes: usize) -> Result<(Address, Owner), Error>;
    unsafe fn lock_pages(&self, address: Address, bytes: usize) -> Result<Option<Owner>, Error>;
    fn new_stream(&self) -> Result<Self::Stream, Error>;
    /// Without a way of waiting it is timed.
    fn new_event(&self, wait: Option<Wait>) -> Result<Self::Event, Error>;
    fn begin_capture(&self) -> Result<Self::Capture, Error>;
}

pub(crate) trait Stream<C: Context>: Send + Sync {
    fn context(&self) -> &C;
    fn as_raw(&self) -> RawStream;
    fn synchronize(&self) -> Result<(), Error>;
    fn is_idle(&self) -> Result<bool, Error>;
    unsafe fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error>;
    unsafe fn copy_rows(
        &self,
        ends: [(Address, usize); 2],
        bytes: usize,
        rows: usize,
    ) -> Result<(), Error>;
    /// Repeats a value of at most 32 bits over the bytes.
    unsafe fn fill(
        &self,
        to: Address,
        value: hsdk_kernel::Scalar,
        bytes: usize,
    ) -> Result<(), Error>;
    unsafe fn launch(
        &self,
        function: &C::Function,
        config: LaunchConfig,
        arguments: &[*const c_void],
    ) -> Result<(), Error>;
    /// Instantiates a graph, and uploads it.
    fn instantiate(&self, graph: C::Graph) -> Result<C::Executable, Error>;
    unsafe fn launch_graph(&self, executable: &C::Executable) -> Result<(), Error>;
}

pub(crate) trait Event<C: Context>: Send + Sync {
    fn record(&self, stream: &C::Stream) -> Result<(), Error>;
    fn order_before(&self, stream: &C::Stream) -> Result<(), Error>;
    fn synchronize(&self) -> Result<(), Error>;
    fn since(&self, earlier: &Self) -> Result<Duration, Error>;
}

pub(crate) trait Capture<C: Context> {
    type Position<'a>
    where
        Self: 'a;

    unsafe fn stream(&self) -> &C::Stream;
    fn is_intact(&self) -> Result<bool, Error>;
    fn position(&self) -> Result<Self::Position<'_>, Error>;
    fn continue_behind<'a>(&'a self, positions: Vec<&Self::Position<'a>>) -> Result<(), Error>;
    /// Gives the driver's words if it was invalidated.
    fn finish(self) -> Result<C::Graph, String>;
}

/// Implements those for a crate's types. `$coded` turns its errors into ours.
macro_rules! forward_to {
    ($driver:ident, $coded:ident) => {
        const _: () = {
            use std::ffi::c_void;
            use std::sync::Arc;

            use $crate::backend::driver::owners::{self, Owner};
            use $crate::base::{Address, Error, Wait};
            use $crate::command::{LaunchConfig, RawStream};
            use $crate::tensor::MemoryKind;
            use $driver::{Capture, Context, Event, Executable, Function, Graph, HostWait, Stream};

            impl owners::Context for Context {
                type Current = $driver::CurrentContext;
                type Stream = Stream;
                type Event = Event;
                type Function = Function;
                type Capture = Capture;
                type Graph = Graph;
                type Executable = Executable;

                fn hold_off_captures() -> Box<dyn std::any::Any> {
                    Box::new($driver::NoCapture::hold())
                }

                fn enter(&self) -> Result<Self::Current, Error> {
                    self.enter().map_err($coded)
                }

                fn free_memory(&self) -> Result<usize, Error> {
                    self.free_memory().map_err($coded)
                }

                fn allocate(
                    &self,
                    memory: MemoryKind,
                    bytes: usize,
                ) -> Result<(Address, Owner), Error> {
                    let kind = match memory {
                        MemoryKind::Device => $driver::MemoryKind::Device,
                        MemoryKind::Managed => $driver::MemoryKind::Managed,
                        MemoryKind::Pinned | MemoryKind::Pageable => $driver::MemoryKind::Pinned,
                    };
                    let memory = $driver::Memory::new(self, kind, bytes).map_err($coded)?;
                    Ok((memory.address(), Arc::new(memory)))
                }

                unsafe fn lock_pages(
                    &self,
                    address: Address,
                    bytes: usize,
                ) -> Result<Option<Owner>, Error> {
                    // SAFETY: the conditions are the same.
                    let lock = unsafe { $driver::PageLock::new(self, address, bytes) };
                    Ok(lock.map_err($coded)?.map(|it| Arc::new(it) as Owner))
                }

                fn new_stream(&self) -> Result<Stream, Error> {
                    Stream::new(self).map_err($coded)
                }

                fn new_event(&self, wait: Option<Wait>) -> Result<Event, Error> {
                    let event = match wait {
                        None => Event::timed(self),
                        Some(Wait::Sleep) => Event::new(self, HostWait::Sleep),
                        Some(Wait::Spin) => Event::new(self, HostWait::Default),
                    };
                    event.map_err($coded)
                }

                fn begin_capture(&self) -> Result<Capture, Error> {
                    Capture::begin(self).map_err($coded)
                }
            }

            impl owners::Stream<Context> for Stream {
                fn context(&self) -> &Context {
                    self.context()
                }

                fn as_raw(&self) -> RawStream {
                    RawStream(self.as_raw())
                }

                fn synchronize(&self) -> Result<(), Error> {
                    self.synchronize().map_err($coded)
                }

                fn is_idle(&self) -> Result<bool, Error> {
                    self.is_idle().map_err($coded)
                }

                unsafe fn copy(
                    &self,
                    from: Address,
                    to: Address,
                    bytes: usize,
                ) -> Result<(), Error> {
                    // SAFETY: the conditions are the same.
                    unsafe { self.copy(from, to, bytes) }.map_err($coded)
                }

                unsafe fn copy_rows(
                    &self,
                    ends: [(Address, usize); 2],
                    bytes: usize,
                    rows: usize,
                ) -> Result<(), Error> {
                    // SAFETY: the conditions are the same.
                    unsafe { self.copy_rows(ends[0], ends[1], bytes, rows) }.map_err($coded)
                }

                unsafe fn fill(
                    &self,
                    to: Address,
                    value: hsdk_kernel::Scalar,
                    bytes: usize,
                ) -> Result<(), Error> {
                    // SAFETY: the conditions are the same.
                    let enqueued = unsafe {
                        match value.ty().size() {
                            1 => self.fill_u8(to, value.get(), bytes),
                            2 => self.fill_u16(to, value.get(), bytes / 2),
                            _ => self.fill_u32(to, value.get(), bytes / 4),
                        }
                    };
                    enqueued.map_err($coded)
                }

                unsafe fn launch(
                    &self,
                    function: &Function,
                    config: LaunchConfig,
                    arguments: &[*const c_void],
                ) -> Result<(), Error> {
                    let LaunchConfig { grid, block, shared_bytes } = config;
                    let geometry = $driver::Geometry { grid, block, shared_bytes };
                    // SAFETY: the conditions are the same.
                    unsafe { self.launch(function, geometry, arguments) }.map_err($coded)
                }

                fn instantiate(&self, graph: Graph) -> Result<Executable, Error> {
                    let executable = graph.instantiate().map_err($coded)?;
                    executable.upload(self).map(|()| executable).map_err($coded)
                }

                unsafe fn launch_graph(&self, executable: &Executable) -> Result<(), Error> {
                    // SAFETY: the conditions are the same.
                    unsafe { executable.launch(self) }.map_err($coded)
                }
            }

            impl owners::Event<Context> for Event {
                fn record(&self, stream: &Stream) -> Result<(), Error> {
                    self.record(stream).map_err($coded)
                }

                fn order_before(&self, stream: &Stream) -> Result<(), Error> {
                    self.order_before(stream).map_err($coded)
                }

                fn synchronize(&self) -> Result<(), Error> {
                    self.synchronize().map_err($coded)
                }

                fn since(&self, earlier: &Self) -> Result<std::time::Duration, Error> {
                    self.since(earlier).map_err($coded)
                }
            }

            impl owners::Capture<Context> for Capture {
                type Position<'a> = $driver::Position<'a>;

                unsafe fn stream(&self) -> &Stream {
                    // SAFETY: the conditions are the same.
                    unsafe { self.stream() }
                }

                fn is_intact(&self) -> Result<bool, Error> {
                    self.is_intact().map_err($coded)
                }

                fn position(&self) -> Result<Self::Position<'_>, Error> {
                    self.position().map_err($coded)
                }

                fn continue_behind<'a>(
                    &'a self,
                    positions: Vec<&Self::Position<'a>>,
                ) -> Result<(), Error> {
                    self.continue_behind(positions).map_err($coded)
                }

                fn finish(self) -> Result<Graph, String> {
                    self.finish().map_err(|it| it.to_string())
                }
            }
        };
    };
}
pub(crate) use forward_to;

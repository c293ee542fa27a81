//! Streams, and the work that can be put on one.

use std::ffi::c_void;
use std::ptr;

use crate::library::call;
use crate::memory::pointer;
use crate::sys::{self, Handle};
use crate::{Address, Context, Function, Result};

/// A non-blocking stream: it never waits for the null stream.
///
/// The methods that enqueue do not switch devices. Call them while the stream's is [current](Context::enter).
#[derive(Debug)]
pub struct Stream {
    pub(crate) context: Context,
    pub(crate) handle: Handle,
}

// SAFETY: the runtime lets any thread use a stream, also at the same time as others.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

/// How many threads a launch has, and how they are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads per block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory per block.
    pub shared_bytes: u32,
}

impl Stream {
    /// Creates a stream on the device.
    pub fn new(context: &Context) -> Result<Self> {
        let (_current, mut handle) = (context.enter()?, ptr::null_mut());
        // SAFETY: `handle` is writable.
        unsafe { call!(hipStreamCreateWithFlags(&raw mut handle, sys::hipStreamNonBlocking))? };
        Ok(Self { context: context.clone(), handle })
    }

    /// The device that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The `hipStream_t`, for other libraries. It stays owned by `self`.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle
    }

    /// Waits for everything enqueued so far, and reports a fault in any of it.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(hipStreamSynchronize(self.handle)) }
    }

    /// Whether everything enqueued so far is done. Reports a fault in any of it.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        match unsafe { call!(hipStreamQuery(self.handle)) } {
            Err(error) if error.has_code(sys::hipErrorNotReady) => Ok(false),
            asked => asked.map(|()| true),
        }
    }

    /// Enqueues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges must stay valid until the copy is done, and must not overlap. Until then the
    /// host must neither write `from` nor touch `to`.
    pub unsafe fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            call!(hipMemcpyAsync(
                pointer(to),
                pointer(from),
                bytes,
                sys::hipMemcpyDefault,
                self.handle
            ))
        }
    }

    /// Enqueues a copy of `rows` rows of `bytes` each. Each end is its first row, and the bytes from one row to the next.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), with the rows for the ranges.
    pub unsafe fn copy_rows(
        &self,
        from: (Address, usize),
        to: (Address, usize),
        bytes: usize,
        rows: usize,
    ) -> Result<()> {
        let (source, target, kind) = (pointer(from.0), pointer(to.0), sys::hipMemcpyDefault);
        // SAFETY: the caller vouches for the rows, and the runtime checks the pitches.
        unsafe {
            call!(hipMemcpy2DAsync(target, to.1, source, from.1, bytes, rows, kind, self.handle))
        }
    }

    /// Enqueues a fill of `count` bytes.
    ///
    /// # Safety
    /// The range must lie in a [`Memory`](crate::Memory) that outlives the fill, and the host must
    /// not touch it until the fill is done.
    pub unsafe fn fill_u8(&self, to: Address, value: u8, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { call!(hipMemsetD8Async(pointer(to), value, count, self.handle)) }
    }

    /// Enqueues a fill of `count` aligned 16-bit words.
    ///
    /// # Safety
    /// As for [`fill_u8`](Self::fill_u8).
    pub unsafe fn fill_u16(&self, to: Address, value: u16, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { call!(hipMemsetD16Async(pointer(to), value, count, self.handle)) }
    }

    /// Enqueues a fill of `count` aligned 32-bit words.
    ///
    /// # Safety
    /// As for [`fill_u8`](Self::fill_u8).
    pub unsafe fn fill_u32(&self, to: Address, value: u32, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { call!(hipMemsetD32Async(pointer(to), value.cast_signed(), count, self.handle)) }
    }

    /// Enqueues a kernel. The arguments are copied before this returns.
    ///
    /// # Safety
    /// `arguments` must hold one pointer per parameter, each to a value of that parameter's size.
    /// The kernel must be sound for them, and it and all memory that it touches must outlive it.
    pub unsafe fn launch(
        &self,
        function: &Function,
        geometry: Geometry,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let Geometry { grid: [x, y, z], block: [width, height, depth], shared_bytes } = geometry;
        let (kernel, arguments, none) =
            (function.handle(), arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
        // SAFETY: the caller vouches for the kernel and its arguments, which the runtime only reads.
        unsafe {
            call!(hipModuleLaunchKernel(
                kernel,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                self.handle,
                arguments,
                none
            ))
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The runtime lets pending work finish.
        self.context.release(|| unsafe { call!(hipStreamDestroy(self.handle)) });
    }
}

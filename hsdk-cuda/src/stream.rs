//! Streams, and the work that can be put on one.

use std::ffi::c_void;
use std::ptr;

use crate::driver::{call, check, driver_version, status};
use crate::sys::{self, CUstream};
use crate::{Address, Context, Error, Function, Result};

/// A non-blocking stream: it never waits for the legacy default stream.
///
/// To stay cheap, the methods that enqueue do not switch contexts. Call them while the stream's
/// context is [current](Context::enter).
#[derive(Debug)]
pub struct Stream {
    pub(crate) context: Context,
    pub(crate) handle: CUstream,
}

// SAFETY: the driver lets any thread use a stream, also at the same time as others.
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
    /// Creates a stream in `context`.
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_priority(context, 0)
    }

    /// Creates one whose pending work the device starts before that of ordinary streams.
    pub fn urgent(context: &Context) -> Result<Self> {
        // Lower is more urgent, and the driver clamps it to what the device has.
        Self::with_priority(context, -100)
    }

    fn with_priority(context: &Context, priority: i32) -> Result<Self> {
        let _current = context.enter()?;
        let mut handle = ptr::null_mut();
        let flags = sys::CU_STREAM_NON_BLOCKING;
        let Some(green) = &context.green else {
            // SAFETY: `handle` is writable.
            unsafe { call!(cuStreamCreateWithPriority(&raw mut handle, flags, priority))? };
            return Ok(Self { context: context.clone(), handle });
        };
        let (handles, mut owner) = (green.lock(), ptr::null_mut());
        // SAFETY: the Green Context is alive and locked, and the out pointers are writable.
        let is_inside = unsafe {
            call!(cuGreenCtxStreamCreate(&raw mut handle, handles.green, flags, priority))?;
            call!(cuStreamGetGreenCtx(handle, &raw mut owner)).map(|()| owner == handles.green)
        };
        // Dropping the stream takes the lock again.
        drop(handles);
        let stream = Self { context: context.clone(), handle };
        if is_inside? { Ok(stream) } else { Err(Error::StrayStream) }
    }

    /// The context that the stream belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The `CUstream`, for other libraries. It stays owned by `self`.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.cast()
    }

    /// Waits for everything enqueued so far, and reports a fault in any of it.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the stream is alive.
        Ok(unsafe { call!(cuStreamSynchronize(self.handle)) }?)
    }

    /// Waits for the current context's legacy default stream, on which other libraries may leave work.
    pub fn synchronize_default() -> Result<()> {
        driver_version()?;
        // SAFETY: null names that stream, and the driver checks that there is a context.
        Ok(unsafe { call!(cuStreamSynchronize(ptr::null_mut())) }?)
    }

    /// Whether everything enqueued so far is done. Reports a fault in any of it.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        let result = unsafe { status!(cuStreamQuery(self.handle)) };
        if result == sys::CUDA_ERROR_NOT_READY {
            return Ok(false);
        }
        Ok(check("cuStreamQuery", result).map(|()| true)?)
    }

    /// Enqueues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges must stay valid until the copy is done, and must not overlap. Until then the
    /// host must neither write `from` nor touch `to`.
    pub unsafe fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        Ok(unsafe { call!(cuMemcpyAsync(to as u64, from as u64, bytes, self.handle)) }?)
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
        let [src, dst] = [from, to].map(|(first, pitch)| sys::Memcpy2DEnd {
            MemoryType: sys::CU_MEMORYTYPE_UNIFIED,
            Device: first as u64,
            Pitch: pitch,
            ..Default::default()
        });
        let copy = sys::CUDA_MEMCPY2D { src, dst, WidthInBytes: bytes, Height: rows };
        // SAFETY: the caller vouches for the rows, and the driver checks the pitches.
        Ok(unsafe { call!(cuMemcpy2DAsync_v2(&raw const copy, self.handle)) }?)
    }

    /// Enqueues a fill of `count` bytes.
    ///
    /// # Safety
    /// The range must lie in a [`Memory`](crate::Memory) that outlives the fill, and the host must
    /// not touch it until the fill is done.
    pub unsafe fn fill_u8(&self, to: Address, value: u8, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        Ok(unsafe { call!(cuMemsetD8Async(to as u64, value, count, self.handle)) }?)
    }

    /// Enqueues a fill of `count` aligned 16-bit words.
    ///
    /// # Safety
    /// As for [`fill_u8`](Self::fill_u8).
    pub unsafe fn fill_u16(&self, to: Address, value: u16, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        Ok(unsafe { call!(cuMemsetD16Async(to as u64, value, count, self.handle)) }?)
    }

    /// Enqueues a fill of `count` aligned 32-bit words.
    ///
    /// # Safety
    /// As for [`fill_u8`](Self::fill_u8).
    pub unsafe fn fill_u32(&self, to: Address, value: u32, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        Ok(unsafe { call!(cuMemsetD32Async(to as u64, value, count, self.handle)) }?)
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
        let Geometry { grid, block, shared_bytes } = geometry;
        // SAFETY: the caller vouches for the kernel and its arguments, which the driver only reads.
        unsafe {
            call!(cuLaunchKernel(
                function.handle,
                grid[0],
                grid[1],
                grid[2],
                block[0],
                block[1],
                block[2],
                shared_bytes,
                self.handle,
                arguments.as_ptr().cast_mut().cast(),
                ptr::null_mut(),
            ))?;
        }
        Ok(())
    }

    /// Enqueues a kernel that may start while the kernel before it still runs, by programmatic
    /// dependent launch. This needs compute capability 9.0.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch). Each thread must also execute `griddepcontrol.wait` before it
    /// touches memory that earlier work uses.
    pub unsafe fn launch_early(
        &self,
        function: &Function,
        Geometry { grid, block, shared_bytes }: Geometry,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let mut attribute = sys::CUlaunchAttribute {
            id: sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: 0,
            value: [0; 16],
        };
        attribute.value[0] = 1;
        let config = sys::CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            hStream: self.handle,
            attrs: &raw mut attribute,
            numAttrs: 1,
        };
        let arguments = arguments.as_ptr().cast_mut().cast();
        // SAFETY: the caller vouches for the kernel and its arguments, which the driver only reads.
        Ok(unsafe {
            call!(cuLaunchKernelEx(&raw const config, function.handle, arguments, ptr::null_mut()))
        }?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver lets pending work finish.
        let destroy = |_| unsafe { call!(cuStreamDestroy_v2(self.handle)) };
        self.context.release(|| self.context.with_handle(destroy));
    }
}

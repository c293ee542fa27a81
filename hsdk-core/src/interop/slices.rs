//! Our tensors and buffers, as cudarc takes them.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg, SyncOnDrop,
};
use hsdk_kernel::Parameter;

use crate::command::Argument;
use crate::gpu::{Signature, for_each_tuple};

/// What a [`Gpu::cudarc`](crate::Gpu::cudarc) closure gets for a `*const T`. It is a cudarc `DevicePtr`,
/// and a reference to it is an argument for the launch builder.
#[derive(Debug)]
pub struct GpuSlice<'a, T>(Span<'a>, PhantomData<&'a [T]>);

/// What a [`Gpu::cudarc`](crate::Gpu::cudarc) closure gets for a `*mut T`. It is also a `DevicePtrMut`.
#[derive(Debug)]
pub struct GpuSliceMut<'a, T>(Span<'a>, PhantomData<&'a mut [T]>);

#[derive(Debug)]
struct Span<'a> {
    address: CUdeviceptr,
    bytes: usize,
    stream: &'a Arc<CudaStream>,
}

impl Span<'_> {
    /// The submitter has ordered the work already, so cudarc has nothing to record.
    fn pointer(&self) -> (CUdeviceptr, SyncOnDrop<'static>) {
        (self.address, SyncOnDrop::Record(None))
    }
}

/// Lets cudarc see slices of `$ours` as slices of `$theirs`, which has the same layout.
macro_rules! device_slices {
    ([$($generics:tt)*] $ours:ty => $theirs:ty) => {
        device_slices!(@read GpuSlice [$($generics)*] $ours => $theirs);
        device_slices!(@read GpuSliceMut [$($generics)*] $ours => $theirs);

        impl<$($generics)*> DevicePtrMut<$theirs> for GpuSliceMut<'_, $ours> {
            fn device_ptr_mut<'a>(&'a mut self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.0.pointer()
            }
        }
    };
    (@read $slice:ident [$($generics:tt)*] $ours:ty => $theirs:ty) => {
        impl<$($generics)*> DeviceSlice<$theirs> for $slice<'_, $ours> {
            fn len(&self) -> usize {
                self.0.bytes / size_of::<$theirs>().max(1)
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.0.stream
            }
        }

        impl<$($generics)*> DevicePtr<$theirs> for $slice<'_, $ours> {
            fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.0.pointer()
            }
        }
    };
}
device_slices!([T] T => T);
#[cfg(feature = "cufft")]
device_slices!([] crate::Complex<f32> => cudarc::cufft::sys::float2);
#[cfg(feature = "cufft")]
device_slices!([] crate::Complex<f64> => cudarc::cufft::sys::double2);

macro_rules! kernel_arguments {
    ($($reference:ty),*) => {$(
        // SAFETY: what is pushed is a device pointer, which is borrowed until the launch.
        unsafe impl<'launch, 'a: 'launch, T> PushKernelArg<$reference> for LaunchArgs<'launch> {
            fn arg(&mut self, slice: $reference) -> &mut Self {
                self.arg(&slice.0.address)
            }
        }
    )*};
}
kernel_arguments!(&'a GpuSlice<'_, T>, &'a GpuSliceMut<'_, T>, &'a mut GpuSliceMut<'_, T>);

/// A [`Signature`] of up to twelve parameters, as a [`Gpu::cudarc`](crate::Gpu::cudarc) closure gets it. Sealed.
pub trait SliceSignature: Signature {
    /// A tuple with a [`GpuSlice`] for each `*const T`, a [`GpuSliceMut`] for each `*mut T`, and each
    /// value as it is.
    type Slices<'a>;

    #[doc(hidden)]
    fn as_slices<'a>(arguments: &[Argument], stream: &'a Arc<CudaStream>) -> Self::Slices<'a>;
}

/// One parameter of a [`SliceSignature`].
pub trait SliceParameter: Parameter {
    type Slice<'a>;

    fn as_slice<'a>(argument: &Argument, stream: &'a Arc<CudaStream>) -> Self::Slice<'a>;
}

impl<P: Parameter> SliceParameter for P {
    type Slice<'a> = P::Select<GpuSlice<'a, P::Item>, GpuSliceMut<'a, P::Item>, P>;

    fn as_slice<'a>(argument: &Argument, stream: &'a Arc<CudaStream>) -> Self::Slice<'a> {
        let span = || Span { address: argument.bits().get(), bytes: argument.bytes(), stream };
        P::select(
            || GpuSlice::<P::Item>(span(), PhantomData),
            || GpuSliceMut::<P::Item>(span(), PhantomData),
            || P::from_bits(argument.bits()),
        )
    }
}

macro_rules! slice_tuple {
    ($($_argument:ident $parameter:ident $index:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "for the empty tuple")]
        impl<$($parameter: SliceParameter),*> SliceSignature for ($($parameter,)*) {
            type Slices<'a> = ($($parameter::Slice<'a>,)*);

            fn as_slices<'a>(arguments: &[Argument], stream: &'a Arc<CudaStream>) -> Self::Slices<'a> {
                ($($parameter::as_slice(&arguments[$index], stream),)*)
            }
        }
    };
}
slice_tuple!();
for_each_tuple!(slice_tuple);

//! A convolution on the GPU: one call of cuDNN, and one kernel.

use std::ptr;

use hsdk_core::Result;
use hsdk_core::interop::CudnnCall;
use hsdk_core::interop::cudarc::cudnn::sys::cudnnActivationMode_t::{
    CUDNN_ACTIVATION_IDENTITY, CUDNN_ACTIVATION_RELU,
};
use hsdk_core::interop::cudarc::cudnn::sys::cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
use hsdk_core::interop::cudarc::cudnn::sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
use hsdk_core::interop::cudarc::cudnn::sys::cudnnDataType_t::{CUDNN_DATA_FLOAT, CUDNN_DATA_HALF};
use hsdk_core::interop::cudarc::cudnn::sys::cudnnMathType_t::CUDNN_TENSOR_OP_MATH;
use hsdk_core::interop::cudarc::cudnn::sys::cudnnNanPropagation_t::CUDNN_NOT_PROPAGATE_NAN;
use hsdk_core::interop::cudarc::cudnn::sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC;
use hsdk_core::interop::cudarc::cudnn::{CudnnError, result, sys};

use super::convolution::{Layout, Operands};

/// More than any of the network's convolutions asks for. cuDNN refuses a call that would need more.
pub(super) const WORKSPACE_BYTES: usize = 32 << 20;

/// cuDNN's description of something. It lives on the host, and is needed only while a call is made.
struct Descriptor<T>(*mut T, unsafe fn(*mut T) -> Result<(), CudnnError>);

impl<T> Drop for Descriptor<T> {
    fn drop(&mut self) {
        // SAFETY: it is ours, and has been paired with the function that destroys its kind.
        _ = unsafe { (self.1)(self.0) };
    }
}

/// # Safety
/// The operands must have the lengths of the layout, and the output must overlap none of the others.
pub(super) unsafe fn convolve(
    call: CudnnCall,
    layout: Layout,
    (input, filters, biases, shortcut, output): Operands,
) -> Result<()> {
    let number = |it: usize| i32::try_from(it).expect("the network is small");
    let tensor = |[rows, columns, channels]: [usize; 3]| -> Result<_> {
        let tensor =
            Descriptor(result::create_tensor_descriptor()?, result::destroy_tensor_descriptor);
        let extents = [1, channels, rows, columns].map(number);
        // SAFETY: the descriptor is alive.
        unsafe {
            result::set_tensor4d_descriptor(tensor.0, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, extents)?;
        }
        Ok(tensor)
    };
    let (from, to, bias) = (
        tensor(layout.input())?,
        tensor(layout.output())?,
        tensor([1, 1, layout.output_channels])?,
    );
    let filter = Descriptor(result::create_filter_descriptor()?, result::destroy_filter_descriptor);
    let steps = Descriptor(
        result::create_convolution_descriptor()?,
        result::destroy_convolution_descriptor,
    );
    let activation =
        Descriptor(result::create_activation_descriptor()?, destroy_activation_descriptor);

    let [side, stride] = [layout.filter_side, layout.stride].map(number);
    let extents = [number(layout.output_channels), number(layout.input_channels), side, side];
    let mode = if layout.rectifies { CUDNN_ACTIVATION_RELU } else { CUDNN_ACTIVATION_IDENTITY };
    let (one, shortcut_weight) = (1.0_f32, f32::from(layout.adds));
    // SAFETY: the descriptors are alive, and describe operands for which the caller vouches. The factors of halves are
    // `f32`s.
    unsafe {
        result::set_filter4d_descriptor(filter.0, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, extents)?;
        result::set_convolution2d_descriptor(
            steps.0,
            side / 2,
            side / 2,
            stride,
            stride,
            1,
            1,
            CUDNN_CROSS_CORRELATION,
            CUDNN_DATA_FLOAT,
        )?;
        result::set_convolution_math_type(steps.0, CUDNN_TENSOR_OP_MATH)?;
        result::set_activation_descriptor(activation.0, mode, CUDNN_NOT_PROPAGATE_NAN, 0.0)?;
        result::convolution_bias_activation_forward(
            call.handle,
            ptr::from_ref(&one).cast(),
            from.0,
            input.cast(),
            filter.0,
            filters.cast(),
            steps.0,
            // The only one that goes with the identity.
            CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
            call.workspace,
            call.workspace_bytes,
            ptr::from_ref(&shortcut_weight).cast(),
            to.0,
            shortcut.cast(),
            bias.0,
            biases.cast(),
            activation.0,
            to.0,
            output.cast(),
        )?;
    }
    Ok(())
}

/// cudarc has no wrapper of this.
///
/// # Safety
/// The descriptor must be alive, and must not be used again.
unsafe fn destroy_activation_descriptor(
    descriptor: sys::cudnnActivationDescriptor_t,
) -> Result<(), CudnnError> {
    // SAFETY: the conditions are the same.
    unsafe { sys::cudnnDestroyActivationDescriptor(descriptor) }.result()
}

//! cudarc's launch builder, cuBLAS, cuDNN and cuFFT, in a region.

use hsdk_core::interop::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use hsdk_core::interop::cudarc::cublas::{Gemm, GemmConfig};
use hsdk_core::interop::cudarc::cudnn::{result as cudnn, sys};
use hsdk_core::interop::cudarc::cufft::CudaFft;
use hsdk_core::interop::cudarc::cufft::sys::cufftType::CUFFT_R2C;
use hsdk_core::interop::cudarc::driver::{self, CudaFunction, DeviceSlice, PushKernelArg};
use hsdk_core::interop::cudarc::nvrtc::Ptx;
use hsdk_core::interop::{Cublas, Cudnn, Cufft};
use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};

use crate::kit::*;

/// `out[thread] = in[thread] + addend`
const ADD: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry add(.param .u64 input, .param .u64 output, .param .f32 addend) {
    .reg .u64 %from, %to, %offset;
    .reg .u32 %thread;
    .reg .f32 %x, %y;
    ld.param.u64 %from, [input];
    ld.param.u64 %to, [output];
    ld.param.f32 %y, [addend];
    mov.u32 %thread, %tid.x;
    mul.wide.u32 %offset, %thread, 4;
    add.u64 %from, %from, %offset;
    add.u64 %to, %to, %offset;
    ld.f32 %x, [%from];
    add.f32 %x, %x, %y;
    st.f32 [%to], %x;
    ret;
}";

type Four = Tensor<f32, Shape1<4>>;

/// Adds one.
#[operator(capture_eligible)]
#[input(input: Four)]
#[output(output: Four)]
struct Launched(Option<CudaFunction>);

impl Capture for Launched {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let context = cx.cudarc_context()?;
        let function = context.load_module(Ptx::from_src(ADD))?.load_function("add")?;
        self.0 = Some(function);
        Ok(())
    }

    fn record(&self, io: LaunchedPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let function = self.0.clone().ok_or("not set up")?;
        // SAFETY: the kernel has these parameters, and a thread for each element.
        unsafe {
            gpu.cudarc::<(*const f32, *mut f32, f32)>(
                (io.input, io.output, 1.0),
                move |stream, (input, mut output, addend)| {
                    let block_dim = (u32::try_from(input.len())?, 1, 1);
                    let config = driver::LaunchConfig {
                        grid_dim: (1, 1, 1),
                        block_dim,
                        shared_mem_bytes: 0,
                    };
                    let mut builder = stream.launch_builder(&function);
                    builder.arg(&input).arg(&mut output).arg(&addend).launch(config)?;
                    Ok(())
                },
            )
        }
    }
}

/// Squares a 2 × 2 matrix.
#[operator(capture_eligible)]
#[input(input: Four)]
#[output(output: Four)]
struct Squared(Option<Cublas>);

impl Capture for Squared {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.0 = Some(Cublas::new(cx)?);
        Ok(())
    }

    fn record(&self, io: SquaredPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let cublas = self.0.as_ref().ok_or("not set up")?;
        #[rustfmt::skip]
        let config = GemmConfig {
            transa: CUBLAS_OP_N, transb: CUBLAS_OP_N, m: 2, n: 2, k: 2, lda: 2, ldb: 2, ldc: 2,
            alpha: 1.0_f32, beta: 0.0,
        };
        // SAFETY: both have four elements.
        unsafe {
            gpu.cublas::<(*const f32, *mut f32)>(
                cublas,
                (io.input, io.output),
                move |blas, (a, mut c)| Ok(blas.gemm(config, &a, &a, &mut c)?),
            )
        }
    }
}

#[operator(capture_eligible)]
#[input(input: Four)]
#[output(output: Tensor<Complex<f32>, Shape1<3>>)]
struct Spectrum(Option<Cufft>);

impl Capture for Spectrum {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.0 = Some(Cufft::new(cx, |stream| CudaFft::plan_1d(4, CUFFT_R2C, 1, stream))?);
        Ok(())
    }

    fn record(&self, io: SpectrumPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let cufft = self.0.as_ref().ok_or("not set up")?;
        // SAFETY: the plan takes four numbers, and gives three.
        unsafe {
            gpu.cufft::<(*const f32, *mut Complex<f32>)>(
                cufft,
                (io.input, io.output),
                |plan, (x, mut y)| Ok(plan.exec_r2c(&x, &mut y)?),
            )
        }
    }
}

fn all_three() -> Graph {
    graph! {
        let source = Feed::new([[0.0, 1.0, 2.0, 3.0], [0.0, -1.0, -1.0, 0.0]]);
        let launched = Launched(None);
        let squared = Squared(None);
        let spectrum = Spectrum(None);
        source -> launched -> squared -> spectrum;
        region work: cuda_graph { launched, squared, spectrum }
        partition all { source, launched, squared, spectrum }
    }
}

#[test]
fn the_host_refuses_cudarc() {
    let result = testing::run(all_three(), Options::new().backend(Backend::Host));
    assert_fails(result, 308, &["`launched`", "need a GPU"]);
}

#[test]
#[ignore = "needs a GPU"]
fn they_replay_in_one_region_also_in_a_green_context() {
    // The squares are [7, 10, 15, 22] and [1, 0, 0, 1].
    let expected =
        [[(54.0, 0.0), (-8.0, 12.0), (-10.0, 0.0)], [(2.0, 0.0), (1.0, 1.0), (0.0, 0.0)]];
    let expected = expected.map(|bins| bins.map(|(re, im)| Complex::<f32>::new(re, im)));

    let (_turn, capability) = crate::green_contexts::the_device();
    let green = Options::new().green_context("all", 0, capability.quantum());
    for options in [Options::new().profile(Profile::RealTime), green] {
        let results = testing::assert_same_captured_and_ordinary(all_three, options);
        assert_eq!(results.tensors::<Complex<f32>>("spectrum"), expected);
    }
}

/// With cuDNN if it is to `use_cudnn`, and otherwise with a function of the host.
#[operator(capture_eligible)]
#[input(input: Four)]
#[output(output: Four)]
struct Doubled {
    use_cudnn: bool,
    cudnn: Option<Cudnn>,
}

impl Capture for Doubled {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.cudnn = self.use_cudnn.then(|| Cudnn::new(cx, 256)).transpose()?;
        Ok(())
    }

    fn record(&self, io: DoubledPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Some(handle) = &self.cudnn else {
            return gpu.on_host::<(*const f32, *mut f32)>((io.input, io.output), |(x, y)| {
                y.iter_mut().zip(x).for_each(|(y, x)| *y = 2.0 * x);
                Ok(())
            });
        };
        let (layout, float) =
            (sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW, sys::cudnnDataType_t::CUDNN_DATA_FLOAT);
        // SAFETY: both tensors have the four floats that are described.
        unsafe {
            gpu.cudnn::<(*const f32, *mut f32)>(
                handle,
                (io.input, io.output),
                move |call, (x, y)| {
                    assert!(!call.workspace.is_null() && call.workspace_bytes == 256);
                    let four = cudnn::create_tensor_descriptor()?;
                    cudnn::set_tensor4d_descriptor(four, layout, float, [1, 4, 1, 1])?;
                    let [two, zero] = [&2.0_f32, &0.0].map(|it| std::ptr::from_ref(it).cast());
                    sys::cudnnAddTensor(call.handle, two, four, x.cast(), zero, four, y.cast())
                        .result()?;
                    Ok(cudnn::destroy_tensor_descriptor(four)?)
                },
            )
        }
    }
}

fn assert_doubles_only_with(use_cudnn: bool, backend: Backend, refusal: &str) {
    let doubled = |use_cudnn| {
        graph! {
            let source = Feed::new([[0.0, 1.0, 2.0, 3.0], [4.0, -1.0, -1.0, 0.0]]);
            let doubled = Doubled { use_cudnn, cudnn: None };
            source -> doubled;
            region work: cuda_graph { doubled }
        }
    };
    let options = Options::new().backend(backend).profile(Profile::RealTime);
    let results =
        testing::assert_same_captured_and_ordinary(|| doubled(use_cudnn), options.clone());
    assert_eq!(results.tensors::<f32>("doubled"), [[0.0, 2.0, 4.0, 6.0], [8.0, -2.0, -2.0, 0.0]]);
    assert_fails(testing::run(doubled(!use_cudnn), options), 308, &["`doubled`", refusal]);
}

#[test]
fn the_host_runs_a_host_function_and_refuses_cudnn() {
    assert_doubles_only_with(false, Backend::Host, "need a GPU");
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_runs_cudnn_and_refuses_a_host_function() {
    assert_doubles_only_with(true, Backend::Cuda, "`on_host` needs the host back end");
}

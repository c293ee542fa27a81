//! Users' own kernels: CUDA C, PTX and cubins, and their host twins.

use hsdk_core::prelude::*;

use crate::kit::*;

type Reverse = Kernel<(*const u32, *mut u32, u32)>;

const SOURCE: &str = r#"
extern "C" __global__ void reverse(const unsigned* in, unsigned* out, unsigned len) {
    extern __shared__ unsigned staged[];
    staged[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = staged[len - 1 - threadIdx.x];
}"#;

const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry reverse(.param .u64 input, .param .u64 output, .param .u32 len) {
    .reg .u32 %index, %mirror, %value;
    .reg .u64 %from, %to;
    ld.param.u64 %from, [input];
    ld.param.u64 %to, [output];
    ld.param.u32 %mirror, [len];
    mov.u32 %index, %tid.x;
    sub.u32 %mirror, %mirror, 1;
    sub.u32 %mirror, %mirror, %index;
    mad.wide.u32 %from, %mirror, 4, %from;
    mad.wide.u32 %to, %index, 4, %to;
    ld.u32 %value, [%from];
    st.u32 [%to], %value;
    ret;
}";

fn with_twin(kernel: Reverse) -> Reverse {
    kernel.host_twin(|config, (input, output, len)| {
        assert_eq!(config.block, [len, 1, 1]);
        output.copy_from_slice(input);
        output.reverse();
    })
}

/// Asks for more shared memory than a kernel has by default.
const CONFIG: LaunchConfig = LaunchConfig::new([1; 3], [3, 1, 1]).with_shared_bytes(60 << 10);

fn reversing(kernel: Reverse) -> Step<u32> {
    // SAFETY: each kernel here touches the first three elements, and the frames have three.
    step(move |gpu, input, output| unsafe { gpu.launch(&kernel, CONFIG, (input, output, 3)) })
}

#[track_caller]
fn assert_reverses(kernel: &Reverse, options: &Options) {
    let mut expected = frames(20);
    expected.iter_mut().for_each(|frame| frame.reverse());
    for dispatch in DISPATCHES {
        let options = options.clone().dispatch(dispatch);
        let (results, _) = through_region(frames(20), reversing(kernel.clone()), options).unwrap();
        assert_eq!(results, expected);
    }
}

fn on_gpu(kernel: Reverse) -> Result<Vec<Vec<u32>>, Error> {
    through_region(frames(1), reversing(kernel), Options::new()).map(|(results, _)| results)
}

#[test]
fn cuda_c_runs_however_its_file_was_saved() {
    assert_reverses(&with_twin(Kernel::cuda_c("reverse", SOURCE)), &options());
    let from_windows = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
    assert_reverses(&with_twin(Kernel::cuda_c("reverse", from_windows)), &options());
}

#[test]
fn ptx_runs_however_its_file_was_saved() {
    assert_reverses(&with_twin(Kernel::ptx("reverse", PTX)), &options());
    let from_windows = format!("\u{feff}{}", PTX.replace('\n', "\r\n"));
    assert_reverses(&with_twin(Kernel::ptx("reverse", from_windows)), &options());
}

#[test]
#[ignore = "needs a GPU"]
fn a_cubin_runs_unless_it_is_cut_short() {
    let architecture = hsdk_cuda::Device::new(0).unwrap().architecture().unwrap();
    let nvrtc = hsdk_cuda::Nvrtc::find().unwrap();
    let cubin = nvrtc.compile("reverse.cu", SOURCE, architecture, &[]).unwrap();
    // SAFETY: this is NVRTC's output, and a truncated one is refused.
    let load = |bytes: &[u8]| unsafe { Kernel::cubin("reverse", bytes.to_vec()) };

    assert_reverses(&load(&cubin), &Options::new());
    assert_fails(on_gpu(load(&cubin[..cubin.len() / 2])), 311, &["kernel `reverse`", "truncated"]);
}

#[test]
fn a_kernel_launches_outside_a_region() {
    let result = once(|cx| {
        let (input, output) = (Buffer::from_slice(&[1, 2, 3]), Buffer::zeros(3));
        let kernel = with_twin(Kernel::cuda_c("reverse", SOURCE));
        // SAFETY: the kernel touches three elements of each.
        unsafe { cx.gpu().launch(&kernel, CONFIG, (&input, &output, 3))? };
        cx.download(output)
    });
    assert_eq!(result.unwrap(), [3, 2, 1]);
}

#[test]
fn an_impossible_configuration_is_refused_on_either_back_end() {
    let launch = |config| {
        once(move |cx| {
            let kernel = Kernel::<()>::cuda_c("idle", r#"extern "C" __global__ void idle() {}"#);
            // SAFETY: the kernel does nothing.
            unsafe { cx.gpu().launch(&kernel.host_twin(|_, ()| {}), config, ()) }
        })
    };
    launch(LaunchConfig::covering_2d(100, 100)).unwrap();
    launch(LaunchConfig::covering(0)).unwrap();
    assert_fails(launch(LaunchConfig::new([1; 3], [64, 32, 1])), 310, &["1,024 threads"]);
    assert_fails(launch(LaunchConfig::covering_2d(1, 1 << 20)), 310, &["65,535"]);
}

#[test]
fn setup_can_prepare_a_kernel() {
    #[operator(trigger = on_spin)]
    struct Eager;

    impl Compute for Eager {
        fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
            // The host finds no twin, HIP takes no PTX, and CUDA finds no kernel of this name.
            cx.prepare(&Reverse::ptx("absent", PTX))
        }

        fn compute(&mut self, _: EagerPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("`setup` should have failed".into())
        }
    }

    let started = graph! { let eager = Eager; }.compile(options()).unwrap().start();
    let code = if backend() == Backend::Cuda { 311 } else { 308 };
    assert_fails(started, code, &["`eager` failed in `setup`", "kernel `absent`"]);
}

#[test]
fn the_host_refuses_what_a_twin_cannot_do() {
    let on_host = |member| through_region(frames(1), member, Options::new().backend(Backend::Host));

    let no_twin = on_host(reversing(Kernel::cuda_c("reverse", SOURCE)));
    assert_fails(no_twin, 308, &["member `member`", "kernel `reverse` has no twin"]);

    let kernel = with_twin(Kernel::cuda_c("reverse", SOURCE));
    // SAFETY: the kernel reads all three elements before it writes any.
    let in_place = step(move |gpu, input, output| unsafe {
        gpu.copy(input, output)?;
        gpu.launch(&kernel, CONFIG, (output, output, 3))
    });
    assert_fails(on_host(in_place), 308, &["member `member`", "pass it once"]);

    let broken = Reverse::cuda_c("reverse", SOURCE).host_twin(|_, _| panic!("out of tune"));
    assert_fails(on_host(reversing(broken)), 305, &["member `member`", "panicked: out of tune"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_bad_kernel_is_explained() {
    let misspelt = Kernel::cuda_c("reverse", SOURCE.replace("= in[", "= inn["));
    let log = ["member `member`", "reverse.cu(4)", "identifier \"inn\" is undefined"];
    assert_fails(on_gpu(misspelt), 311, &log);

    let mangled = Kernel::cuda_c("reverse", SOURCE.replace("extern \"C\"", ""));
    assert_fails(on_gpu(mangled), 311, &["no kernel named `reverse`", "extern \"C\""]);

    let wider = Kernel::cuda_c("reverse", SOURCE.replace("unsigned len", "size_t len"));
    assert_fails(on_gpu(wider), 311, &["[8, 8, 8]", "[8, 8, 4]"]);

    let longer =
        Kernel::cuda_c("reverse", SOURCE.replace("unsigned len", "unsigned len, char more"));
    assert_fails(on_gpu(longer), 311, &["[8, 8, 4, 1]", "[8, 8, 4]"]);

    let bad_ptx = Kernel::ptx("reverse", PTX.replace("ret;", "retire;"));
    assert_fails(on_gpu(bad_ptx), 311, &["kernel `reverse`", "retire"]);
}

/// The kernel ends only once the sink has been handed its result, or else gives up and writes 0.
#[test]
#[ignore = "needs a GPU"]
fn the_egress_is_published_without_waiting_for_the_gpu() {
    use std::sync::atomic::{AtomicU32, Ordering};

    use hsdk_cuda::{Context, Memory, MemoryKind};

    let context = Context::primary(hsdk_cuda::Device::new(0).unwrap()).unwrap();
    let memory = Memory::new(&context, MemoryKind::Pinned, 4).unwrap();
    let address = memory.address();
    // SAFETY: `memory` is aligned host memory, and outlives the run.
    let flag = unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(address)) };
    flag.store(0, Ordering::SeqCst);

    let kernel = Kernel::<(u64, *mut u32)>::cuda_c(
        "await_flag",
        r#"extern "C" __global__ void await_flag(volatile unsigned* flag, unsigned* out) {
            for (long long begin = clock64(); !*flag && clock64() - begin < 20000000000;) {}
            *out = *flag;
        }"#,
    );
    let results = Log::new();
    let log = results.clone();
    let graph = graph! {
        let source = feed([vec![0]]);
        // SAFETY: one thread reads the flag, and writes one element.
        let member = step(move |gpu, _, output| unsafe {
            gpu.launch(&kernel, LaunchConfig::new([1; 3], [1; 3]), (address as u64, output))
        });
        let sink = sink::<Row>(move |sample, _| {
            flag.store(1, Ordering::SeqCst);
            log.push(sample.to_vec()?);
            Ok(())
        });
        source -> member -> sink;
        region work: cuda_graph { member }
    };
    try_run(graph, Options::new()).unwrap();
    assert_eq!(results.take(), [[1]]);
}

#[test]
#[ignore = "needs NVRTC and HSDK_CHECK_KERNELS"]
fn kernel_check_finds_a_compile_error_without_a_gpu() {
    let misspelt = with_twin(Kernel::cuda_c("reverse", SOURCE.replace("= in[", "= inn[")));
    let options = Options::new().backend(Backend::Host);
    let result = through_region(frames(1), reversing(misspelt), options);
    assert_fails(result, 311, &["member `member`", "identifier \"inn\" is undefined"]);

    let mangled = with_twin(Kernel::cuda_c("reverse", SOURCE.replace("extern \"C\"", "")));
    let result =
        through_region(frames(1), reversing(mangled), Options::new().backend(Backend::Host));
    assert_fails(result, 311, &["no kernel named `reverse`"]);
}

#[test]
#[ignore = "needs NVRTC and HSDK_CHECK_KERNELS"]
fn kernel_check_compares_parameter_lists() {
    let source = SOURCE.replace("unsigned len", "size_t len");
    for wide in [
        Kernel::cuda_c("reverse", source),
        Kernel::ptx("reverse", PTX.replace(".u32 len", ".u64 len")),
    ] {
        let result = through_region(
            frames(1),
            reversing(with_twin(wide)),
            Options::new().backend(Backend::Host),
        );
        assert_fails(result, 311, &["kernel `reverse`", "[8, 8, 8] bytes", "[8, 8, 4]"]);
    }
}

#[test]
fn cuda_c_has_halves_and_integers_of_fixed_width() {
    const MIX: &str = r#"
    extern "C" __global__ void mix(const uint8_t* in, __half* out, half gain, std::int64_t offset) {
        __half value = __float2half(in[threadIdx.x] + offset) * gain;
        value += -gain / __half(3);
        out[threadIdx.x] = value > gain ? 2.0f * value : __half2float(__hadd(value, gain));
    }"#;
    fn mix(byte: u8, gain: f16) -> f16 {
        let value = f16::from_f32(f32::from(byte) - 4.0) * gain + -gain / f16::from_f32(3.0);
        if value > gain { value + value } else { value + gain }
    }
    for includes in ["", "#include <cstdint>\n#include <stdint.h>\n#include <cuda_fp16.h>"] {
        let kernel =
            Kernel::<(*const u8, *mut f16, f16, i64)>::cuda_c("mix", format!("{includes}{MIX}"));
        let kernel = kernel.host_twin(|_, (input, output, gain, _)| {
            output.iter_mut().zip(input).for_each(|(out, &byte)| *out = mix(byte, gain));
        });
        let (bytes, gain) = ([0, 7, 255], f16::from_f32(0.3));
        let mixed = computed(3, move |gpu, output| {
            // SAFETY: each of the three threads takes one element.
            unsafe {
                gpu.launch(
                    &kernel,
                    LaunchConfig::new([1; 3], [3, 1, 1]),
                    (&Buffer::from_slice(&bytes), output, gain, -4),
                )
            }
        });
        assert_eq!(mixed.unwrap(), bytes.map(|byte| mix(byte, gain)));
    }
}

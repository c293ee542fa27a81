//! What the HIP back end lacks, and what can be tried of it without an AMD GPU. The rest of the suite runs on it with
//! `HSDK_TEST_BACKEND=hip`.

use hsdk_core::prelude::*;

use crate::kit::*;

fn on_hip() -> Options {
    Options::new().backend(Backend::Hip)
}

macro_rules! doubling {
    ($($options:tt)*) => {
        graph! {
            let source = feed_in::<Pinned, _>([vec![1_u32]]);
            let upload = Upload::new();
            let member = step(|gpu, input, output| gpu.map(input, output, |x| x * 2));
            let download = Download::new();
            let sink = collect(&Log::new());
            source -> upload -> member -> download -> sink;
            region work: cuda_graph($($options)*) { upload, member, download }
        }
    };
}

#[test]
fn compile_refuses_by_name_what_hip_lacks() {
    assert_fails(
        doubling!(resident).compile(on_hip()),
        308,
        &["`work`", "the HIP back end has no `resident` regions"],
    );
    let apart = graph! {
        let source = feed([vec![1_u32]]);
        let sink = collect(&Log::new());
        source -> sink;
        partition main { source, sink }
    };
    let split = on_hip().green_context("main", 0, 8);
    assert_fails(apart.compile(split), 308, &["`main`", "the HIP back end has no Green Contexts"]);
    let features = Backend::Hip.features();
    assert!(!(features.resident_regions || features.green_contexts || features.conditional_nodes));
}

#[test]
fn the_plan_says_that_the_host_decides() {
    let flag = DeviceFlag::new();
    for (options, is_on_host) in [(on_hip(), true), (Options::new(), false)] {
        for (graph, decides) in [
            (doubling!(until = flag, limit = 3), true),
            (doubling!(only_if = flag), true),
            (doubling!(slots = 1), false),
        ] {
            let plan = graph.compile(options.clone()).unwrap();
            let json: serde_json::Value = serde_json::from_str(&plan.to_json()).unwrap();
            assert_eq!(json["regions"][0]["cuda_graph"]["decided_on_host"], is_on_host && decides);
            assert_eq!(plan.to_string().contains("decided on the host"), is_on_host && decides);
        }
    }
}

#[test]
#[ignore = "needs ROCm's libraries, and no AMD GPU"]
fn with_rocm_and_no_device_it_cannot_start() {
    let parts = ["the HIP back end cannot start", "there is no HIP device 0: the runtime sees 0"];
    assert_fails(try_run(doubling!(slots = 1), on_hip()), 308, &parts);
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn with_rocm_kernels_are_saved_for_each_target_that_it_knows() {
    let folder = tempfile::tempdir().unwrap();
    let saving =
        |targets| Options::new().backend(Backend::Host).save_kernels(folder.path(), targets);
    try_run(doubling!(slots = 1), saving(["gfx90a", "gfx1100"])).unwrap();
    for target in ["gfx90a", "gfx1100"] {
        // The region's one kernel, and those for doorbells and parameters.
        assert_eq!(folder.path().join(target).read_dir().unwrap().count(), 2);
    }
    let unknown = try_run(doubling!(slots = 1), saving(["gfx90a", "gfx9999"]));
    assert_fails(unknown, 308, &["does not know the target `gfx9999`", "gfx942"]);
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn with_rocm_a_kernel_in_cuda_c_is_checked() {
    const SOURCE: &str = r#"#include <cstdint>
        extern "C" __global__ void turn(const uint32_t* in, uint32_t* out, uint32_t len) {
            const uint32_t own = in[threadIdx.x % len], next = __shfl_down_sync(~0u, own, 1) + __shfl_xor_sync(~0u, own, 1, 16);
            __syncwarp();
            if (__any_sync(~0u, own) && __all_sync(~0u, next) && threadIdx.x < len) out[threadIdx.x] = __shfl_up_sync(~0u, next, warpSize / 2);
        }"#;
    let folder = tempfile::tempdir().unwrap();
    let check = |source: String| {
        let kernel = Kernel::<(*const u32, *mut u32, u32)>::cuda_c("turn", source)
            .host_twin(|_, (from, to, _)| to.copy_from_slice(from));
        // SAFETY: only the twin runs.
        let member = step(move |gpu, input, output| unsafe {
            gpu.launch(&kernel, LaunchConfig::covering(3), (input, output, 3))
        });
        let options = Options::new()
            .backend(Backend::Host)
            .save_kernels(folder.path(), ["gfx942", "gfx1100"]);
        through_region(frames(1), member, options)
    };
    check(SOURCE.into()).unwrap();
    assert_fails(
        check(SOURCE.replace("uint32_t len", "size_t len")),
        311,
        &["kernel `turn`", "[8, 8, 8] bytes", "[8, 8, 4]"],
    );
    assert_fails(check(SOURCE.replace("= in[", "= inn[")), 311, &["turn.hip:3:", "'inn'"]);
    assert_fails(check(SOURCE.replace("extern \"C\"", "")), 311, &["no kernel named `turn`"]);
}

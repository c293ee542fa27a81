//! Kernels that are built ahead of time.

use std::fs;
use std::path::Path;

use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};

use crate::kit::*;

const REVERSE: &str = r#"extern "C" __global__ void reverse(const unsigned* in, unsigned* out) {
    out[threadIdx.x] = in[blockDim.x - 1 - threadIdx.x];
}"#;

/// Meets a fused `map`, a kernel of its own, a parameter, a loop and pinned boundaries.
fn run_with(options: Options) -> Result<Vec<Vec<u32>>, Error> {
    let kernel = Kernel::<(*const u32, *mut u32)>::cuda_c("reverse", REVERSE);
    let kernel = kernel.host_twin(|_, (input, output)| {
        output.copy_from_slice(input);
        output.reverse();
    });
    let (factor, never) = (DeviceParam::new(2), DeviceFlag::new());
    let graph = graph! {
        let source = Feed::<u32, Dyn1, Pinned>::new([[1, 2, 3]]);
        let upload = Upload::new();
        // SAFETY: both tensors have an element for each thread.
        let reverse = step(move |gpu, input, output| unsafe {
            gpu.launch(&kernel, LaunchConfig::new([1; 3], [3, 1, 1]), (input, output))
        });
        let scale = step(move |gpu, input, output| gpu.map((input, &factor), output, |(x, by)| x * by));
        let shift = affine(1, 1);
        let download = Download::<_, _, Pinned>::new();
        source -> upload -> reverse -> scale -> shift -> download;
        region looped: cuda_graph(until = never, limit = 2) { upload, reverse }
        region fused: cuda_graph { scale, shift, download }
    };
    testing::run(graph, options).map(|results| results.tensors("download"))
}

fn save(folder: &Path, architectures: &[&str]) -> Result<Vec<Vec<u32>>, Error> {
    run_with(
        Options::new().backend(Backend::Host).save_kernels(folder, architectures.iter().copied()),
    )
}

#[test]
fn an_architecture_must_be_named() {
    let folder = tempfile::tempdir().unwrap();
    assert_fails(save(folder.path(), &["sm_90", "hopper"]), 308, &["`save_kernels`", "`hopper`"]);
    assert_fails(save(folder.path(), &[]), 308, &["`save_kernels`", "none"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn kernel_check_saves_each_kernel_for_each_architecture() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(save(folder.path(), &["sm_80", "sm_90"]).unwrap(), [[7, 5, 3]]);
    for architecture in ["sm_80", "sm_90"] {
        let files = fs::read_dir(folder.path().join(architecture)).unwrap();
        let files = Vec::from_iter(files.map(|file| fs::read(file.unwrap().path()).unwrap()));
        let count = |symbol: &[u8]| {
            files.iter().filter(|file| file.windows(symbol.len()).any(|it| it == symbol)).count()
        };
        assert_eq!([count(b".text.reverse"), count(b".text.hsdk_decide")], [1, 1]);
        // The fused one and the loop's two, each in three forms.
        assert!(count(b".text.hsdk_generated") >= 9, "{}", count(b".text.hsdk_generated"));
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let parts = ["cannot write", file.path().to_str().unwrap()];
    assert_fails(save(file.path(), &["sm_90"]), 311, &parts);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_runs_on_what_the_host_has_saved_and_on_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let load = || run_with(Options::new().load_kernels(folder.path()));
    assert_fails(load(), 311, &["does not have it for sm_"]);

    let architecture = hsdk_cuda::Device::new(0).unwrap().architecture().unwrap().to_string();
    save(folder.path(), &[&architecture]).unwrap();
    assert_eq!(load().unwrap(), [[7, 5, 3]]);
}

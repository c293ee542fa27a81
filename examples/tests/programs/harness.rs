//! Where the programs are, and how the tests start `edges`.

use std::path::PathBuf;
use std::process::Command;

pub(crate) use crate::process::*;

pub(crate) fn edges_path() -> PathBuf {
    locate("edges", env!("CARGO_BIN_EXE_edges"))
}

pub(crate) fn region_path() -> PathBuf {
    locate("cuda_graph_region", env!("CARGO_BIN_EXE_cuda_graph_region"))
}

pub(crate) fn fusion_path() -> PathBuf {
    locate("sensor_fusion", env!("CARGO_BIN_EXE_sensor_fusion"))
}

pub(crate) fn bench_path() -> PathBuf {
    locate("bench", env!("CARGO_BIN_EXE_bench"))
}

pub(crate) fn green_context_path() -> PathBuf {
    locate("green_context", env!("CARGO_BIN_EXE_green_context"))
}

pub(crate) fn jacobi_path() -> PathBuf {
    locate("jacobi", env!("CARGO_BIN_EXE_jacobi"))
}

pub(crate) fn lp_path() -> PathBuf {
    locate("lp", env!("CARGO_BIN_EXE_lp"))
}

pub(crate) fn mlp_path() -> PathBuf {
    locate("mlp", env!("CARGO_BIN_EXE_mlp"))
}

impl Folder {
    /// `edges` on the back end under test.
    pub(crate) fn edges(&self, input: &str, output: &str) -> Command {
        let mut command = self.command(edges_path());
        command.args(["--backend", backend(), input, output]);
        command
    }
}

/// What `edges` makes of a file.
#[track_caller]
pub(crate) fn edges_of(input: &[u8]) -> Vec<u8> {
    let folder = Folder::with_input(input);
    assert!(folder.edges("in", "out").succeeds().stdout.is_empty());
    assert_eq!(folder.names(), ["in", "out"]);
    folder.read("out")
}

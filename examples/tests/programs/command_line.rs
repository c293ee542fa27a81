//! `cuda_graph_region`, and the flags and start-up failures that both programs share.

use std::fs::File;
use std::process::Command;

use crate::fixtures::{Video, small_png};
use crate::harness::{Folder, Run, backend, edges_path, ran_on, region_path, text};

#[test]
fn cuda_graph_region_prints_its_results_in_each_mode() {
    for (flag, mode) in
        [(None, "CUDA_GRAPH"), (Some("--cuda-graph"), "CUDA_GRAPH"), (Some("--normal"), "NORMAL")]
    {
        let output =
            Command::new(region_path()).args(["--backend", backend()]).args(flag).succeeds();
        let printed = text(&output.stdout);
        let device = printed.split(['(', ')']).nth(1).expect("a device's name");
        let expected = format!(
            "result 1: 5\nresult 2: 7\nresult 3: 9\nresult 4: 11\n\
             ran {} ({device})\ncuda_graph_region {mode} PASS\n",
            ran_on()
        );
        assert_eq!(printed, expected);
        assert_eq!(text(&output.stderr), "");
    }
}

#[test]
fn cuda_graph_region_reports_a_failed_write() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    Command::new(region_path()).args(["--backend", backend()]).stdout(full).fails("No space left");
}

/// Each program with what it needs to run in a folder that has the file `in`.
fn both_programs(folder: &Folder) -> [Command; 2] {
    let mut edges = folder.command(edges_path());
    edges.args(["in", "out"]);
    [edges, folder.command(region_path())]
}

#[test]
fn help_lists_the_flags() {
    for mut program in both_programs(&Folder::new()) {
        let help = text(&program.arg("--help").succeeds().stdout);
        for word in ["--cuda-graph", "--normal", "--backend", "auto", "cuda", "host"] {
            assert!(help.contains(word), "`{word}` is not in: {help}");
        }
    }
}

#[test]
fn wrong_flags_are_usage_errors() {
    for flags in [["--cuda-graph", "--normal"], ["--backend", "metal"]] {
        for mut program in both_programs(&Folder::new()) {
            let output = program.args(flags).output().unwrap();
            assert_eq!(output.status.code(), Some(2));
            assert!(text(&output.stderr).contains(flags[1]));
        }
    }
}

#[test]
fn hip_without_rocm_fails_clearly() {
    let folder = Folder::with_input(&small_png().0);
    for mut program in both_programs(&folder) {
        program
            .args(["--backend", "hip"])
            .env("ROCM_PATH", "absent")
            .fails("HIP could not be loaded");
    }
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn with_rocm_each_architecture_of_a_list_is_checked() {
    let folder = Folder::with_input(&small_png().0);
    for mut program in both_programs(&folder) {
        program.args(["--backend", "host"]).env("HSDK_CHECK_KERNELS", "gfx942,gfx9999");
        program.fails("does not know the target `gfx9999`");
    }
}

#[test]
fn cuda_without_a_device_fails_clearly() {
    let folder = Folder::with_input(&small_png().0);
    for mut program in both_programs(&folder) {
        // Which of the two is missing depends on the machine.
        program.args(["--backend", "cuda"]).env("CUDA_VISIBLE_DEVICES", "-1");
        let output = program.fails("no CUDA d");
        let message = text(&output.stderr);
        assert!(message.contains("no CUDA driver") || message.contains("no CUDA device"));
        assert_eq!(text(&output.stdout), "");
    }
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn auto_without_a_device_says_that_it_used_the_host() {
    let folder = Folder::with_input(&small_png().0);
    for mut program in both_programs(&folder) {
        let output = program.env("CUDA_VISIBLE_DEVICES", "-1").succeeds();
        let printed = text(&[output.stdout, output.stderr].concat());
        assert!(printed.contains("on the host back end (CPU)"), "{printed}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn auto_picks_the_gpu_and_gives_the_bytes_of_the_host() {
    for input in [small_png().0, Video::small().file] {
        let folder = Folder::with_input(&input);
        let auto = folder.command(edges_path()).args(["in", "-"]).succeeds();
        assert!(text(&auto.stderr).contains("on the CUDA back end"), "{}", text(&auto.stderr));
        let host = folder.command(edges_path()).args(["--backend", "host", "in", "-"]).succeeds();
        assert!(auto.stdout == host.stdout);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_without_nvrtc_fails_clearly() {
    let (folder, cache) = (Folder::with_input(&small_png().0), Folder::new());
    for mut program in both_programs(&folder) {
        program.args(["--backend", "cuda"]);
        program.env("HSDK_NVRTC", folder.path("missing.so")).env("HSDK_CACHE_DIR", cache.path(""));
        assert_eq!(text(&program.fails("NVRTC").stdout), "");
    }
    assert_eq!(folder.names(), ["in"]);
}

//! `mlp` agrees with the CPU, and fuses its activations.

use hsdk_core::Capability;

use crate::harness::{Folder, Run, backend, mlp_path, ran_on, text};

fn passes(arguments: &[&str]) -> String {
    let folder = Folder::new();
    let output = text(
        &folder.command(mlp_path()).args(["--batches", "3"]).args(arguments).succeeds().stdout,
    );
    assert!(output.contains("3 batches differ") && output.ends_with("mlp PASS\n"), "{output}");
    output
}

#[test]
fn it_passes_in_both_modes() {
    let captured = passes(&["--backend", backend()]);
    assert!(captured.contains(ran_on()), "{captured}");
    // The host's stand-in for cuBLAS is fused too.
    let between = if backend() == "cuda" { "," } else { " + product2 +" };
    assert!(captured.contains(&format!("bias1 + silu1{between} bias2 + silu2")), "{captured}");
    assert!(!passes(&["--backend", backend(), "--normal"]).contains("bias1 + silu1"));
}

#[test]
fn the_host_has_no_green_context() {
    Folder::new().command(mlp_path()).args(["--backend", "host", "--sms", "8"]).fails("no SMs");
}

#[test]
#[ignore = "needs a GPU"]
fn it_passes_in_a_green_context() {
    passes(&["--backend", "cuda", "--sms", &Capability::query(0).unwrap().quantum().to_string()]);
}

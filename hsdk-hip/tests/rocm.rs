//! What can be tried with ROCm's real libraries on a machine without an AMD GPU. Loading a library looks up each of its functions.

use hsdk_hip::{Context, Error, Rtc};

const KERNEL: &str =
    "#include <gain>\nextern \"C\" __global__ void scale(float* x) { x[threadIdx.x] *= GAIN; }";

fn compile(source: &str, target: &str) -> Result<Vec<u8>, Error> {
    Rtc::get()?.compile(&[("gain", "#define GAIN 3")], "scale.hip", source, target, &["-O3"])
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn a_device_that_is_not_there_is_an_error() {
    let count = Context::count().unwrap();
    let error = Context::new(count).unwrap_err();
    assert!(matches!(error, Error::NoDevice { ordinal, .. } if ordinal == count), "{error}");
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn each_target_gets_a_code_object_of_its_own() {
    // The numbers are those of `EF_AMDGPU_MACH`, in the low byte of the ELF header's flags.
    for (target, machine) in [("gfx90a", 0x3f), ("gfx942", 0x4c), ("gfx1100", 0x41)] {
        let code = compile(KERNEL, target).unwrap();
        assert_eq!((&code[..4], code[0x30]), (&b"\x7fELF"[..], machine), "{target}");
    }
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn an_unknown_target_is_an_error_and_no_crash() {
    for target in ["gfx9999", "", "sm_90", "gfx11-generic", "gfx942:nonsense+"] {
        let message = compile(KERNEL, target).unwrap_err().to_string();
        assert!(
            message.contains(&format!("target `{target}`")) && message.contains("gfx942, "),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs ROCm's libraries"]
fn a_mistake_in_the_source_has_its_line() {
    let message = compile(&KERNEL.replace("GAIN", "LOSS"), "gfx942").unwrap_err().to_string();
    assert!(message.contains("scale.hip:2:") && message.contains("'LOSS'"), "{message}");
}

//! Stands in for the NVRTC whose release is in `RELEASE` when this is built.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::ffi::{c_char, c_void};

fn release() -> [u8; 2] {
    let (major, minor) = env!("RELEASE").split_once('.').unwrap();
    [major.parse().unwrap(), minor.parse().unwrap()]
}

fn architectures() -> &'static [i32] {
    if release()[0] == 12 { &[61, 70, 90] } else { &[90, 120] }
}

/// An ELF header without tables, and then the release.
fn cubin() -> Vec<u8> {
    [&b"\x7fELF"[..], &[0; 60], &release()].concat()
}

macro_rules! export {
    ($($name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $body;
            0
        }
    )*};
}

export! {
    nvrtcVersion(major: *mut i32, minor: *mut i32) { [*major, *minor] = release().map(i32::from) }
    nvrtcGetNumSupportedArchs(count: *mut i32) { *count = architectures().len() as i32 }
    nvrtcGetSupportedArchs(to: *mut i32) { to.copy_from(architectures().as_ptr(), architectures().len()) }
    nvrtcCreateProgram() {}
    nvrtcDestroyProgram() {}
    nvrtcCompileProgram() { eprintln!("compiled by {}", env!("RELEASE")) }
    nvrtcGetProgramLogSize() {}
    nvrtcGetProgramLog() {}
    nvrtcGetPTXSize(_program: *mut c_void, size: *mut usize) { *size = 1 }
    nvrtcGetPTX(_program: *mut c_void, to: *mut u8) { *to = 0 }
    nvrtcGetCUBINSize(_program: *mut c_void, size: *mut usize) { *size = cubin().len() }
    nvrtcGetCUBIN(_program: *mut c_void, to: *mut u8) { to.copy_from(cubin().as_ptr(), cubin().len()) }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(_status: i32) -> *const c_char {
    c"error".as_ptr()
}

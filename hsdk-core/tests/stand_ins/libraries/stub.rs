//! Stands in for the toolkit's stub, which answers each call with `CUDA_ERROR_STUB_LIBRARY`.

#![allow(non_snake_case)]

macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            34
        }
    )*};
}

export!(cuInit cuDriverGetVersion cuGetErrorString);

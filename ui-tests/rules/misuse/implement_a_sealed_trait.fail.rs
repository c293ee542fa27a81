use hsdk_core::Readable;
use hsdk_core::prelude::*;

struct Weights(Buffer<u8>);

impl Readable for Weights {
    type Element = f64;
    type Memory = Device;
    type Layout = Contiguous;
    type Extents = [usize; 1];
}

fn main() {}

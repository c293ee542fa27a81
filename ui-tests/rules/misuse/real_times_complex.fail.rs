use hsdk_core::prelude::*;
use ui_tests::*;

#[operator(capture_eligible)]
#[input(input: Frame)]
#[output(output: Frame)]
struct Work;

impl Capture for Work {
    fn record(&self, io: WorkPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| (x * Val::<Complex<f32>>::complex(x, x)).abs())
    }
}

fn main() {
    accept(graph! {
        let camera = Camera;
        let work = Work;
        camera -> work;
        region all: cuda_graph { work }
    });
}

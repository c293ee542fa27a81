use hsdk_core::prelude::*;
use ui_tests::*;

#[operator(capture_eligible)]
#[input(input: Frame)]
#[output(output: Frame)]
struct Work;

impl Capture for Work {
    fn record(&self, io: WorkPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.generate(io.output, |[y, _]| io.input.at((y, 2_usize)))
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

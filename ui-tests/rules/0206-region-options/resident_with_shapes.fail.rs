use hsdk_core::prelude::*;
use ui_tests::*;

fn main() {
    accept(graph! {
        let source = TensorInlet::<f32, Dyn1>::new([8], 1).0;
        let upload = Upload::new();
        let download = Download::new();
        source -> upload -> download;
        region work: cuda_graph(resident, shapes = [[8], [4]]) { upload, download }
    });
}

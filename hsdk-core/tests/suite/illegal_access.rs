//! A kernel's fault ends the session and names the culprit. It spoils CUDA for its whole process, so
//! each case runs in a child.

use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use hsdk_core::interop::cudarc::cufft::CudaFft;
use hsdk_core::interop::cudarc::cufft::sys::cufftType::CUFFT_R2C;
use hsdk_core::interop::{Cublas, Cufft};
use hsdk_core::prelude::*;

use crate::kit::*;

const SOURCE: &str = r#"
extern "C" __global__ void stray(const unsigned* in, unsigned* out) {
    *(*in == 13 ? (unsigned*)8 : out) = *in;
}"#;

static TURN: Mutex<()> = Mutex::new(());

/// Runs the calling test again in a process of its own, and there runs `case`.
fn in_child(case: impl FnOnce()) {
    if std::env::var_os("HSDK_TEST_CHILD").is_some() {
        return case();
    }
    // One at a time, so that the times that they print mean something.
    let _turn = TURN.lock();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--ignored", "--nocapture"]);
    let output = child.env("HSDK_TEST_CHILD", "1").output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    println!("{text}");
    assert!(output.status.success() && text.contains("1 passed"));
}

fn stray() -> Step<u32> {
    let kernel = Kernel::<(*const u32, *mut u32)>::cuda_c("stray", SOURCE);
    // SAFETY: its one stray write is to an address that no process maps, which stops the GPU.
    step(move |gpu, input, output| unsafe {
        gpu.launch(&kernel, LaunchConfig::new([1; 3], [1; 3]), (input, output))
    })
}

/// Sends a sound frame and a fatal one, and nothing after that. Only the first is waited for, unless
/// the sink `reads_all`.
macro_rules! assert_names {
    ($parts:expr, $options:expr, reads_all = $reads_all:expr, cuda_graph $($region:tt)*) => {
        in_child(|| {
            let (inlet, frames) = TensorInlet::<u32, Dyn1, Pinned>::new([1], 1);
            let (sender, first) = std::sync::mpsc::channel();
            let graph = graph! {
                let source = inlet;
                let upload = Upload::new();
                let culprit = stray();
                let bystander = affine(1, 0);
                let download = Download::new();
                let sink = sink::<Row<u32, Pinned>>(move |sample, cx| {
                    if $reads_all || cx.index() == 0 {
                        sender.send(cx.read(&sample)?[0])?;
                    }
                    Ok(())
                });
                source -> upload -> culprit -> bystander -> download -> sink;
                region work: cuda_graph $($region)* { upload, culprit, bystander, download }
                partition reader { sink }
                auto_partition_remaining;
            };
            let session = graph.compile($options).unwrap().start().unwrap();
            frames.send(vec![12]).unwrap();
            assert_eq!(expect(&first), 12);

            let sent = Instant::now();
            frames.send(vec![13]).unwrap();
            let ended = session.wait_timeout(HOUR);
            println!("ended after {:.0?}: {ended:?}", sent.elapsed());
            assert_fails(ended, 305, &[$parts, "region `work`", "until the process is restarted"]);
            assert!(frames.send(vec![14]).is_err() && first.recv().is_err());
        })
    };
}

#[test]
#[ignore = "needs a GPU"]
fn a_sleeping_reader_is_woken() {
    assert_names!("illegal memory access", Options::new(), reads_all = true, cuda_graph);
}

#[test]
#[ignore = "needs a GPU"]
fn a_spinning_reader_stops_polling() {
    let options = Options::new().partition("reader", Binding::new().wait(Wait::Spin));
    assert_names!("illegal memory access", options, reads_all = true, cuda_graph(slots = 2));
}

#[test]
#[ignore = "needs a GPU"]
fn it_is_found_while_the_graph_is_at_rest() {
    assert_names!("illegal memory access", Options::new(), reads_all = false, cuda_graph);
}

#[test]
#[ignore = "needs a GPU"]
fn it_is_found_in_a_resident_region() {
    assert_names!("illegal memory access", Options::new(), reads_all = false, cuda_graph(resident));
}

#[test]
#[ignore = "needs a GPU"]
fn it_is_found_in_a_green_context() {
    let options = Options::new().green_context("reader", 0, 8);
    assert_names!("illegal memory access", options, reads_all = true, cuda_graph);
}

#[test]
#[ignore = "needs a GPU"]
fn the_research_profile_names_the_member() {
    let options = Options::new().profile(Profile::Research);
    assert_names!("member `culprit`:", options, reads_all = false, cuda_graph);
}

#[operator]
#[input(input: Row)]
struct HoldsHandles(Vec<(Cublas, Cufft)>);

impl Compute for HoldsHandles {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        for _ in 0..2 {
            let plan = |stream| CudaFft::plan_1d(4096, CUFFT_R2C, 1, stream);
            self.0.push((Cublas::new(cx)?, Cufft::new(cx, plan)?));
        }
        Ok(())
    }

    fn compute(&mut self, mut io: HoldsHandlesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        cx.download(&io.input.receive()?).map(drop)
    }
}

/// cudarc's handles panic if they cannot be destroyed, and two such panics would end the process.
#[test]
#[ignore = "needs a GPU"]
fn library_handles_are_dropped_after_it() {
    in_child(|| {
        let graph = graph! {
            let source = feed(vec![vec![13]]);
            let culprit = stray();
            let sink = HoldsHandles(Vec::new());
            source -> culprit -> sink;
            region work: cuda_graph { culprit }
        };
        assert_fails(try_run(graph, Options::new()), 305, &["illegal memory access"]);
    });
}

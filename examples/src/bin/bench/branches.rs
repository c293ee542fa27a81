//! Four branches of three small kernels, between a fork and a join.

use anyhow::ensure;
use hsdk_core::prelude::*;

use crate::countdown::Countdown;
use crate::race::{Purpose, Race, Variant, mean};

const CYCLES: [u32; 3] = [0, 2000, 20_000];
const LAUNCHES: u32 = 1000;
const BRANCHES: usize = 4;
const DEPTH: usize = 3;

/// It keeps its SMs busy for some cycles, and then gives one more than the sum of its inputs.
const BUSY: &str = r#"extern "C" __global__ void busy(
    const unsigned* a, const unsigned* b, const unsigned* c, const unsigned* d, unsigned* y, unsigned inputs, unsigned cycles
) {
    for (long long began = clock64(); clock64() - began < cycles;) {}
    if (blockIdx.x + threadIdx.x == 0) *y = 1 + (inputs == 1 ? *a : *a + *b + *c + *d);
}"#;

type Word = Tensor<u32, Shape1<1>>;
type Signature = (*const u32, *const u32, *const u32, *const u32, *mut u32, u32, u32);

#[derive(Clone)]
struct Work(Kernel<Signature>, u32);

/// `inputs` of the four operands count.
macro_rules! launch {
    ($gpu:ident, $work:expr, $inputs:literal, [$a:expr, $b:expr, $c:expr, $d:expr] => $y:expr) => {{
        let (Work(kernel, cycles), config) = ($work, LaunchConfig::new([8, 1, 1], [128, 1, 1]));
        // SAFETY: it touches only the first element of each.
        unsafe { $gpu.launch(kernel, config, ($a, $b, $c, $d, $y, $inputs, *cycles)) }
    }};
}

#[operator(capture_eligible, trigger = on_spin)]
#[output(output: Word)]
struct Fork(Work, Buffer<u32>);

impl Capture for Fork {
    fn record(&self, io: ForkPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        launch!(gpu, &self.0, 1, [&self.1, &self.1, &self.1, &self.1] => io.output)
    }
}

#[operator(capture_eligible)]
#[input(input: Word)]
#[output(output: Word)]
struct Link(Work);

impl Capture for Link {
    fn record(&self, io: LinkPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        launch!(gpu, &self.0, 1, [io.input, io.input, io.input, io.input] => io.output)
    }
}

#[operator(capture_eligible)]
#[input(in0: Word)]
#[input(in1: Word)]
#[input(in2: Word)]
#[input(in3: Word)]
struct Join {
    work: Work,
    total: Buffer<u32>,
}

impl Capture for Join {
    fn record(&self, io: JoinPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        launch!(gpu, &self.work, 4, [io.in0, io.in1, io.in2, io.in3] => &self.total)
    }

    fn stop(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let total = cx.download(&self.total)?[0] as usize;
        if total == BRANCHES * (DEPTH + 1) + 1 {
            Ok(())
        } else {
            Err(format!("the total is {total}").into())
        }
    }
}

fn graph(work: &Work, launches: u32) -> Graph {
    let mut graph = Graph::builder();
    let fork = graph.add("fork", Fork(work.clone(), Buffer::zeros(1)));
    graph.add("join", Join { work: work.clone(), total: Buffer::zeros(1) });
    let mut members = vec!["fork".to_owned(), "join".to_owned()];
    for branch in 0..BRANCHES {
        let mut last = fork.output();
        for step in 0..DEPTH {
            let link = graph.add(format!("link{branch}{step}"), Link(work.clone()));
            graph.connect(std::mem::replace(&mut last, link.output()), link.input());
            members.push(link.name().into());
        }
        graph.connect_named(last.path(), format!("join.in{branch}"));
    }
    graph.cuda_graph("forked", members).branching();
    graph.add("countdown", Countdown(launches));
    graph.build()
}

pub(crate) fn run(race: &mut Race, options: &Options) -> anyhow::Result<()> {
    let kernel =
        Kernel::<Signature>::cuda_c("busy", BUSY).host_twin(|_, (a, b, c, d, y, inputs, _)| {
            y[0] = 1 + if inputs == 1 { a[0] } else { a[0] + b[0] + c[0] + d[0] };
        });
    for cycles in CYCLES {
        let work = Work(kernel.clone(), cycles);
        let ours = Variant::new("branching", |purpose: Purpose| {
            let launches = purpose.count(LAUNCHES);
            let report = graph(&work, launches).compile(options.clone())?.start()?.wait()?;
            let region = &report.regions[0];
            let found = (region.nodes.kernels, region.longest_path, region.launches);
            ensure!(found == (BRANCHES * DEPTH + 2, DEPTH + 2, launches.into()), "{report}");
            Ok(mean(report.elapsed, launches))
        });
        let by_hand =
            race.by_hand("branches", &["hand_forked", "hand_in_a_row"], cycles, LAUNCHES)?;
        race.run("branches", cycles, [ours].into_iter().chain(by_hand))?;
    }
    Ok(())
}

//! Regions that fork and join, and that have several ways in and out.

use hsdk_core::prelude::*;
use hsdk_core::{RegionReport, testing};

use crate::kit::*;

/// The first input times a thousand, plus the second.
#[operator(capture_eligible)]
#[input(left: Row)]
#[input(right: Row)]
#[output(output: Row)]
pub(crate) struct Blend;

impl Capture for Blend {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.left, io.right), io.output, |(left, right)| left * 1000 + right)
    }
}

/// Adds one, in a kernel that does not fuse.
fn opaque() -> Step<u32> {
    let source = r#"extern "C" __global__ void next(const unsigned* x, unsigned* y, unsigned n) {
        for (unsigned i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i] + 1;
    }"#;
    let kernel = Kernel::<(*const u32, *mut u32, u32)>::cuda_c("next", source)
        .host_twin(|_, (x, y, _)| y.iter_mut().zip(x).for_each(|(y, x)| *y = x + 1));
    step(move |gpu, x, y| {
        // SAFETY: it stays below the length.
        unsafe { gpu.launch(&kernel, LaunchConfig::covering(1), (x, y, u32::try_from(x.len())?)) }
    })
}

fn diamond(member: impl Fn() -> Step<u32>, frames: Vec<Vec<u32>>) -> (Vec<Vec<u32>>, RegionReport) {
    let log = Log::new();
    let mut report = run(graph! {
        let source = feed(frames);
        let fork = member();
        let left = member();
        let right = member();
        let further = member();
        let blend = Blend;
        let sink = collect(&log);
        source -> fork -> left -> blend.left;
        fork -> right -> further -> blend.right;
        blend -> sink;
        region work: cuda_graph(branching) { blend, further, right, left, fork }
    });
    (log.take(), report.regions.remove(0))
}

#[test]
fn a_fork_and_its_join_fuse_into_one_kernel() {
    let (results, region) = diamond(|| affine(1, 1), frames(3));
    assert_eq!(results, frames_after(3, |x| (x + 2) * 1000 + x + 3));
    assert_eq!((region.nodes.total(), region.internal_bytes), (1, 0));
    assert_eq!(region.fused, [["fork", "left", "right", "further", "blend"]]);
}

#[test]
fn independent_branches_run_side_by_side() {
    let (results, region) = diamond(opaque, frames(3));
    assert_eq!(results, frames_after(3, |x| (x + 2) * 1000 + x + 3));
    assert_eq!((region.nodes.total(), region.longest_path), (5, 4));
}

#[test]
fn a_kernel_that_does_not_fuse_keeps_no_other_branch_from_fusing() {
    let log = Log::new();
    let report = run(graph! {
        let source = feed(frames(2));
        let first = affine(2, 0);
        let beside = opaque();
        let second = affine(1, 5);
        let blend = Blend;
        let sink = collect(&log);
        source -> first -> second -> blend.left;
        source -> beside -> blend.right;
        blend -> sink;
        region work: cuda_graph(branching) { first, beside, second, blend }
    });
    assert_eq!(log.take(), frames_after(2, |x| (2 * x + 5) * 1000 + x + 1));
    assert_eq!(report.regions[0].fused, [["first", "second"]]);
    assert_eq!(report.regions[0].longest_path, 2);
}

#[test]
fn tensors_that_are_never_live_together_share_memory() {
    const LEN: usize = 1000;
    for (repeat, slots) in [(1, 1), (3, 2)] {
        let (mut graph, log, mut members) =
            (Graph::builder(), Log::new(), vec!["blend".to_owned()]);
        let (source, blend) =
            (graph.add("source", feed([vec![1; LEN]])), graph.add("blend", Blend));
        for (branch, end) in
            [blend.input_at(|it| &it.left), blend.input_at(|it| &it.right)].into_iter().enumerate()
        {
            let mut last = source.output();
            for index in 0..10 {
                let next = graph.add(format!("b{branch}_{index}"), opaque());
                graph.connect(std::mem::replace(&mut last, next.output()), next.input());
                members.push(next.name().into());
            }
            graph.connect(last, end);
        }
        let sink = graph.add("sink", collect(&log));
        graph.connect(blend.output(), sink.input());
        graph.cuda_graph("work", members).branching().repeat(repeat).slots(slots);

        let region = run(graph.build()).regions.remove(0);
        assert_eq!(log.take(), [vec![11_011; LEN]]);
        if repeat == 1 {
            assert_eq!((region.internal_bytes, region.longest_path), (4 * 4 * LEN, 11));
        }
        // A kernel of the user's may build on what it has left in an earlier iteration.
        assert!(region.internal_bytes <= 20 * 4 * LEN * slots);
    }
}

#[test]
fn a_camera_with_an_overlay_and_a_meter_is_one_region() {
    let build = || {
        let [pictures, levels, raw] = [(); 3].map(|()| Log::new());
        graph! {
            let camera = feed_in::<Pinned, u32>(frames(5));
            let overlay = feed((0..5).map(|frame| vec![frame; 3]));
            let upload = Upload::new();
            let blend = Blend;
            let meter = step::<u32>(|gpu, x, y| gpu.prefix_sum(x, y));
            let download = Download::new();
            let screen = collect(&pictures);
            let exposure = collect(&levels);
            let recorder = collect(&raw);
            camera -> upload -> blend.left;
            overlay -> blend.right;
            blend -> download -> screen;
            upload -> meter -> exposure;
            camera -> recorder;
            region work: cuda_graph(branching, slots = 2) { upload, blend, meter, download }
        }
    };
    let results = testing::assert_same_captured_and_ordinary(build, options());
    assert_eq!(results.tensors::<u32>("download.output"), frames_after(5, |x| x * 1000 + x / 3));
    assert_eq!(results.tensors::<u32>("meter.output")[4], [12, 25, 39]);
    assert_eq!(counts(results.report(), "recorder").activations, 5);
    assert_eq!(results.report().regions[0].realigned, 0);
}

/// Sends its frame number, unless that is the one to leave out.
#[operator]
#[input(frame: u64, queue_depth = 4)]
#[output(output: Row, shape = [3])]
struct Numbered(Option<u64>);

impl Compute for Numbered {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = *io.frame.receive()?;
        if Some(frame) == self.0 {
            return Ok(());
        }
        let loan = io.output.loan()?;
        cx.gpu().fill(&loan, u32::try_from(frame)?)?;
        io.output.emit(loan)
    }
}

#[test]
fn ingresses_are_paired_by_frame_and_their_slots_fall_back_into_line() {
    for (slots, lossy) in [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1)] {
        let log = Log::new();
        let report = run(graph! {
            let count = Count(60);
            let frame = Numbered((lossy == 0).then_some(2));
            let gain = Numbered((lossy == 1).then_some(2));
            let blend = Blend;
            let sink = noting(&log, |it: Sample<Row>| (it.metadata().frame_id, it.to_vec().unwrap()[0]));
            count -> frame -> blend.left;
            count -> gain -> blend.right;
            blend -> sink;
            region work: cuda_graph(branching, slots = slots) { blend }
        });
        let frames = (0..60_u32).filter(|&it| it != 2).map(|it| (u64::from(it), it * 1001));
        assert_eq!(log.take(), Vec::from_iter(frames));
        assert_eq!(counts(&report, "blend").discarded, 1);
        let realigned = report.regions[0].realigned;
        assert!((u64::from(slots > 1)..5).contains(&realigned), "{slots}, {lossy}: {realigned}");
    }
}

#[test]
fn each_egress_has_the_metadata_of_its_own_path() {
    let [plain, marked] = [(); 2].map(|()| Log::new());
    let noted = |it: Sample<Row>| (it.metadata().frame_id, it.metadata().flags);
    run(graph! {
        let camera = feed(frames(2));
        let other = feed(frames(2));
        let renumber = step::<u32>(|gpu, x, y| {
            y.set_frame_id(70);
            gpu.copy(x, y)
        });
        let mark = step::<u32>(|gpu, x, y| {
            y.set_flags(4);
            gpu.copy(x, y)
        });
        let first = Blend;
        let second = Blend;
        let one = noting(&plain, noted);
        let two = noting(&marked, noted);
        other -> renumber -> mark -> first.right;
        camera -> first.left;
        mark -> second.left;
        camera -> second.right;
        first -> one;
        second -> two;
        region work: cuda_graph(branching) { mark, first, second }
    });
    assert_eq!((plain.take(), marked.take()), (vec![(0, 0), (1, 0)], vec![(70, 4); 2]));
}

#[operator(capture_eligible, trigger = on_spin, complete_after = self.0)]
#[output(output: Row, shape = [3])]
struct Counter(u32, Buffer<u32>);

impl Capture for Counter {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(&self.1, (&self.1, io.output), |count| (count + 1, count))
    }
}

#[operator(capture_eligible, trigger = on_notified(self.0))]
#[output(output: Row, shape = [3])]
struct Pulse(Notifier);

impl Capture for Pulse {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.fill(io.output, 9)
    }
}

#[test]
fn sources_among_the_members_end_it_with_the_first_of_them() {
    let [mixed, own] = [(); 2].map(|()| Log::new());
    run(graph! {
        let long = Counter(9, Buffer::zeros(3));
        let short = Counter(5, Buffer::from_slice(&[1; 3]));
        let blend = Blend;
        let one = collect(&mixed);
        let two = collect(&own);
        long -> blend.left;
        short -> blend.right;
        blend -> one;
        short -> two;
        region work: cuda_graph(branching, slots = 2) { long, short, blend }
    });
    assert_eq!(mixed.take(), Vec::from_iter((0..5).map(|it| [it * 1001 + 1; 3])));
    assert_eq!(own.take(), Vec::from_iter((1..6).map(|it| [it; 3])));
}

#[test]
fn a_launch_waits_for_the_trigger_of_a_source_and_for_its_ingress() {
    let (notifier, (outlet, results)) = (Notifier::new(4), Outlet::new());
    let session = start(graph! {
        let camera = feed(frames(3));
        let blend = Blend;
        let pulse = Pulse(notifier.clone());
        let sink = outlet;
        camera -> blend.left;
        pulse -> blend.right;
        blend -> sink;
        region work: cuda_graph(branching) { blend, pulse }
    });
    for frame in frames_after(2, |x| x * 1000 + 9) {
        notifier.post().unwrap();
        assert_eq!(results.receive().unwrap().to_vec().unwrap(), frame);
    }
    assert_eq!(session.stop().unwrap().regions[0].launches, 2);
}

#[test]
fn only_if_skips_every_egress_and_a_region_behind_it_does_not_wait() {
    let (flag, [direct, joined]) = (DeviceFlag::new(), [(); 2].map(|()| Log::new()));
    let raised = flag.clone();
    let report = run(graph! {
        let camera = feed(frames(6));
        let gate = step::<u32>(move |gpu, x, y| {
            gpu.generate(&raised, |[_]| x.at([0]) % 2)?;
            gpu.copy(x, y)
        });
        let fork = affine(1, 0);
        let twice = affine(2, 0);
        let blend = Blend;
        let one = collect(&direct);
        let two = collect(&joined);
        camera -> gate -> fork -> twice -> blend.left;
        camera -> blend.right;
        fork -> one;
        blend -> two;
        region gated: cuda_graph(branching, only_if = flag) { fork, twice }
        region joining: cuda_graph(branching) { blend }
    });
    let odd = |all: Vec<Vec<u32>>| Vec::from_iter(all.into_iter().skip(1).step_by(2));
    assert_eq!(
        (direct.take(), joined.take()),
        (odd(frames(6)), odd(frames_after(6, |x| x * 2001)))
    );
    assert_eq!(report.regions[0].skipped, 3);
}

#[test]
fn until_makes_its_transfers_once_whatever_the_order_of_the_members() {
    let (done, [counted, copied]) = (DeviceFlag::new(), [(); 2].map(|()| Log::new()));
    let (flag, total) = (done.clone(), Buffer::<u32>::zeros(3));
    let report = run(graph! {
        let camera = feed_in::<Pinned, u32>(frames(1));
        let other = feed_in::<Pinned, u32>([vec![1; 3]]);
        let up = Upload::new();
        let early = Download::new();
        let add = step::<u32>(move |gpu, x, y| {
            gpu.map((x, &total), (y, &total), |(x, total)| (x + total, x + total))?;
            gpu.map(flag.trips(), &flag, |earlier| earlier.eq(3).cast())
        });
        let late = Upload::new();
        let blend = Blend;
        let down = Download::new();
        let one = collect(&counted);
        let two = collect(&copied);
        camera -> up -> add -> blend.left;
        up -> early -> two;
        other -> late -> blend.right;
        blend -> down -> one;
        region work: cuda_graph(branching, fuse = false, until = done, limit = 9) { up, early, add, late, blend, down }
    });
    assert_eq!((counted.take(), copied.take()), (frames_after(1, |x| 4000 * x + 1), frames(1)));
    assert_eq!(report.regions[0].at_limit, 0);
}

#[test]
fn a_resident_region_may_branch() {
    let [first, second] = [(); 2].map(|()| Log::new());
    run(graph! {
        let camera = feed_in::<Pinned, u32>(frames(4));
        let upload = Upload::new();
        let left = opaque();
        let right = affine(3, 0);
        let down = Download::new();
        let also = Download::new();
        let one = collect(&first);
        let two = collect(&second);
        camera -> upload -> left -> down -> one;
        upload -> right -> also -> two;
        region work: cuda_graph(branching, resident) { upload, left, right, down, also }
    });
    assert_eq!(
        (first.take(), second.take()),
        (frames_after(4, |x| x + 1), frames_after(4, |x| 3 * x))
    );
}

/// `2001 * x + 1`. It can declare a region of its own.
#[operator(embedded)]
#[input(input: Row)]
#[output(output: Row)]
struct Preprocess {
    has_region: bool,
}

impl Compose for Preprocess {
    fn compose(self) -> Graph {
        macro_rules! body {
            ($($region:tt)*) => {
                graph! {
                    let twice = affine(2, 0);
                    let next = affine(1, 1);
                    let blend = Blend;
                    self.input -> twice -> blend.left;
                    self.input -> next -> blend.right;
                    blend -> self.output;
                    $($region)*
                }
            };
        }
        if self.has_region {
            body!(region own: cuda_graph(branching) { twice, next, blend })
        } else {
            body!()
        }
    }
}

#[test]
fn an_embedded_graph_can_be_a_member_or_have_a_region() {
    let log = Log::new();
    let report = run(graph! {
        let camera = feed(frames(3));
        let first = Preprocess { has_region: true };
        let second = Preprocess { has_region: false };
        let last = affine(1, 7);
        let sink = collect(&log);
        camera -> first -> second -> last -> sink;
        region outer: cuda_graph(branching) { second, last }
    });
    assert_eq!(log.take(), frames_after(3, |x| 2001 * (2001 * x + 1) + 8));
    let regions = report.regions.iter().map(|it| (&*it.name, it.nodes.total()));
    assert_eq!(Vec::from_iter(regions), [("first/own", 1), ("outer", 1)]);
}

#[test]
fn compile_checks_what_lies_inside_an_embedded_member() {
    #[operator(embedded)]
    #[input(input: Row)]
    #[output(output: Row)]
    struct Relaying;

    impl Compose for Relaying {
        fn compose(self) -> Graph {
            graph! {
                let relay = forward();
                self.input -> relay -> self.output;
            }
        }
    }

    macro_rules! compiled {
        ($member:expr) => {
            graph! {
                let camera = feed(frames(1));
                let part = $member;
                camera -> part;
                region outer: cuda_graph(branching) { part }
            }
            .compile(options())
        };
    }
    assert_fails(compiled!(Relaying), 201, &["region `outer`", "`part/relay`"]);
    assert_fails(compiled!(Preprocess { has_region: true }), 203, &["`part/own`", "`outer`"]);
}

#[test]
fn compile_finds_a_path_that_comes_back_through_an_embedded_graph() {
    #[operator(embedded)]
    #[input(input: Row)]
    #[input(back: Row)]
    #[output(out: Row)]
    struct Halves;

    impl Compose for Halves {
        fn compose(self) -> Graph {
            graph! {
                let first = affine(1, 0);
                let blend = Blend;
                self.input -> first -> self.out;
                first -> blend.left;
                self.back -> blend.right;
                region own: cuda_graph(branching) { first, blend }
            }
        }
    }

    let mut graph = Graph::builder();
    graph.add("camera", feed(frames(1)));
    graph.add("halves", Halves);
    graph.add("detour", affine(1, 0));
    for (from, to) in [("camera", "halves.input"), ("halves", "detour"), ("detour", "halves.back")]
    {
        graph.connect_named(from, to);
    }
    let parts = ["region `halves/own`", "`detour.output -> halves/blend.right`"];
    assert_fails(graph.build().compile(options()), 217, &parts);
}

#[test]
fn a_buffer_is_shared_along_a_path_but_not_between_branches() {
    let run = |reader_follows: &str| {
        let (mut graph, log, state) = (Graph::builder(), Log::new(), Buffer::<u32>::zeros(3));
        graph.add("source", feed(frames(2)));
        graph.add("reader", Remember { state: state.clone(), writes: false });
        graph.add("writer", Remember { state, writes: true });
        graph.add("blend", Blend);
        graph.add("sink", collect::<u32, Dyn1, Device>(&log));
        let edges = [("source", "writer"), (reader_follows, "reader"), ("blend", "sink")];
        for (from, to) in [("writer", "blend.left"), ("reader", "blend.right")].iter().chain(&edges)
        {
            graph.connect_named(from, to);
        }
        graph.cuda_graph("work", ["reader", "writer", "blend"]).branching();
        try_run(graph.build(), options()).map(|_| log.take())
    };
    assert_eq!(run("writer").unwrap(), frames_after(2, |x| x * 1001));
    assert_fails(run("source"), 307, &["member `reader`", "`writer` writes on another branch"]);
}

/// Sends the buffer, after it has put its input there if it `writes`.
#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
struct Remember {
    state: Buffer<u32>,
    writes: bool,
}

impl Capture for Remember {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        if self.writes {
            gpu.copy(io.input, &self.state)?;
        }
        gpu.copy(&self.state, io.output)
    }
}

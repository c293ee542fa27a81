//! Random `branching` regions give, on each egress, what plain loops give.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use fastrand::Rng;
use hsdk_core::Foreign;
use hsdk_core::builder::GraphBuilder;
use hsdk_core::interop::ChildGraph;
use hsdk_core::prelude::*;

use crate::child_graphs;
use crate::kit::*;

const FRAMES: u64 = 14;
const LENGTHS: [usize; 3] = [300, 7, 129];

#[derive(Clone, Copy, Debug)]
enum Work {
    Map,
    Stencil,
    Launch,
    Total,
    Scan,
    /// Adds what it has summed in all earlier iterations.
    State,
    /// On a GPU, by a graph that other code has captured.
    Child,
}

/// Where a tensor comes from: a tap, or one of a member's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Tap(usize),
    Member(usize, usize),
}

#[derive(Debug)]
struct Scenario {
    /// Whether each is in pinned memory, and whether it leaves some frames out.
    taps: Vec<(bool, bool)>,
    members: Vec<(Work, Origin, Option<Origin>)>,
    /// Each with whether it is downloaded. One from a tap is beside an ingress.
    sinks: Vec<(Origin, bool)>,
    shapes: usize,
    slots: usize,
    repeat: usize,
    trips: Option<usize>,
    is_gated: bool,
    is_embedded: bool,
    fuse: bool,
}

fn length(frame: u64, shapes: usize) -> usize {
    LENGTHS[usize::try_from(frame * frame / 3).unwrap() % shapes]
}

fn contents(tap: usize, frame: u64, shapes: usize) -> Vec<u32> {
    let first = u32::try_from(frame * 1000 + tap as u64 * 77).unwrap();
    (first..).take(length(frame, shapes)).collect()
}

fn leaves_out(tap: usize, frame: u64) -> bool {
    (frame + 2 * tap as u64) % 7 == 3
}

#[operator]
#[input(frame: u64, queue_depth = 8)]
#[output(output: Row<u32, M>, shape = [LENGTHS[0]])]
struct Tap<M: Memory> {
    index: usize,
    is_lossy: bool,
    shapes: usize,
    memory: PhantomData<M>,
}

impl<M: Memory> Compute for Tap<M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = *io.frame.receive()?;
        if self.is_lossy && leaves_out(self.index, frame) {
            return Ok(());
        }
        let loan = io.output.loan_shaped([length(frame, self.shapes)])?;
        cx.upload(&contents(self.index, frame, self.shapes), &loan)?;
        io.output.emit(loan)
    }
}

/// A tap that lends memory with gaps, which an `Upload` outside the region takes out.
#[operator]
#[input(frame: u64, queue_depth = 8)]
#[output(output: Tensor<u32, Dyn1, Pageable, Strided>, storage = foreign, shape = [LENGTHS[0]], strides = [2])]
struct Ring(Tap<Device>);

impl Compute for Ring {
    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        let (Self(tap), frame) = (self, *io.frame.receive()?);
        if tap.is_lossy && leaves_out(tap.index, frame) {
            return Ok(());
        }
        let spaced = contents(tap.index, frame, tap.shapes).into_iter().flat_map(|it| [it, 0]);
        io.output.emit(Foreign::new(spaced.collect::<Vec<_>>()).shaped([length(frame, tap.shapes)]))
    }
}

#[operator(capture_eligible)]
#[input(first: Row)]
#[input(second: Row, optional)]
#[output(out0: Row)]
#[output(out1: Row)]
struct Member {
    work: Work,
    sum: Buffer<u32>,
    gate: Option<DeviceFlag>,
    child: Option<(ChildGraph, [Buffer<u32>; 2])>,
}

const REVERSE: &str = r#"extern "C" __global__ void reverse(const unsigned* a, const unsigned* b, unsigned* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a[n - 1 - i] + 5 * b[i];
}"#;

impl Capture for Member {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        if matches!(self.work, Work::Child) && backend() == Backend::Cuda {
            self.child = Some(child_graphs::adopt(cx, 3, child_graphs::shift)?);
        }
        self.gate.iter().try_for_each(|flag| cx.gpu().fill(flag, 1))
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (a, b, y, len) = (io.first, io.second.unwrap_or(io.first), io.out0, io.first.len());
        match self.work {
            Work::Map => gpu.map((a, b), y, |(a, b)| a * 3 + b)?,
            Work::Stencil => {
                let a = a.border(Border::Wrap);
                gpu.generate(y, |[i]| a.at([i - 1]) + a.at([i + 1]) * 7 + b.at([i]))?;
            }
            Work::Launch => {
                let kernel =
                    Kernel::<(*const u32, *const u32, *mut u32, u32)>::cuda_c("reverse", REVERSE);
                let kernel = kernel.host_twin(|_, (a, b, y, _)| {
                    y.copy_from_slice(&expected(Work::Launch, a, b, &mut 0));
                });
                // SAFETY: it stays below `len`.
                unsafe {
                    gpu.launch(
                        &kernel,
                        LaunchConfig::covering(len),
                        (a, b, y, u32::try_from(len)?),
                    )?;
                }
            }
            Work::Total => {
                let total = gpu.scratch([1])?;
                gpu.reduce(Sum, a, [0], &total)?;
                gpu.map(b, y, |b| b + total.at([0]))?;
            }
            Work::Scan => {
                let mixed = gpu.scratch([len])?;
                gpu.map((a, b), &mixed, |(a, b)| a ^ (b * 9))?;
                gpu.prefix_sum(&mixed, y)?;
            }
            Work::Child => match &self.child {
                Some((graph, [first, shifted])) => {
                    gpu.copy(a.slice(0..3), first)?;
                    // SAFETY: it reads the one and writes the other.
                    unsafe { gpu.child_graph::<(*const u32, *mut u32)>(graph, (first, shifted))? };
                    gpu.map(b, y, |b| b + shifted.at([0]))?;
                }
                None => gpu.map(b, y, |b| b + a.at([1]))?,
            },
            Work::State => {
                gpu.map(b, y, |b| b + self.sum.at([0]))?;
                gpu.map(&self.sum, &self.sum, |sum| sum + a.at([0]))?;
            }
        }
        gpu.map((a, y), io.out1, |(a, y)| y * 11 - a)
    }
}

fn expected(work: Work, a: &[u32], b: &[u32], sum: &mut u32) -> Vec<u32> {
    let (len, total) = (a.len(), a.iter().fold(0, |all: u32, &it| all.wrapping_add(it)));
    let (mut running, earlier) = (0_u32, std::mem::replace(sum, sum.wrapping_add(a[0])));
    let each = (0..len).map(|i| match work {
        Work::Map => a[i].wrapping_mul(3).wrapping_add(b[i]),
        Work::Stencil => {
            a[(i + len - 1) % len].wrapping_add(a[(i + 1) % len].wrapping_mul(7)).wrapping_add(b[i])
        }
        Work::Launch => a[len - 1 - i].wrapping_add(b[i].wrapping_mul(5)),
        Work::Total => b[i].wrapping_add(total),
        Work::Scan => {
            running = running.wrapping_add(a[i] ^ b[i].wrapping_mul(9));
            running
        }
        Work::Child => b[i].wrapping_add(a[1]),
        Work::State => b[i].wrapping_add(earlier),
    });
    each.collect()
}

/// An operator, as the only one of an embedded graph.
#[operator(embedded)]
#[input(first: Row)]
#[input(second: Row, optional)]
#[output(out0: Row)]
#[output(out1: Row)]
struct Wrapped(Member);

impl Compose for Wrapped {
    fn compose(self) -> Graph {
        graph! {
            let inner = self.0;
            self.first -> inner.first;
            self.second -> inner.second;
            inner.out0 -> self.out0;
            inner.out1 -> self.out1;
        }
    }
}

type Seen = Vec<(u64, Vec<u32>)>;

impl Scenario {
    fn random(rng: &mut Rng) -> Self {
        let taps = Vec::from_iter((0..rng.usize(1..=3)).map(|_| (rng.bool(), rng.u8(..3) == 0)));
        let works = [
            Work::Map,
            Work::Map,
            Work::Stencil,
            Work::Launch,
            Work::Launch,
            Work::Total,
            Work::Scan,
            Work::State,
            Work::Child,
        ];
        let any = |rng: &mut Rng, members: usize| match rng.usize(..=members) {
            0 => Origin::Tap(rng.usize(..taps.len())),
            member => Origin::Member(member - 1, rng.usize(..2)),
        };
        let mut members = vec![(rng.choice(works).unwrap(), Origin::Tap(0), None)];
        for count in 1..rng.usize(taps.len()..=9) {
            // One input keeps the members connected, and each tap is used.
            let linked = Origin::Member(rng.usize(..count), rng.usize(..2));
            let other = if count < taps.len() {
                Some(Origin::Tap(count))
            } else {
                rng.bool().then(|| any(rng, count))
            };
            let (first, second) =
                other.filter(|_| rng.bool()).map_or((linked, other), |it| (it, Some(linked)));
            members.push((rng.choice(works).unwrap(), first, second));
        }
        let mut sinks = vec![(Origin::Member(members.len() - 1, 1), rng.bool())];
        sinks.extend((0..rng.usize(..4)).map(|_| (any(rng, members.len()), rng.bool())));
        let is_gated = rng.u8(..5) == 0;
        Self {
            shapes: rng.usize(1..=3),
            slots: if is_gated { 1 } else { rng.usize(1..=3) },
            repeat: rng.usize(1..=2),
            trips: (rng.u8(..4) == 0).then(|| rng.usize(1..=3)),
            is_gated,
            is_embedded: rng.bool(),
            fuse: rng.u8(..4) > 0,
            taps,
            members,
            sinks,
        }
    }

    fn reference(&self) -> Vec<Seen> {
        let (mut all, mut sums) = (vec![Vec::new(); self.sinks.len()], vec![0; self.members.len()]);
        for frame in 0..FRAMES {
            let has = |tap: usize| !(self.taps[tap].1 && leaves_out(tap, frame));
            let value = |outputs: &[[Vec<u32>; 2]], origin| match origin {
                Origin::Tap(tap) => has(tap).then(|| contents(tap, frame, self.shapes)),
                Origin::Member(member, port) => Some(outputs.get(member)?[port].clone()),
            };
            let (mut outputs, is_launched) = (Vec::new(), (0..self.taps.len()).all(has));
            for _ in 0..self.repeat * self.trips.unwrap_or(1) * usize::from(is_launched) {
                outputs.clear();
                for (&(work, first, second), sum) in self.members.iter().zip(&mut sums) {
                    let [a, b] =
                        [first, second.unwrap_or(first)].map(|it| value(&outputs, it).unwrap());
                    let y = expected(work, &a, &b, sum);
                    let z = a
                        .iter()
                        .zip(&y)
                        .map(|(a, y)| y.wrapping_mul(11).wrapping_sub(*a))
                        .collect();
                    outputs.push([y, z]);
                }
            }
            for (seen, &(origin, _)) in all.iter_mut().zip(&self.sinks) {
                seen.extend(value(&outputs, origin).map(|it| (frame, it)));
            }
        }
        all
    }

    /// Returns the names of the members.
    fn add_members(
        &self,
        graph: &mut GraphBuilder,
        gate: &DeviceFlag,
        rng: &mut Rng,
    ) -> BTreeSet<String> {
        let (mut names, mut order) = (BTreeSet::new(), Vec::from_iter(0..self.members.len()));
        rng.shuffle(&mut order);
        for index in order {
            let ((work, first, second), name) = (self.members[index], format!("m{index}"));
            let gate = (self.is_gated && index == 0).then(|| gate.clone());
            let member = Member { work, sum: Buffer::zeros(1), gate, child: None };
            if self.is_embedded && rng.bool() {
                graph.add(&name, Wrapped(member));
            } else {
                graph.add(&name, member);
            }
            for (origin, port) in [first].into_iter().chain(second).zip(["first", "second"]) {
                let from = match origin {
                    Origin::Tap(tap) if self.taps[tap].0 => format!("up{tap}"),
                    _ => path(origin),
                };
                graph.connect_named(from, format!("{name}.{port}"));
            }
            names.insert(name);
        }
        names
    }

    fn graph(&self, logs: &[Log<(u64, Vec<u32>)>], rng: &mut Rng) -> Graph {
        fn logging<M: Memory>(log: &Log<(u64, Vec<u32>)>) -> Sink<Row<u32, M>> {
            noting(log, |it: Sample<Row<u32, M>>| (it.metadata().frame_id, it.to_vec().unwrap()))
        }
        let (mut graph, gate, shapes) = (Graph::builder(), DeviceFlag::new(), self.shapes);
        let (mut members, mut others) =
            (self.add_members(&mut graph, &gate, rng), vec!["count".to_owned()]);
        graph.add("count", Count(FRAMES));
        for (index, &(is_pinned, is_lossy)) in self.taps.iter().enumerate() {
            let name = path(Origin::Tap(index));
            let mut first = name.clone();
            if is_pinned {
                let tap = graph
                    .add(&name, Tap::<Pinned> { index, is_lossy, shapes, memory: PhantomData });
                let upload = graph.add(format!("up{index}"), Upload::new());
                graph.connect(tap.output(), upload.input());
                members.insert(upload.name().into());
            } else if rng.bool() {
                graph.add(&name, Tap::<Device> { index, is_lossy, shapes, memory: PhantomData });
            } else {
                first = format!("ring{index}");
                let lender =
                    graph.add(&first, Ring(Tap { index, is_lossy, shapes, memory: PhantomData }));
                let upload = graph.add(&name, Upload::<_, _, Pageable, _>::default());
                graph.connect(lender.output(), upload.input());
                others.push(first.clone());
            }
            graph.connect_named("count", first);
            others.push(name);
        }
        for (index, (&(origin, is_downloaded), log)) in self.sinks.iter().zip(logs).enumerate() {
            let (name, mut from) = (format!("sink{index}"), path(origin));
            let is_pinned =
                if let Origin::Tap(tap) = origin { self.taps[tap].0 } else { is_downloaded };
            if is_pinned && matches!(origin, Origin::Member(..)) {
                let download = graph.add(format!("down{index}"), Download::<u32, Dyn1>::new());
                graph
                    .connect_named(std::mem::replace(&mut from, download.name().into()), &download);
                members.insert(from.clone());
            }
            if is_pinned {
                graph.add(&name, logging::<Pinned>(log));
            } else {
                graph.add(&name, logging::<Device>(log));
            }
            graph.connect_named(from, &name);
            others.push(name);
        }

        let region = graph.cuda_graph("work", &members).branching();
        region.fuse(self.fuse).slots(self.slots).repeat(self.repeat);
        region.shapes(LENGTHS[..shapes].iter().map(|&len| [len]));
        self.trips.inspect(|&trips| _ = region.until(&DeviceFlag::new(), trips));
        if self.is_gated {
            region.only_if(&gate);
        }
        let (near, far): (Vec<_>, Vec<_>) = others.into_iter().partition(|_| rng.u8(..3) > 0);
        graph.partition("main", members.into_iter().chain(near));
        if !far.is_empty() {
            graph.partition("far", far);
        }
        graph.build()
    }
}

fn path(origin: Origin) -> String {
    match origin {
        Origin::Tap(tap) => format!("tap{tap}"),
        Origin::Member(member, port) => format!("m{member}.out{port}"),
    }
}

#[test]
fn each_egress_has_what_plain_loops_give() {
    let (mut realigned, mut side_by_side) = (0, 0);
    let all = seeds(0..if backend() == Backend::Cuda { 12 } else { 60 });
    for seed in all.clone() {
        let rng = &mut Rng::with_seed(seed);
        let scenario = Scenario::random(rng);
        let options = match rng.u8(..8) {
            0 => options().dispatch(Dispatch::Ordinary),
            1 => options().profile(Profile::Research),
            2 => options().partition("main", Binding::new().wait(Wait::Spin)),
            3 | 4 => options().__fuse_at_random(seed),
            _ => options(),
        };
        let logs = Vec::from_iter(scenario.sinks.iter().map(|_| Log::new()));
        let report = try_run(scenario.graph(&logs, rng), options);
        let region =
            report.unwrap_or_else(|it| panic!("seed {seed}: {it}: {scenario:?}")).regions.remove(0);
        let wrong =
            logs.iter().zip(scenario.reference()).position(|(log, right)| log.take() != right);
        assert_eq!(wrong, None, "seed {seed}: {scenario:?}");
        realigned += region.realigned;
        side_by_side += usize::from(region.longest_path < region.nodes.total());
    }
    assert!(
        all.count() < 60 || (realigned > 0 && side_by_side > 10),
        "{realigned}, {side_by_side}"
    );
}

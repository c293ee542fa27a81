//! How work is ordered: by the stream where that is enough, by events between streams, and by the
//! host only where the host touches the data.

use std::num::NonZeroUsize;
use std::sync::Arc;

use hsdk_core::__simulator::{Call, Census, Simulator};
use hsdk_core::prelude::*;

use crate::operators::{Contents, Frame, Sink, Source};
use crate::scenario::Manner;
use crate::step::step;

fn source(frames: u32) -> Source<Device> {
    Source::new(Contents::FRESH, frames, false)
}

fn checker(steps: usize) -> Sink<Device> {
    Sink::new(Contents { steps, ..Contents::FRESH }, Manner::OnGpu, Arc::default(), Arc::default())
}

fn in_three_partitions(frames: u32) -> Graph {
    graph! {
        let source = source(frames);
        let member = step(false);
        let sink = checker(1);
        source -> member -> sink;
        region work: cuda_graph { member }
        partition first { source }
        partition second { member }
        partition third { sink }
    }
}

fn census(graph: Graph, choose: impl FnOnce(Options) -> Options) -> Census {
    let simulator = Simulator::lazy();
    graph.compile(choose(simulator.options())).unwrap().run().unwrap();
    simulator.census()
}

fn unpaced(options: Options) -> Options {
    options.run_ahead(NonZeroUsize::MAX)
}

#[test]
fn streams_are_ordered_by_events_and_never_by_the_host() {
    let [few, many] = [10, 200].map(|frames| census(in_three_partitions(frames), unpaced));
    assert_eq!(many.calls(Call::HostWait), few.calls(Call::HostWait));
    // Each of the two edges is ordered both ways, apart from its first write.
    assert_eq!(many.calls(Call::StreamWait), 4 * 200 - 2);
    assert_eq!(many.most_pending, 3 * 200);
}

#[test]
fn partitions_that_share_a_stream_need_no_events() {
    let shared = census(in_three_partitions(200), |it| unpaced(it).streams(Streams::PerDevice));
    assert_eq!(shared.calls(Call::NewStream), 1);
    assert_eq!([Call::RecordEvent, Call::StreamWait].map(|call| shared.calls(call)), [0, 0]);
}

#[test]
fn the_host_runs_only_so_far_ahead() {
    for limit in [1, 5, 64] {
        let graph = graph! { let source = source(300); };
        let census = census(graph, |it| it.run_ahead(NonZeroUsize::new(limit).unwrap()));
        assert_eq!(census.most_pending, limit);
        assert!(census.calls(Call::RecordEvent) <= 2 * 300 / limit as u64);
    }
}

/// Logs, in `stop`, how much GPU work is unfinished.
#[operator(trigger = on_spin, complete_after = 6)]
#[output(output: Frame<Device>)]
struct Restless(Simulator, std::sync::mpsc::Sender<usize>);

impl Compute for Restless {
    fn compute(&mut self, mut io: RestlessPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        cx.gpu().fill(io.output.loan()?, 1)?;
        if cx.index() == 2 { cx.request_restart("restless") } else { Ok(()) }
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        Ok(self.1.send(self.0.census().pending)?)
    }
}

#[test]
fn stop_hooks_run_after_the_gpu_work_also_in_a_restart() {
    let (simulator, (log, pending)) = (Simulator::lazy(), std::sync::mpsc::channel());
    let graph = graph! {
        let restless = Restless(simulator.clone(), log);
        restartable restless;
    };
    graph.compile(simulator.options()).unwrap().run().unwrap();
    assert_eq!(pending.iter().collect::<Vec<_>>(), [0, 0]);
    assert_eq!(simulator.census().most_pending, 3);
}

#[test]
fn a_frame_changes_devices_through_pinned_memory() {
    let graph = graph! {
        let source = source(100);
        let download = Download::new();
        let upload = Upload::new();
        let sink = checker(0);
        source -> download -> upload -> sink;
        partition near { source, download }
        partition far { upload, sink }
    };
    let census = census(graph, |it| it.partition("far", Binding::new().device(1)));
    assert_eq!((census.calls(Call::Open), census.calls(Call::Submit)), (2, 400));
}

#[test]
fn two_devices_cannot_ring_one_doorbell() {
    #[operator(trigger = on_spin)]
    struct Ringer(Doorbell);

    impl Compute for Ringer {
        fn compute(&mut self, _: RingerPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            cx.finish();
            cx.gpu().ring(&self.0)
        }
    }

    let run = |device| {
        let bell = Doorbell::new();
        let graph = graph! {
            let one = Ringer(bell.clone());
            let other = Ringer(bell);
            partition near { one }
            partition far { other }
        };
        let options = Simulator::lazy().options().partition("far", Binding::new().device(device));
        graph.compile(options).unwrap().run().map(drop).map_err(|it| it.code())
    };
    assert_eq!([run(0), run(1)], [Ok(()), Err(hsdk_core::Code::CrossDevice)]);
}

/// From the host, through a region of two members, and back.
macro_rules! round_trip {
    ($frames:expr, $($options:tt)*) => {
        graph! {
            let source = Source::<Pinned>::new(Contents::FRESH, $frames, true);
            let first = step::<_, Device>(false);
            let second = step::<_, Pinned>(false);
            let sink = Sink::new(Contents { steps: 2, source: 0 }, Manner::OnHost, Arc::default(), Arc::default());
            source -> first -> second -> sink;
            region work: cuda_graph($($options)*) { first, second }
        }
    };
}

/// The calls that 100 more frames take, apart from queries, which come only in a long wait.
fn calls_of_100(graph: impl Fn(u32) -> Graph, choose: fn(Options) -> Options) -> Vec<(Call, u64)> {
    use Call::{HostWait, Launch, Load, RecordEvent, Ring, StreamWait, Submit};
    let [few, many] = [100, 200].map(|frames| census(graph(frames), choose));
    let calls = [Load, Submit, Launch, Ring, RecordEvent, StreamWait, HostWait].into_iter();
    calls.map(|it| (it, many.calls(it) - few.calls(it))).filter(|&(_, more)| more > 0).collect()
}

fn spinning(options: Options) -> Options {
    options.partition("main", Binding::new().wait(Wait::Spin))
}

#[test]
fn a_spinning_round_trip_makes_no_call_but_the_launch_and_a_resident_one_none() {
    let [launch, wait] = [(Call::Launch, 100), (Call::HostWait, 100)];
    assert_eq!(calls_of_100(|frames| round_trip!(frames,), |it| it), [launch, wait]);
    assert_eq!(calls_of_100(|frames| round_trip!(frames,), spinning), [launch]);
    assert_eq!(calls_of_100(|frames| round_trip!(frames, resident), spinning), [(Call::Ring, 100)]);
}

#[test]
fn fused_intermediates_get_no_memory() {
    let allocations = |fuse| census(round_trip!(1, fuse = fuse), |it| it).calls(Call::Allocate);
    // The ingress, the egress, and the sink's buffer.
    assert_eq!([true, false].map(allocations), [3, 4]);
}

/// Logs how much GPU work is unfinished each time that it has waited for a frame.
#[operator]
#[input(input: Frame<Pinned>)]
struct Gauge(Simulator, std::sync::mpsc::Sender<usize>);

impl Compute for Gauge {
    fn compute(&mut self, mut io: GaugePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        cx.read(&io.input.receive()?)?;
        Ok(self.1.send(self.0.census().pending)?)
    }
}

#[test]
fn the_other_slots_stay_busy_while_the_host_waits_for_a_frame() {
    for slots in [1, 2, 5] {
        let (simulator, (log, pending)) = (Simulator::lazy(), std::sync::mpsc::channel());
        let graph = graph! {
            let source = Source::<Pinned>::new(Contents::FRESH, 50, true);
            let member = step(false);
            let gauge = Gauge(simulator.clone(), log);
            source -> member -> gauge;
            region work: cuda_graph(slots = slots) { member }
        };
        graph.compile(simulator.options()).unwrap().run().unwrap();
        let expected = (0..50).rev().map(|to_come| to_come.min(slots - 1));
        assert_eq!(pending.iter().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}

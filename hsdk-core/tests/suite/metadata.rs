//! What samples say about themselves, and how that travels.

use std::time::{Duration, Instant};

use hsdk_core::prelude::*;

use crate::kit::*;

/// Sends frames whose every field differs from what an output would stamp.
#[operator(trigger = on_spin, complete_after = 5)]
#[output(output: Row, shape = [3], keep_contents)]
struct Camera(Log<Metadata>);

impl Compute for Camera {
    fn compute(&mut self, mut io: CameraPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut metadata = io.output.next_metadata();
        metadata.sequence += 50;
        metadata.frame_id += 700;
        metadata.capture_time += Duration::from_secs(9);
        metadata.flags = 1 << cx.index();
        self.0.push(metadata);
        let loan = io.output.loan()?;
        io.output.emit_with(loan, metadata)
    }
}

fn metadata<P: 'static>(log: &Log<Metadata>) -> Sink<P> {
    noting(log, |sample: Sample<P>| sample.metadata())
}

/// What a camera sends, and what arrives behind two steps: in a region, and then outside one.
fn through(last: impl Fn() -> Step<u32>) -> [(Vec<Metadata>, Vec<Metadata>); 2] {
    let (sent, received) = (Log::new(), Log::new());
    let captured = graph! {
        let camera = Camera(sent.clone());
        let first = affine(1, 0);
        let last = last();
        let sink = metadata::<Row>(&received);
        camera -> first -> last -> sink;
        region work: cuda_graph { first, last }
    };
    let direct = graph! {
        let camera = Camera(sent.clone());
        let first = affine(1, 0);
        let last = last();
        let sink = metadata::<Row>(&received);
        camera -> first -> last -> sink;
    };
    [captured, direct].map(|graph| {
        assert_eq!(counts(&run(graph), "sink").activations, 5);
        (sent.take(), received.take())
    })
}

#[test]
fn an_output_numbers_and_times_what_it_emits() {
    let (times, received) = (Log::new(), Log::new());
    let log = times.clone();
    run(graph! {
        let source = repeat(3, move |cx| {
            log.push(cx.time());
            Ok(())
        });
        let sink = metadata::<u64>(&received);
        source -> sink;
    });
    let fields = |it: Metadata| (it.sequence, it.frame_id, it.capture_time, it.flags);
    let expected = (0..3).zip(times.take()).map(|(index, time)| (index, index, time, 0));
    assert_eq!(Vec::from_iter(received.take().into_iter().map(fields)), Vec::from_iter(expected));
}

#[test]
fn metadata_follows_a_frame_through_capture_eligible_operators_and_regions() {
    for (sent, received) in through(|| affine(2, 0)) {
        assert_eq!(received, sent);
    }
}

#[test]
fn a_field_that_is_set_on_a_write_view_replaces_only_that_field() {
    let flagging = || {
        step(|gpu, input, output| {
            output.set_flags(0xf0);
            gpu.copy(input, output)
        })
    };
    for (mut sent, received) in through(flagging) {
        sent.iter_mut().for_each(|metadata| metadata.flags = 0xf0);
        assert_eq!(received, sent);
    }
}

#[test]
fn every_field_can_be_set_on_a_write_view() {
    let time = Instant::now();
    let stamping = || {
        step(move |gpu, input, output| {
            output.set_sequence(1);
            output.set_frame_id(2);
            output.set_capture_time(time);
            output.set_flags(3);
            gpu.copy(input, output)
        })
    };
    for it in through(stamping).into_iter().flat_map(|(_, received)| received) {
        assert_eq!((it.sequence, it.frame_id, it.capture_time, it.flags), (1, 2, time, 3));
    }
}

#[test]
fn a_join_follows_its_first_input() {
    #[operator(capture_eligible)]
    #[input(first: Row)]
    #[input(second: Row)]
    #[output(output: Row)]
    struct Sum;

    impl Capture for Sum {
        fn record(&self, io: SumPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map((io.first, io.second), io.output, |(a, b)| a + b)
        }
    }

    let (sent, received) = (Log::new(), Log::new());
    run(graph! {
        let other = feed(frames(5));
        let camera = Camera(sent.clone());
        let sum = Sum;
        let sink = metadata::<Row>(&received);
        other -> sum.second;
        camera -> sum.first;
        sum -> sink;
    });
    let sent = sent.take();
    assert_eq!((sent.len(), received.take()), (5, sent));
}

#[test]
fn a_region_without_an_ingress_stamps_each_launch() {
    #[operator(capture_eligible, trigger = on_spin, complete_after = 3)]
    #[output(output: Row, shape = [1])]
    struct Ones;

    impl Capture for Ones {
        fn record(&self, io: OnesPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.fill(io.output, 1)
        }
    }

    let received = Log::new();
    run(graph! {
        let source = Ones;
        let sink = metadata::<Row>(&received);
        source -> sink;
        region work: cuda_graph { source }
    });
    let received = received.take();
    assert_eq!(Vec::from_iter(received.iter().map(|it| it.frame_id)), [0, 1, 2]);
    assert!(received.is_sorted_by(|one, next| one.capture_time < next.capture_time));
}

#[test]
fn a_capture_eligible_source_stamps_the_beginning_of_its_activation() {
    #[operator(capture_eligible, trigger = on_spin, complete_after = 1)]
    #[output(output: Row, shape = [1])]
    struct Pattern(Log<Instant>);

    impl Capture for Pattern {
        fn record(&self, io: PatternPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            self.0.push(Instant::now());
            gpu.fill(io.output, 7)
        }
    }

    let (recorded, stamped) = (Log::new(), Log::new());
    let alone = graph! {
        let source = Pattern(recorded.clone());
        let sink = metadata::<Row>(&stamped);
        source -> sink;
    };
    // This profile records again in each activation.
    let in_region = graph! {
        let source = Pattern(recorded.clone());
        let sink = metadata::<Row>(&stamped);
        source -> sink;
        region work: cuda_graph, profile = research { source }
    };
    for graph in [alone, in_region] {
        run(graph);
        assert!(Some(stamped.take()[0].capture_time) <= recorded.take().pop());
    }
}

//! An application pushes samples into a running graph, and pulls them out.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hsdk_core::prelude::*;
use hsdk_core::{Outcome, Receiver, SendError, Sender};

use crate::kit::*;

/// An inlet that is wired straight to an outlet.
fn echo(capacity: usize) -> (Graph, Sender<u64>, Receiver<u64>) {
    let ((inlet, sender), (outlet, receiver)) = (Inlet::new(capacity), Outlet::new());
    let graph = graph! {
        let inlet = inlet;
        let outlet = outlet;
        inlet -> outlet;
    };
    (graph, sender, receiver)
}

#[test]
fn values_from_several_threads_all_arrive_and_dropping_the_sender_completes() {
    let (graph, sender, receiver) = echo(2);
    let session = start(graph);
    let reader = thread::spawn(|| Vec::from_iter(receiver.map(|number| *number)));
    thread::scope(|scope| {
        for parity in 0..2 {
            let sender = &sender;
            scope.spawn(move || (0..200).for_each(|it| sender.send(2 * it + parity).unwrap()));
        }
    });
    drop(sender);
    let (even, odd): (Vec<u64>, Vec<u64>) =
        reader.join().unwrap().iter().partition(|&it| it % 2 == 0);
    assert_eq!([even, odd], [0, 1].map(|first| Vec::<u64>::from_iter((first..400).step_by(2))));
    assert_eq!(session.wait().unwrap().outcome, Outcome::Completed);
}

#[test]
fn tensors_go_in_and_come_out_of_a_region() {
    let (inlet, sender) = TensorInlet::<u32, Dyn1>::new([3], 1);
    let (outlet, receiver) = Outlet::new();
    let session = start(graph! {
        let inlet = inlet;
        let upload = Upload::new();
        let member = affine(2, 0);
        let outlet = outlet;
        inlet -> upload -> member -> outlet;
        region work: cuda_graph { upload, member }
    });
    for (frame, doubled) in frames(20).into_iter().zip(frames_after(20, |x| 2 * x)) {
        assert!(receiver.try_receive().is_none());
        sender.send(frame).unwrap();
        assert_eq!(receiver.receive().unwrap().to_vec().unwrap(), doubled);
    }
    drop(sender);
    assert!(receiver.receive().is_none());
    assert_eq!(session.wait().unwrap().regions[0].launches, 20);
}

#[test]
fn a_refused_item_is_handed_back_with_the_reason() {
    let (inlet, sender) = TensorInlet::<u8, Dyn2>::new([2, 2], 1);
    assert!(matches!(sender.send(vec![1; 3]), Err(SendError::WrongLength(it)) if it == [1; 3]));
    sender.try_send(vec![2; 4]).unwrap();
    assert!(matches!(sender.try_send(vec![3; 4]), Err(SendError::Full(it)) if it == [3; 4]));
    drop(inlet);
    assert!(matches!(sender.send(vec![4; 4]), Err(SendError::Closed(it)) if it == [4; 4]));
}

#[test]
fn completion_emits_what_an_inlet_has_accepted() {
    let (graph, sender, receiver) = echo(10);
    (0..10).for_each(|number| sender.send(number).unwrap());
    let session = start(graph);
    session.control().request_completion();
    assert_eq!(Vec::from_iter(receiver.map(|number| *number)), Vec::from_iter(0..10));
    assert!(matches!(sender.send(10), Err(SendError::Closed(10))));
    assert_eq!(session.wait().unwrap().outcome, Outcome::Completed);
}

#[test]
fn a_stop_releases_a_waiting_sender() {
    let (graph, sender, receiver) = echo(1);
    let session = start(graph);
    let writer = thread::spawn(move || (0..).find_map(|number| sender.send(number).err()));
    assert_eq!(*receiver.receive().unwrap(), 0);
    session.stop().unwrap();
    assert!(matches!(writer.join().unwrap(), Some(SendError::Closed(_))));
}

#[test]
fn a_receiver_ends_when_its_graph_is_stopped_or_never_runs() {
    let (graph, _sender, receiver) = echo(1);
    let (session, reader) = (start(graph), thread::spawn(|| receiver.count()));
    session.stop().unwrap();
    assert_eq!(reader.join().unwrap(), 0);

    let (graph, _sender, receiver) = echo(1);
    drop(graph);
    assert_eq!(receiver.count(), 0);
}

#[test]
fn dropping_the_receiver_ends_what_feeds_only_it() {
    let (outlet, receiver) = Outlet::<u64>::new();
    let session = start(graph! {
        let source = ENDLESS;
        let outlet = outlet;
        source -> outlet;
    });
    assert_eq!(Vec::from_iter(receiver.take(3).map(|number| *number)), [0, 1, 2]);
    let report = session.wait().unwrap();
    assert_eq!((report.outcome, counts(&report, "source").cut_short), (Outcome::CutShort, true));
}

#[test]
fn an_application_that_is_busy_with_a_sample_does_not_stall_a_dropping_edge() {
    /// Sends a frame for each post, and says so.
    #[operator(trigger = on_notified(self.0))]
    #[output(output: Row, shape = [1], keep_contents)]
    struct Camera(Notifier, mpsc::Sender<()>);

    impl Compute for Camera {
        fn compute(&mut self, mut io: CameraPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let loan = io.output.loan()?;
            io.output.emit(loan)?;
            Ok(self.1.send(())?)
        }
    }

    let (posts, (tell, sent)) = (Notifier::new(1), mpsc::channel());
    let (outlet, receiver) = Outlet::new();
    let session = start(graph! {
        let camera = Camera(posts.clone(), tell);
        let outlet = outlet;
        camera -[when_full = drop_oldest]-> outlet;
    });
    let shoot = || posts.post().map(|()| expect(&sent)).unwrap();
    shoot();
    let _in_hand = receiver.receive().unwrap();
    (1..10).for_each(|_| shoot());
    session.control().request_completion();
    assert_eq!(Vec::from_iter(receiver.map(|frame| frame.metadata().frame_id)), [1, 9]);
}

/// Sends a frame for each post, through the one slot of an egress.
#[operator(capture_eligible, trigger = on_notified(self.0))]
#[output(output: Row, shape = [1])]
struct Shutter(Notifier);

impl Capture for Shutter {
    fn record(&self, io: ShutterPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.fill(io.output, 7)
    }
}

fn shutter(posts: &Notifier, stall_timeout: Duration) -> (hsdk_core::Session, Receiver<Row>) {
    let (outlet, receiver) = Outlet::new();
    let graph = graph! {
        let shutter = Shutter(posts.clone());
        let outlet = outlet;
        shutter -> outlet;
        region work: cuda_graph { shutter }
    };
    (graph.compile(options().stall_timeout(stall_timeout)).unwrap().start().unwrap(), receiver)
}

#[test]
fn keeping_a_sample_is_no_stall_while_its_source_is_not_due() {
    let posts = Notifier::new(1);
    let (session, receiver) = shutter(&posts, Duration::ZERO);
    posts.post().unwrap();
    let _kept = receiver.receive().unwrap();
    thread::sleep(Duration::from_millis(100));
    session.control().request_completion();
    assert_eq!(session.wait().unwrap().outcome, Outcome::Completed);
}

#[test]
fn an_application_that_polls_does_not_hide_a_stall() {
    let posts = Notifier::new(2);
    let (session, receiver) = shutter(&posts, Duration::from_millis(500));
    (0..2).for_each(|_| posts.post().unwrap());
    let _kept = receiver.receive().unwrap();
    let (waiter, began) = (thread::spawn(|| session.wait()), Instant::now());
    while !waiter.is_finished() {
        assert!(began.elapsed() < Duration::from_mins(2), "the stall is found");
        assert!(receiver.try_receive().is_none());
        let _ = posts.post();
        thread::sleep(Duration::from_millis(1));
    }
    assert_fails(waiter.join().unwrap(), 309, &["region `work` waits for a slot"]);
}

#[test]
fn a_receiver_tells_an_empty_outlet_from_an_ended_one() {
    let ((inlet, sender), (outlet, receiver)) = (Inlet::<u8>::new(1), Outlet::new());
    let session = start(graph! {
        let inlet = inlet;
        let outlet = outlet;
        inlet -> outlet;
    });
    assert!(receiver.try_receive().is_none() && !receiver.has_ended());
    sender.send(7).unwrap();
    drop(sender);
    session.wait().unwrap();
    assert!(!receiver.has_ended());
    assert_eq!(receiver.try_receive().as_deref(), Some(&7));
    assert!(receiver.has_ended());
}

#[test]
fn a_stop_releases_an_operator_that_waits_at_an_inlet_of_its_own_graph() {
    let ((inlet, sender), (full, is_full)) = (Inlet::<u64>::new(1), mpsc::channel());
    // Its partition is the inlet's, so nothing but the stop can end the second `send`.
    let session = start(graph! {
        let inlet = inlet;
        let feedback = repeat(1, move |_| {
            sender.send(1)?;
            full.send(())?;
            assert!(matches!(sender.send(2), Err(SendError::Closed(2))));
            Ok(())
        });
    });
    expect(&is_full);
    session.control().request_stop();
    let report = session.wait_timeout(Duration::from_mins(1)).unwrap();
    assert_eq!(report.outcome, Outcome::Stopped);
}

#[test]
fn a_stop_counts_and_drops_what_an_inlet_has_accepted() {
    let ((inlet, sender), alive) = (Inlet::new(100), Arc::new(()));
    (0..100).for_each(|_| sender.send(alive.clone()).unwrap());
    let report = run(graph! {
        let inlet = inlet;
        let sink = sink::<Arc<()>>(|_, cx| {
            cx.request_stop();
            Ok(())
        });
        inlet -> sink;
    });
    let (inlet, sink) = (counts(&report, "inlet"), counts(&report, "sink"));
    assert_eq!(inlet.discarded + sink.discarded + sink.activations, 100);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_stop_does_not_fail_an_activation_that_sends_to_an_inlet_with_room() {
    let (inlet, sender) = Inlet::<u64>::new(1);
    let report = run(graph! {
        let inlet = inlet;
        let feedback = repeat(1, move |cx| {
            cx.request_stop();
            Ok(sender.send(1)?)
        });
    });
    assert_eq!((report.outcome, counts(&report, "inlet").discarded), (Outcome::Stopped, 1));
}

#[test]
fn a_failed_start_up_releases_a_sender_for_which_a_stop_hook_waits() {
    /// Its thread sends for as long as it can.
    #[operator(trigger = on_clock(HOUR))]
    struct Driver(Option<Sender<u64>>, Option<thread::JoinHandle<()>>);

    impl Compute for Driver {
        fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            let sender = self.0.take().ok_or("it has no sender")?;
            self.1 = Some(thread::spawn(move || while sender.send(1).is_ok() {}));
            Ok(())
        }

        fn compute(&mut self, _: DriverPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Err("it is never run".into())
        }

        fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            self.1.take().ok_or("it has no thread")?.join().or(Err("its thread panicked".into()))
        }
    }

    let (inlet, sender) = Inlet::<u64>::new(1);
    let graph = graph! {
        let inlet = inlet;
        let sound = Driver(Some(sender), None);
        let broken = Driver(None, None);
        broken depends_on sound;
    };
    assert_fails(try_run(graph, options()), 310, &["`broken` failed in `start`"]);
}

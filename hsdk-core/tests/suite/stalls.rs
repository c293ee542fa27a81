//! A wait that cannot end is an error that names it, and one that is only long is not.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Outcome, SendError, Session, testing};

use crate::kit::*;

const TIMEOUT: Duration = Duration::from_millis(100);

/// Long enough for several verdicts.
const LONG: Duration = Duration::from_millis(1200);

fn impatient(graph: Graph) -> Session {
    graph.compile(options().stall_timeout(TIMEOUT)).unwrap().start().unwrap()
}

#[operator(trigger = on_clock(self.0))]
struct Heartbeat(Duration);

impl Compute for Heartbeat {
    fn compute(&mut self, _: HeartbeatPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_deadlock_is_found_beside_all_that_keeps_a_graph_alive() {
    #[operator]
    #[input(input: u64)]
    #[output(output: u64)]
    struct Nothing;

    impl Compute for Nothing {
        fn compute(&mut self, _: NothingPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    #[operator(trigger = on_all)]
    #[input(left: u64)]
    #[input(right: u64)]
    #[input(hint: u64, optional, select = latest)]
    struct Join;

    impl Compute for Join {
        fn compute(&mut self, _: JoinPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    let (inlet, _sender) = Inlet::<u64>::new(1);
    let graph = graph! {
        let source = ENDLESS;
        let nothing = Nothing;
        let join = Join;
        let idle = inlet;
        let heartbeat = Heartbeat(Duration::from_millis(1));
        let busy = repeat(u64::MAX, |_| { thread::yield_now(); Ok(()) });
        source -> nothing -> join.left;
        source -> join.right;
        idle -> join.hint;
        partition far { nothing, heartbeat }
        partition near { source, join, idle, busy }
    };
    let message = try_run(graph, options().stall_timeout(HOUR)).unwrap_err().to_string();
    let waits = "`nothing` waits for a sample on `input`; `source` waits for room in a queue of output `output`; \
        `join` waits for a sample on `left`";
    assert_eq!(message, format!("[HSDK0309] the graph can make no more progress: {waits}"));
}

#[test]
fn a_thread_that_waits_for_the_end_with_a_handle_in_hand_is_told_which() {
    let (inlet, _sender) = Inlet::<u64>::new(1);
    let held = testing::run(graph! { let source = inlet; }, options().stall_timeout(TIMEOUT));
    assert_fails(held, 309, &["`source` waits for its `Sender`", "waits for the end of the run"]);

    let (outlet, _receiver) = Outlet::new();
    let session = impatient(graph! { let source = Count(2); let sink = outlet; source -> sink; });
    assert_fails(session.wait(), 309, &["`sink` waits for its `Receiver`"]);
}

#[test]
fn a_sender_that_must_receive_first_is_told_so() {
    let ((inlet, sender), (outlet, _receiver)) = (Inlet::<u64>::new(1), Outlet::new());
    let _session = impatient(graph! { let source = inlet; let sink = outlet; source -> sink; });
    let Err(SendError::Stalled(3, error)) = (0..9).try_for_each(|it| sender.send(it)) else {
        panic!("it is not stalled")
    };
    assert_fails::<()>(Err(error), 309, &["`sink` waits for its `Receiver`", "waits at `source`"]);
}

fn behind_a_region() -> (Session, hsdk_core::Receiver<Row>) {
    let (outlet, receiver) = Outlet::new();
    let session = impatient(graph! {
        let source = feed(frames(2));
        let member = affine(1, 0);
        let sink = outlet;
        let heartbeat = Heartbeat(Duration::from_millis(5));
        source -> member -> sink;
        region work: cuda_graph { member }
        background heartbeat;
    });
    (session, receiver)
}

#[test]
fn a_receiver_that_keeps_the_only_slot_is_told_so() {
    let (session, receiver) = behind_a_region();
    let _kept = receiver.receive().unwrap();
    assert!(receiver.receive().is_none());
    assert_fails(session.wait(), 309, &["region `work` waits for a slot", "waits at `sink`"]);
}

#[test]
fn an_operator_that_fills_an_inlet_of_its_own_partition_is_named() {
    let (inlet, sender) = Inlet::<u64>::new(1);
    let session = impatient(graph! {
        let inlet = inlet;
        let feedback = repeat(1, move |_| Ok((0..2).try_for_each(|it| sender.send(it))?));
    });
    assert_fails(session.wait(), 309, &["`feedback` waits at `inlet`"]);
}

#[test]
fn a_slow_application_is_no_deadlock() {
    // It keeps the only slot, on the thread that started the run.
    let keeps = thread::spawn(|| {
        let (session, receiver) = behind_a_region();
        let taken = receiver.map(|_kept| thread::sleep(LONG / 2)).count();
        (taken, session.wait().unwrap().outcome)
    });

    // Its sender goes to a thread that was there before it.
    let pool = thread::spawn(|| {
        let (give, given) = mpsc::channel::<hsdk_core::Sender<u64>>();
        let worker = thread::spawn(move || {
            given.recv().map(|sender| (thread::sleep(LONG), sender.send(0).is_ok()).1)
        });
        let (inlet, sender) = Inlet::new(1);
        give.send(sender).unwrap();
        impatient(graph! { let source = inlet; }).wait().unwrap();
        worker.join().unwrap()
    });

    // Its handles have moved to a thread that is slow to begin, while this one waits.
    let ((inlet, sender), (outlet, receiver)) = (Inlet::<u64>::new(1), Outlet::new());
    sender.send(0).unwrap();
    let late = thread::spawn(move || {
        thread::sleep(LONG);
        sender.send(1).unwrap();
        drop(sender);
        receiver.count()
    });
    let report = impatient(graph! { let source = inlet; let sink = outlet; source -> sink; })
        .wait()
        .unwrap();
    assert_eq!(
        [(late.join().unwrap(), report.outcome), keeps.join().unwrap()],
        [(2, Outcome::Completed); 2]
    );
    assert_eq!(pool.join().unwrap(), Ok(true));
}

#[test]
fn a_slow_thread_to_which_an_operator_gives_its_samples_is_no_deadlock() {
    let (sender, samples) = mpsc::channel::<Sample<Row>>();
    let slow = thread::spawn(|| samples.into_iter().map(|_kept| thread::sleep(LONG / 2)).count());
    let session = impatient(graph! {
        let source = feed(frames(2));
        let member = affine(1, 0);
        let sink = sink(move |it, _| Ok(sender.send(it)?));
        source -> member -> sink;
        region work: cuda_graph { member }
    });
    assert_eq!((session.wait().unwrap().outcome, slow.join().unwrap()), (Outcome::Completed, 2));
}

#[test]
fn an_operator_of_another_session_may_have_the_handle() {
    let ((inlet, sender), posts) = (Inlet::<u64>::new(1), Notifier::new(1));
    let mut sender = Some(sender);
    let other = start(graph! {
        let posted = Posted(posts.clone());
        let bridge = sink::<u64>(move |it, _| Ok(sender.take().ok_or("used up")?.send(*it)?));
        posted -> bridge;
    });
    let session = impatient(graph! { let source = inlet; });
    assert_fails(session.wait_timeout(LONG), 312, &["has been stopped"]);
    drop((posts, other));
}

#[test]
fn compute_sees_that_a_stop_or_its_completion_is_pending() {
    for completes in [false, true] {
        let (entered, has_entered) = mpsc::channel();
        let session = start(graph! {
            let camera = repeat(u64::MAX, move |cx| {
                assert!(!cx.is_stopping());
                entered.send(())?;
                while !cx.is_stopping() {
                    thread::sleep(Duration::from_millis(1));
                }
                Ok(())
            });
        });
        expect(&has_entered);
        let report = if completes {
            session.control().request_completion();
            session.wait()
        } else {
            session.stop()
        };
        assert_eq!(
            report.unwrap().outcome,
            if completes { Outcome::Completed } else { Outcome::Stopped }
        );
    }
}

#[test]
fn a_stop_gives_up_on_a_stuck_operator_and_names_it() {
    for ends in [Session::stop, |it: Session| {
        it.control().request_stop();
        it.wait()
    }] {
        let ((entered, has_entered), (_driver, frames)) = (mpsc::channel(), mpsc::channel());
        let session = impatient(graph! {
            let camera = repeat(1, move |_| { entered.send(())?; Ok(frames.recv()?) });
        });
        expect(&has_entered);
        assert_fails(ends(session), 312, &["does not stop", "`camera` is in an activation"]);
    }
}

#[test]
fn the_report_names_an_operator_that_starves_its_partition() {
    let slow = || {
        repeat(u64::MAX, |_| {
            thread::sleep(Duration::from_millis(50));
            Ok(())
        })
    };
    let fast = || Heartbeat(Duration::from_millis(5));
    let together = start(graph! { let slow = slow(); let fast = fast(); });
    let apart = start(graph! { let slow = slow(); let fast = fast(); auto_partition_remaining; });
    let starving = |session: &Session| {
        let report = session.control().report();
        assert!(!counts(&report, "fast").starves_partition);
        assert_eq!(
            report.to_string().contains("`slow` starves"),
            counts(&report, "slow").starves_partition
        );
        counts(&report, "slow").starves_partition
    };
    let looks = (0..1000).map(|_| {
        thread::sleep(TIMEOUT);
        [starving(&together), starving(&apart)]
    });
    assert_eq!(looks.into_iter().find(|&it| it != [false; 2]), Some([true, false]));
}

#[test]
fn the_report_names_an_operator_for_which_an_inlet_refuses_frames() {
    let (inlet, sender) = Inlet::<u64>::new(1);
    let session = start(graph! {
        let camera = inlet;
        let slow = sink::<u64>(|_, _| { thread::sleep(Duration::from_millis(50)); Ok(()) });
        camera -[when_full = drop_oldest]-> slow;
    });
    eventually(|| {
        let _ = sender.try_send(0);
        counts(&session.control().report(), "slow").starves_partition
    });
}

//! The order of hooks across partitions, `depends_on`, restarts and live parameters.

use std::sync::mpsc;
use std::thread;

use hsdk_core::prelude::*;

use crate::kit::*;

/// Logs its hooks, which must run on its partition's thread, and passes numbers on.
#[operator]
#[input(input: u64)]
#[output(output: u64)]
struct Traced {
    name: &'static str,
    partition: &'static str,
    calls: Log<String>,
    is_started: bool,
    /// It fails to start once it has been started this often.
    starts_left: u32,
}

fn traced(name: &'static str, partition: &'static str, calls: &Log<String>) -> Traced {
    Traced { name, partition, calls: calls.clone(), is_started: false, starts_left: u32::MAX }
}

impl Traced {
    fn note(&self, hook: &str) {
        assert_eq!(thread::current().name(), Some(self.partition));
        self.calls.push(format!("{hook} {}", self.name));
    }
}

impl Compute for Traced {
    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.note("setup");
        Ok(())
    }

    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.note("start");
        self.starts_left = self.starts_left.checked_sub(1).ok_or("the device is gone")?;
        self.is_started = true;
        Ok(())
    }

    fn compute(&mut self, mut io: TracedPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        assert!(self.is_started);
        io.output.emit(*io.input.receive()?)
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.note("stop");
        self.is_started = false;
        Ok(())
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        self.note("drop");
    }
}

/// The names for which a hook was called, in order.
fn names(calls: &[String], hook: &str) -> String {
    calls.iter().filter_map(|call| call.strip_prefix(hook)).map(str::trim).collect()
}

/// Sends fifty numbers through `a`, `b` and `c`, and asks for a restart on the way. `a` depends on
/// `c`, against the flow.
fn restarting(target: Option<&'static str>, c_starts: u32) -> (Graph, Log<String>, Log<u64>) {
    let (calls, received) = (Log::new(), Log::new());
    let (log, mut c) = (received.clone(), traced("c", "two", &calls));
    c.starts_left = c_starts;
    let graph = graph! {
        let source = Count(50);
        let c = c;
        let b = traced("b", "two", &calls);
        let a = traced("a", "one", &calls);
        let sink = sink::<u64>(move |number, cx| {
            log.push(*number);
            target.filter(|_| *number == 10).map_or(Ok(()), |name| cx.request_restart(name))
        });
        source -> a -> b -> c -> sink;
        partition one { source, a }
        partition two { b, c, sink }
        restartable a;
        restartable c;
        a depends_on c;
    };
    (graph, calls, received)
}

#[test]
fn hooks_follow_depends_on_and_otherwise_the_flow_across_partitions() {
    let (graph, calls, _) = restarting(None, 1);
    run(graph);
    let calls = calls.take();
    let expected = "setup b, setup c, setup a, start b, start c, start a, stop a, stop c, stop b";
    assert_eq!(calls[..9].join(", "), expected);
    assert_eq!(names(&calls[9..], "drop").len(), 3);
}

#[test]
fn a_restart_takes_the_dependents_along_and_loses_no_sample() {
    for (target, cycle, restarts) in
        [("c", "stop a, stop c, start c, start a", [1, 0, 1]), ("a", "stop a, start a", [1, 0, 0])]
    {
        let (graph, calls, received) = restarting(Some(target), 2);
        let report = run(graph);
        let calls = calls.take();
        assert_eq!(calls[6..calls.len() - 6].join(", "), cycle);
        assert_eq!(received.take(), Vec::from_iter(0..50));
        assert_eq!(["a", "b", "c"].map(|name| counts(&report, name).restarts), restarts);
        assert_eq!(counts(&report, target).activations, 50);
    }
}

#[test]
fn a_restart_that_fails_ends_the_run_and_stops_nothing_twice() {
    let (graph, calls, _) = restarting(Some("c"), 1);
    assert_fails(try_run(graph, options()), 310, &["`c` failed in `start`", "device is gone"]);
    assert_eq!(names(&calls.take(), "stop"), "acb");
}

/// Restarts itself, and then waits in `start` until the run ends.
#[operator(trigger = on_spin)]
struct Reconnecting {
    waiting: mpsc::Sender<()>,
    has_run: bool,
    answers: hsdk_core::Receiver<u64>,
}

impl Compute for Reconnecting {
    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        if self.has_run {
            self.waiting.send(())?;
            self.answers.receive().ok_or("no answer")?;
        }
        Ok(())
    }

    fn compute(&mut self, _: ReconnectingPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.has_run = true;
        cx.request_restart("link")
    }
}

#[test]
fn a_failure_is_told_before_that_of_the_restart_which_it_cuts_short() {
    let ((waiting, is_waiting), (outlet, answers)) = (mpsc::channel(), Outlet::new());
    let graph = graph! {
        let silent = silent();
        let outlet = outlet;
        let link = Reconnecting { waiting, has_run: false, answers };
        let culprit = repeat(u64::MAX, move |_| match is_waiting.try_recv() {
            Ok(()) => Err("unplugged".into()),
            Err(_) => Ok(()),
        });
        silent -> outlet;
        restartable link;
        auto_partition_remaining;
    };
    let error = try_run(graph, options()).unwrap_err();
    assert_eq!(
        error.diagnostics().map(|(_, message)| message).collect::<Vec<_>>(),
        ["operator `culprit` failed: unplugged", "operator `link` failed in `start`: no answer"]
    );
}

#[test]
fn only_a_restartable_operator_restarts() {
    let (graph, ..) = restarting(Some("b"), 1);
    assert_fails(try_run(graph, options()), 310, &["`sink`", "`restartable b;`"]);
}

#[test]
fn another_thread_restarts_a_regions_producer_again_and_again() {
    let (sender, received) = mpsc::channel();
    let (inlet, input) = TensorInlet::<u32, Dyn1, Device>::new([3], 4);
    let session = start(graph! {
        let source = inlet;
        let member = affine(2, 0);
        let sink = sink::<Row>(move |sample, cx| Ok(sender.send(cx.download(sample)?)?));
        source -> member -> sink;
        region work: cuda_graph { member }
        partition input { source }
        auto_partition_remaining;
        restartable source;
    });
    for (done, frame) in (0..).zip(frames(20)) {
        // Or the request would join the one before.
        while counts(&session.control().report(), "source").restarts < done {
            assert!(!session.is_finished());
            thread::yield_now();
        }
        session.control().request_restart("source").unwrap();
        input.send(frame).unwrap();
    }
    drop(input);
    let report = session.wait().unwrap();
    assert_eq!(Vec::from_iter(received), frames_after(20, |x| 2 * x));
    assert_eq!((counts(&report, "source").restarts, report.regions[0].captures), (20, 1));
}

#[test]
fn an_operators_expressions_are_evaluated_again_after_a_restart() {
    /// Each `start` brings a new notifier with two posts, and allows two more activations.
    #[operator(trigger = on_notified(self.posts), complete_after = 2 * self.starts)]
    #[output(output: u64)]
    struct Reopening {
        posts: Notifier,
        starts: u64,
    }

    impl Compute for Reopening {
        fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            (self.posts, self.starts) = (Notifier::new(2), self.starts + 1);
            Ok((0..2).try_for_each(|_| self.posts.post())?)
        }

        fn compute(&mut self, mut io: ReopeningPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if cx.index() == 1 {
                cx.request_restart("source")?;
            }
            io.output.emit(self.starts)
        }
    }

    let received = Log::new();
    run(graph! {
        let source = Reopening { posts: Notifier::new(1), starts: 0 };
        let sink = numbers(&received);
        source -> sink;
        restartable source;
    });
    assert_eq!(received.take(), [1, 1, 2, 2]);
}

#[test]
fn an_activation_sees_every_earlier_set_of_a_live_parameter() {
    let (gain, posts, (sender, seen)) = (Live::new(0), Notifier::new(1), mpsc::channel());
    let read = gain.clone();
    let _session = start(graph! {
        let source = Posted(posts.clone());
        let sink = sink::<u64>(move |_, cx| Ok(sender.send(cx.live(&read))?));
        source -> sink;
    });
    for value in [3, 1, 4] {
        gain.set(value);
        posts.post().unwrap();
        assert_eq!(expect(&seen), value);
    }
}

/// Asks a hundred times for the restart of `a`, and then ends its activation with `ending`.
fn with_watchdog(ending: fn(&mut Activation<'_>) -> Result<()>) -> (Result<(), Error>, String) {
    let calls = Log::new();
    let graph = graph! {
        let watchdog = repeat(1, move |cx| {
            (0..100).try_for_each(|_| cx.request_restart("a"))?;
            ending(cx)
        });
        let a = traced("a", "main", &calls);
        watchdog -> a;
        restartable a;
    };
    (try_run(graph, options()).map(drop), names(&calls.take(), "start"))
}

#[test]
fn a_request_joins_one_that_is_still_waiting() {
    let (result, starts) = with_watchdog(|_| Ok(()));
    // The first restart may begin, but cannot get on, while the others are asked for.
    assert!(result.is_ok() && ["aa", "aaa"].contains(&&*starts), "{result:?} {starts}");
}

#[test]
fn nothing_is_started_again_once_the_run_is_to_end() {
    let (result, starts) = with_watchdog(|_| panic!("rabid"));
    assert_fails(result, 310, &["`watchdog`", "rabid"]);
    assert_eq!(starts, "a");

    let (result, starts) = with_watchdog(|cx| {
        cx.request_stop();
        Ok(())
    });
    assert_eq!((result.is_ok(), &*starts), (true, "a"));
}

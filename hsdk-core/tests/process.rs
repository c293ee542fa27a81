//! What shows only from outside a process: signals, and standard error. Each test runs again as its own child.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use hsdk_core::prelude::*;

const CHILD: &str = "HSDK_TEST_CHILD";

fn host() -> Options {
    Options::new().backend(Backend::Host)
}

/// In the child, runs the program and exits.
fn as_child(program: impl FnOnce() -> Result<()>) -> Child {
    if std::env::var_os(CHILD).is_some() {
        program().unwrap();
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(CHILD, "1");
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn warnings(child: Child) -> Vec<String> {
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    let text = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{text}");
    text.lines().map(String::from).collect()
}

/// Says when it runs and when it stops, and takes this long for each activation.
#[operator(trigger = on_spin)]
struct Recorder(Duration);

impl Compute for Recorder {
    fn compute(&mut self, _: RecorderPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() == 0 {
            println!("\nsays running");
        }
        thread::sleep(self.0);
        Ok(())
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        println!("says stopped");
        Ok(())
    }
}

fn record(pause: Duration) -> Result<()> {
    let report = graph! { let recorder = Recorder(pause); }.compile(host())?.run()?;
    println!("says {}", report.outcome);
    Ok(())
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: it touches no memory, and the child has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id().try_into().unwrap(), signal) }, 0);
}

fn said(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.filter_map(|line| Some(line.strip_prefix("says ")?.to_owned()))
}

/// Also where this test itself was started with them ignored.
fn with_default_signals() {
    // SAFETY: the default needs no handler.
    let reset = |it| _ = unsafe { libc::signal(it, libc::SIG_DFL) };
    [libc::SIGINT, libc::SIGTERM].into_iter().for_each(reset);
}

#[test]
fn a_signal_ends_a_run_in_order_and_afterwards_the_process() {
    for number in [libc::SIGINT, libc::SIGTERM] {
        let mut child = as_child(|| {
            with_default_signals();
            record(Duration::from_millis(1))?;
            record(Duration::from_millis(1))?;
            thread::park();
            Err("it has outlived the signal".into())
        });
        let mut said = said(&mut child);
        // The second run catches the other signal, so that this one's handler has to be taken away.
        for sent in [number, libc::SIGINT + libc::SIGTERM - number] {
            assert_eq!(said.next().unwrap(), "running");
            signal(&child, sent);
            assert_eq!(said.by_ref().take(2).collect::<Vec<_>>(), ["stopped", "interrupted"]);
        }
        signal(&child, number);
        assert_eq!(child.wait().unwrap().signal(), Some(number));
    }
}

#[test]
fn a_second_signal_ends_a_process_whose_run_does_not_end() {
    let mut child = as_child(|| {
        with_default_signals();
        record(Duration::from_hours(1))
    });
    let (mut said, mut warnings) =
        (said(&mut child), BufReader::new(child.stderr.take().unwrap()).lines());
    assert_eq!(said.next().unwrap(), "running");
    signal(&child, libc::SIGINT);
    assert!(warnings.next().unwrap().unwrap().starts_with("hsdk: interrupted"));
    signal(&child, libc::SIGINT);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn a_handler_of_the_application_is_left_alone() {
    extern "C" fn leave(_: i32) {
        // SAFETY: a handler may call it.
        unsafe { libc::_exit(42) }
    }

    let mut child = as_child(|| {
        // SAFETY: the handler is fit to be one.
        unsafe { libc::signal(libc::SIGTERM, leave as *const () as libc::sighandler_t) };
        record(Duration::from_millis(1))
    });
    let mut said = said(&mut child);
    assert_eq!(said.next().unwrap(), "running");
    signal(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(42));
}

#[test]
fn a_dropped_session_prints_its_failure_and_a_sound_one_nothing() {
    #[operator]
    #[input(input: u32)]
    #[output(output: u32)]
    struct Decode;

    impl Compute for Decode {
        fn compute(&mut self, mut io: DecodePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            match *io.input.receive()? {
                3 => Err("corrupt frame".into()),
                frame => io.output.emit(frame),
            }
        }
    }

    let warnings = warnings(as_child(|| {
        for frames in [3, 10] {
            let (outlet, results) = Outlet::new();
            let graph = graph! {
                let source = (0..frames).collect::<Inlet<u32>>();
                let decode = Decode;
                let sink = outlet;
                source -> decode -> sink;
            };
            let _session = graph.compile(host())?.start()?;
            results.for_each(drop);
        }
        Ok(())
    }));
    assert!(
        matches!(&warnings[..], [only] if only.ends_with("operator `decode` failed: corrupt frame")),
        "{warnings:?}"
    );
}

#[test]
fn a_long_wait_is_told_once_and_goes_on() {
    let child = as_child(|| {
        let (outlet, results) = Outlet::new();
        let graph = graph! { let source = (0..9).collect::<Inlet<u32>>(); let sink = outlet; source -> sink; };
        let session = graph.compile(host().stall_timeout(Duration::from_millis(50)))?.start()?;
        let pause = || thread::sleep(Duration::from_millis(1500));
        pause();
        assert_eq!(
            results
                .enumerate()
                .inspect(|(index, _)| if *index == 0 {
                    pause();
                })
                .count(),
            9
        );
        Ok(session.wait().map(drop)?)
    });
    let waits = "`source` waits for room in a queue of output `output`; \
        `sink` waits for its `Receiver` to take a sample, or to be dropped";
    assert_eq!(warnings(child), [format!("hsdk: still waiting after 50ms: {waits}")]);
}

#[test]
fn a_long_activation_is_told_once() {
    #[operator(trigger = on_spin)]
    struct Slow;

    impl Compute for Slow {
        fn compute(&mut self, _: SlowPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            thread::sleep(Duration::from_secs(3));
            cx.finish();
            Ok(())
        }
    }

    let warnings = warnings(as_child(|| {
        let plan =
            graph! { let slow = Slow; }.compile(host().stall_timeout(Duration::from_millis(50)))?;
        Ok(plan.run().map(drop)?)
    }));
    assert!(
        matches!(&warnings[..], [only] if only.contains("`slow` is in an activation")),
        "{warnings:?}"
    );
}

#[test]
fn neither_a_clock_behind_an_idle_inlet_nor_a_false_condition_waits_in_silence() {
    #[operator(trigger = on_clock(Duration::from_millis(5)))]
    #[input(input: u32)]
    struct Display;

    #[operator(trigger = on_spin(false))]
    struct Never;

    impl Compute for Display {
        fn compute(&mut self, _: DisplayPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    impl Compute for Never {
        fn compute(&mut self, _: NeverPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    let warnings = warnings(as_child(|| {
        let (inlet, _sender) = Inlet::<u32>::new(1);
        for graph in [
            graph! { let source = inlet; let display = Display; source -> display; },
            graph! { let never = Never; },
        ] {
            let session =
                graph.compile(host().stall_timeout(Duration::from_millis(50)))?.start()?;
            session.wait_timeout(Duration::from_secs(2)).unwrap_err();
        }
        Ok(())
    }));
    let [inlet, spin] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(
        inlet.contains("`source` waits for its `Sender`")
            && spin.contains("`never` waits for something"),
        "{warnings:?}"
    );
}

#[test]
fn a_signal_ends_a_start_up_that_does_not_end() {
    #[operator(trigger = on_spin)]
    struct Unplugged;

    impl Compute for Unplugged {
        fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
            println!("\nsays starting");
            thread::sleep(Duration::from_mins(1));
            Ok(())
        }

        fn compute(&mut self, _: UnpluggedPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    let mut child = as_child(|| {
        with_default_signals();
        Ok(graph! { let camera = Unplugged; }.compile(host())?.run().map(drop)?)
    });
    let mut said = said(&mut child);
    assert_eq!(said.next().unwrap(), "starting");
    signal(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_signal_ends_an_inlet_that_was_made_from_an_iterator() {
    #[operator]
    #[input(input: u32)]
    struct Slow;

    impl Compute for Slow {
        fn compute(&mut self, mut io: SlowPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            if *io.input.receive()? == 0 {
                println!("\nsays running");
            }
            thread::sleep(Duration::from_millis(10));
            Ok(())
        }
    }

    let mut child = as_child(|| {
        with_default_signals();
        let graph = graph! { let source = (0..3000_u32).collect::<Inlet<_>>(); let slow = Slow; source -> slow; };
        let report = graph.compile(host())?.run()?;
        let [source, slow] = ["source", "slow"].map(|it| report.operator(it).unwrap());
        println!(
            "says {} {} {}",
            report.outcome,
            source.discarded > 0,
            source.discarded + slow.activations
        );
        Ok(())
    });
    let mut said = said(&mut child);
    assert_eq!(said.next().unwrap(), "running");
    signal(&child, libc::SIGINT);
    assert_eq!(said.next().unwrap(), "interrupted true 3000");
    assert!(child.wait().unwrap().success());
}

/// Beside other tests, their threads would be taken to have the handle.
#[test]
fn an_operator_that_shares_a_handle_with_the_application_is_waited_for() {
    #[operator(trigger = on_clock(Duration::from_millis(1500)))]
    struct SendsLate(Arc<hsdk_core::Sender<u64>>);

    impl Compute for SendsLate {
        fn compute(&mut self, _: SendsLatePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if cx.index() == 1 { Ok(self.0.try_send(2)?) } else { Ok(()) }
        }
    }

    warnings(as_child(|| {
        let ((inlet, sender), (outlet, receiver)) = (Inlet::<u64>::new(2), Outlet::new());
        let sender = Arc::new(sender);
        let graph = graph! {
            let source = inlet;
            let sink = outlet;
            let late = SendsLate(Arc::clone(&sender));
            source -> sink;
        };
        let _session = graph.compile(host().stall_timeout(Duration::from_millis(100)))?.start()?;
        sender.send(1)?;
        assert_eq!(receiver.take(2).map(|it| *it).collect::<Vec<_>>(), [1, 2]);
        Ok(())
    }));
}

#[test]
fn a_thread_that_polls_an_idle_outlet_is_told_once() {
    let said = warnings(as_child(|| {
        let ((inlet, _sender), (outlet, receiver)) = (Inlet::<u64>::new(1), Outlet::new());
        let graph = graph! { let source = inlet; let sink = outlet; source -> sink; };
        let _session = graph.compile(host().stall_timeout(Duration::from_millis(100)))?.start()?;
        for _ in 0..600 {
            assert!(receiver.try_receive().is_none());
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }));
    let [only] = &said[..] else { panic!("{said:?}") };
    assert!(
        only.contains("`source` waits for its `Sender`") && only.contains("waits at `sink`"),
        "{only}"
    );
}

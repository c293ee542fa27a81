//! A timed wait ends, and says who is stuck.

use std::sync::mpsc;
use std::time::Duration;

use hsdk_core::prelude::*;
use hsdk_core::{Outcome, Session};

use crate::kit::*;

/// Blocks in one of its hooks until the test lets go.
#[operator]
#[input(input: u64)]
struct Stubborn {
    stuck_in: &'static str,
    arrived: mpsc::Sender<&'static str>,
    release: mpsc::Receiver<()>,
    starts: u32,
}

impl Stubborn {
    fn pass(&self, place: &'static str) {
        if place == self.stuck_in {
            let _ = (self.arrived.send(place), self.release.recv());
        }
    }
}

impl Compute for Stubborn {
    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.starts += 1;
        self.pass(if self.starts == 1 { "first start" } else { "start" });
        Ok(())
    }

    fn compute(&mut self, _: StubbornPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.pass("compute");
        if cx.index() == 0 { cx.request_restart("reader") } else { Ok(()) }
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.pass("stop");
        Ok(())
    }
}

impl Drop for Stubborn {
    fn drop(&mut self) {
        self.pass("drop");
        let _ = self.arrived.send("gone");
    }
}

#[test]
fn a_timed_wait_names_the_stuck_operator_and_tear_down_follows_its_return() {
    for (stuck_in, told) in [
        ("compute", "`reader` is in an activation"),
        ("start", "`reader` is in `start`"),
        ("stop", "`reader` is in `stop`"),
        ("drop", "`reader`, or a value queued for it, is being dropped"),
    ] {
        let ((arrived, arrivals), (holder, release)) = (mpsc::channel(), mpsc::channel());
        let session = start(graph! {
            let source = Count(3);
            let reader = Stubborn { stuck_in, arrived, release, starts: 0 };
            source -> reader;
            restartable reader;
            partition own { reader }
            auto_partition_remaining;
        });
        assert_eq!((expect(&arrivals), session.is_finished()), (stuck_in, false));
        assert_fails(session.wait_timeout(Duration::ZERO), 312, &["does not stop", told]);
        drop(holder);
        while expect(&arrivals) != "gone" {}
    }
}

fn counting(source: Count) -> Session {
    start(graph! { let source = source; })
}

#[test]
fn a_timed_wait_stops_a_run_that_is_only_long() {
    let late = counting(ENDLESS).wait_timeout(Duration::from_millis(1));
    assert_fails(late, 312, &["did not end within 1ms"]);
}

#[test]
fn a_run_that_ends_in_time_gives_its_report() {
    assert_eq!(counting(Count(9)).wait_timeout(Duration::MAX).unwrap().outcome, Outcome::Completed);

    let session = counting(Count(9));
    while !session.is_finished() {
        std::thread::yield_now();
    }
    assert_eq!(counts(&session.wait_timeout(Duration::ZERO).unwrap(), "source").activations, 9);
}

#[test]
#[ignore = "needs a GPU"]
fn a_timed_wait_names_a_region_whose_kernel_does_not_end() {
    const SOURCE: &str = r#"
    extern "C" __global__ void dawdle(unsigned* out) {
        for (int i = 0; i < 3000; ++i) __nanosleep(1000000);
        *out = 1;
    }"#;
    let kernel = Kernel::<(*mut u32,)>::cuda_c("dawdle", SOURCE);
    let (sender, launched) = mpsc::channel();
    let session = start(graph! {
        let source = feed(frames(1));
        // SAFETY: it writes one element.
        let member = step::<u32>(move |gpu, _, output| unsafe {
            gpu.launch(&kernel, LaunchConfig::new([1; 3], [1; 3]), (output,))
        });
        let sink = sink::<Row>(move |_, _| Ok(sender.send(())?));
        source -> member -> sink;
        region work: cuda_graph { member }
    });
    expect(&launched);
    assert_fails(
        session.wait_timeout(Duration::ZERO),
        312,
        &["waits for the GPU", "region `work`"],
    );
    // The sink is dropped once the kernel has ended.
    assert!(launched.recv().is_err());
}

#[test]
fn a_failure_is_told_and_ends_each_receiver_also_if_tear_down_then_hangs() {
    let ((arrived, arrivals), (_holder, release)) = (mpsc::channel(), mpsc::channel());
    let (outlet, receiver) = Outlet::<u64>::new();
    let session = start(graph! {
        let source = ENDLESS;
        let reader = Stubborn { stuck_in: "compute", arrived, release, starts: 0 };
        let silent = silent();
        let outlet = outlet;
        let culprit = repeat(1, move |_| Err(format!("beside one in {}", expect(&arrivals)).into()));
        source -> reader;
        silent -> outlet;
        restartable reader;
        auto_partition_remaining;
    });
    assert!(receiver.receive().is_none());
    let parts =
        ["`reader` is in an activation", "operator `culprit` failed: beside one in compute"];
    assert_fails(session.wait_timeout(Duration::ZERO), 312, &parts);
}

#[test]
fn a_timed_wait_says_what_each_operator_waits_for() {
    let (ran, has_run) = mpsc::channel();
    let session = start(graph! {
        let silent = silent();
        let starved = sink::<u64>(|_, _| Ok(()));
        let heartbeat = repeat(u64::MAX, move |cx| if cx.index() == 0 { Ok(ran.send(())?) } else { Ok(()) });
        silent -> starved;
        partition idle { silent, starved }
        partition busy { heartbeat }
    });
    expect(&has_run);
    let message = session.wait_timeout(Duration::ZERO).unwrap_err().to_string();
    let waits = "`silent` waits for something outside the graph; \
        `starved` waits for a sample on `input`; `heartbeat` was running";
    assert!(message.ends_with(&format!("has been stopped; {waits}")), "{message}");
}

/// Tells each time that its condition is asked, which never holds.
#[operator(trigger = on_spin(self.0.send(()).is_err()))]
struct NeverDue(mpsc::Sender<()>);

impl Compute for NeverDue {
    fn compute(&mut self, _: NeverDuePorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Err("the test has ended".into())
    }
}

#[test]
fn a_timed_wait_does_not_say_that_an_operator_was_running_if_it_never_has() {
    let (asked, was_asked) = mpsc::channel();
    let session = start(graph! { let poller = NeverDue(asked); });
    (0..3).for_each(|_| expect(&was_asked));
    let message = session.wait_timeout(Duration::ZERO).unwrap_err().to_string();
    let waits = "has been stopped; `poller` waits for something outside the graph";
    assert!(message.ends_with(waits), "{message}");
}

#[test]
fn a_timed_wait_names_an_operator_that_its_stop_releases_and_not_the_full_inlet() {
    let ((filled, is_full), (inlet, sender)) = (mpsc::channel(), Inlet::<u64>::new(1));
    let session = start(graph! {
        let inlet = inlet;
        let feedback = repeat(2, move |_| {
            while sender.send(0).is_ok() {
                filled.send(())?;
            }
            Ok(())
        });
    });
    expect(&is_full);
    let message = session.wait_timeout(Duration::ZERO).unwrap_err().to_string();
    assert!(message.ends_with("has been stopped; `feedback` was running"), "{message}");
}

//! What a busy partition does not do for each frame, and what it must not overlook meanwhile.

use std::io::{PipeReader, Read, Write, pipe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use hsdk_core::__simulator::locks_taken;
use hsdk_core::prelude::*;

use crate::kit::*;

#[operator(trigger = on_spin, complete_after = 2000)]
#[output(output: Row, shape = [3], keep_contents)]
struct Blank;

impl Compute for Blank {
    fn compute(&mut self, mut io: BlankPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        let loan = io.output.loan()?;
        io.output.emit(loan)
    }
}

/// A notifier is behind a lock, so this also shows that an idle operator is not asked.
#[test]
fn a_running_region_takes_no_lock_while_another_thread_sets_its_parameter() {
    let (gain, locks) = (DeviceParam::new(1_u32), Log::new());
    let (read, log) = (gain.clone(), locks.clone());
    let graph = graph! {
        let idle = silent();
        let source = Blank;
        let member = step(move |gpu, x, y| gpu.map((x, &read), y, |(x, gain)| x + gain));
        let sink = sink::<Row>(move |_, cx| {
            log.push(locks_taken());
            if cx.index() == 1500 {
                cx.request_stop();
            }
            Ok(())
        });
        source -> member -> sink;
        region work: cuda_graph { member }
    };
    // The simulated device is behind a lock itself.
    let (plan, is_over) =
        (graph.compile(Options::new().backend(backend())), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (2..u32::MAX).take_while(|_| !is_over.load(SeqCst)).for_each(|it| gain.set(it));
        });
        let ran = plan.and_then(hsdk_core::Plan::run);
        is_over.store(true, SeqCst);
        ran.unwrap();
    });
    let locks = locks.take();
    assert!(locks[10] > 0, "starting takes some, so they are counted");
    assert_eq!(locks[10], locks[1500]);
}

#[operator(trigger = on_readable(self.0))]
struct Reader(PipeReader, Arc<AtomicBool>);

impl Compute for Reader {
    fn compute(&mut self, _: ReaderPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        self.0.read_exact(&mut [0])?;
        self.1.store(true, SeqCst);
        Ok(())
    }
}

#[operator(trigger = on_clock(Duration::from_millis(2)))]
struct Ticker(Arc<AtomicBool>);

impl Compute for Ticker {
    fn compute(&mut self, _: TickerPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.0.store(cx.index() >= 4, SeqCst);
        Ok(())
    }
}

#[test]
fn a_partition_that_never_rests_still_sees_ticks_and_descriptors() {
    let ((reader, mut writer), seen) =
        (pipe().unwrap(), [(); 2].map(|()| Arc::<AtomicBool>::default()));
    let [has_read, has_ticked] = seen.clone();
    let report = run(graph! {
        let busy = repeat(u64::MAX, move |cx| {
            if cx.index() == 100 {
                writer.write_all(&[1])?;
            }
            if seen.iter().all(|it| it.load(SeqCst)) {
                cx.request_stop();
            }
            Ok(())
        });
        let reader = Reader(reader, has_read);
        let ticker = Ticker(has_ticked);
    });
    assert_eq!(counts(&report, "reader").activations, 1);
    assert!(counts(&report, "ticker").activations >= 5);
}

/// The region has one slot, which the sink holds until its sample is too old.
#[test]
fn a_sleeping_partition_wakes_to_free_the_slot_of_an_old_sample() {
    #[operator]
    #[input(input: Row, select = latest_within(Duration::from_millis(20)))]
    struct Recent;

    impl Compute for Recent {
        fn compute(&mut self, _: RecentPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            Ok(())
        }
    }

    let report = run(graph! {
        let source = feed(frames(4));
        let member = affine(1, 0);
        let relay = forward::<Row>();
        let sink = Recent;
        source -> member -> relay -> sink;
        region work: cuda_graph { member }
    });
    assert_eq!(report.regions[0].launches, 4);
}

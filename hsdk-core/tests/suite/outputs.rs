//! An output's options: `max_emits`, `storage = pass_through` and `backpressure = retry`.

use std::time::Duration;

use hsdk_core::Backpressure;
use hsdk_core::prelude::*;

use crate::kit::*;

/// Borrows all the slots of an activation before it emits any.
#[operator(trigger = on_spin, complete_after = 10)]
#[output(output: Row, shape = [3], max_emits = 3)]
struct Batches(std::vec::IntoIter<Vec<u32>>);

impl Compute for Batches {
    fn compute(&mut self, mut io: BatchesPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let loans = [io.output.loan()?, io.output.loan()?, io.output.loan()?];
        loans.into_iter().zip(&mut self.0).try_for_each(|(loan, frame)| {
            cx.upload(&frame, &loan)?;
            io.output.emit(loan)
        })
    }
}

#[test]
fn an_activation_has_room_for_all_its_emits_however_shallow_the_queue() {
    let (near_log, far_log) = (Log::new(), Log::new());
    run(graph! {
        let source = Batches(frames(30).into_iter());
        let near = collect(&near_log);
        let far = collect(&far_log);
        source -> near;
        source -> far;
        partition other { far }
        auto_partition_remaining;
    });
    assert_eq!([near_log.take(), far_log.take()], [frames(30), frames(30)]);
}

#[test]
fn an_emit_beyond_max_emits_is_an_error() {
    let graph = graph! { let source = bursts(&[&[0; 8], &[0; 9]]); };
    assert_fails(try_run(graph, options()), 310, &["`source`", "`output`", "`max_emits`"]);
}

#[test]
fn pass_through_forwards_the_very_slot_with_its_metadata() {
    let place = |log: &Log<(usize, Metadata, Vec<u32>)>| {
        let log = log.clone();
        sink::<Row<u32, Pinned>>(move |sample, cx| {
            let elements = cx.read(&sample)?;
            log.push((elements.as_ptr().addr(), sample.metadata(), elements.to_vec()));
            Ok(())
        })
    };
    let (direct_log, forwarded_log) = (Log::new(), Log::new());
    run(graph! {
        let source = feed_in::<Pinned, _>(frames(20));
        let direct = place(&direct_log);
        let first = forward();
        let second = forward();
        let forwarded = place(&forwarded_log);
        source -> direct;
        source -> first -> second -> forwarded;
        partition other { second }
        auto_partition_remaining;
    });
    let direct = direct_log.take();
    assert_eq!((direct.len(), direct), (20, forwarded_log.take()));
}

#[test]
fn a_producer_has_slots_for_the_queues_behind_a_pass_through() {
    /// Takes nothing until it is told that all has been sent.
    #[operator(trigger = on_each(go))]
    #[input(go: u64)]
    #[input(input: Row, queue_depth = 12, select = all)]
    struct Late(Log<Vec<u32>>);

    impl Compute for Late {
        fn compute(&mut self, mut io: LatePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            for sample in io.input.receive_all() {
                self.0.push(cx.download(sample)?);
            }
            Ok(())
        }
    }

    let mut go = [&[][..]; 20];
    go[19] = &[0];
    let results = Log::new();
    run(graph! {
        let source = feed(frames(12));
        let forward = forward();
        let go = bursts(&go);
        let late = Late(results.clone());
        source -> forward -> late.input;
        go -> late.go;
    });
    assert_eq!(results.take(), frames(12));
}

#[test]
fn an_egress_can_be_passed_on_to_another_stream() {
    let results = Log::new();
    run(graph! {
        let source = feed(frames(100));
        let member = affine(2, 0);
        let forward = forward();
        let after = affine(1, 1);
        let sink = collect(&results);
        source -> member -> forward -> after -> sink;
        region work: cuda_graph { member }
        partition other { after, sink }
        auto_partition_remaining;
    });
    assert_eq!(results.take(), frames_after(100, |x| 2 * x + 1));
}

#[test]
fn only_a_pass_through_output_forwards_and_only_a_pooled_one_lends() {
    #[operator]
    #[input(input: Row)]
    #[output(pooled: Row)]
    #[output(passing: Row, storage = pass_through)]
    struct Confused(bool);

    impl Compute for Confused {
        fn compute(&mut self, mut io: ConfusedPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            if self.0 { io.passing.loan().map(drop) } else { io.pooled.emit(io.input.receive()?) }
        }
    }

    for (lends, fault) in [(true, "`passing` is `pass_through`"), (false, "`pooled` can pass")] {
        let graph = graph! {
            let source = feed(frames(1));
            let confused = Confused(lends);
            source -> confused;
        };
        assert_fails(try_run(graph, options()), 310, &["`confused`", fault]);
    }
}

/// Receives in one round of three, so that its producer meets a full queue.
#[operator(trigger = on_spin)]
#[input(input: P)]
struct Sluggish<P>(Box<dyn Fn(Sample<P>) + Send>);

impl<P: Send + Sync + 'static> Compute for Sluggish<P> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.index() % 3 == 2 {
            io.input.try_receive().into_iter().for_each(&self.0);
        }
        Ok(())
    }
}

#[test]
fn a_refused_activation_is_tried_again_with_the_same_sample() {
    #[operator]
    #[input(input: u64, history = 1)]
    #[output(output: u64, backpressure = retry)]
    struct Relay;

    impl Compute for Relay {
        fn compute(&mut self, mut io: RelayPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let number = *io.input.receive()?;
            assert_eq!(number, cx.index(), "a refused activation does not count");
            assert_eq!(io.input.history().next().as_deref().copied(), number.checked_sub(1));
            let sent = io.output.emit(number);
            if let Err(failure) = &sent {
                assert_eq!(failure.downcast_ref(), Some(&Backpressure::QueueFull));
            }
            sent
        }
    }

    let received = Log::new();
    let log = received.clone();
    let report = run(graph! {
        let source = Count(10);
        let relay = Relay;
        let sink = Sluggish::<u64>(Box::new(move |number| log.push(*number)));
        source -> relay -> sink;
    });
    assert_eq!(received.take(), Vec::from_iter(0..10));
    let relay = counts(&report, "relay");
    assert_eq!((relay.activations, relay.retries, relay.discarded), (10, 9, 0));
}

#[test]
fn a_refused_activation_does_not_use_up_a_post() {
    #[operator(trigger = on_notified(self.0), complete_after = 5)]
    #[output(output: u64, backpressure = retry)]
    struct Source(Notifier);

    impl Compute for Source {
        fn compute(&mut self, mut io: SourcePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            io.output.emit(cx.index())
        }
    }

    let (posts, received) = (Notifier::new(5), Log::new());
    (0..5).for_each(|_| posts.post().unwrap());
    let log = received.clone();
    let report = run(graph! {
        let source = Source(posts);
        let sink = Sluggish::<u64>(Box::new(move |number| log.push(*number)));
        source -> sink;
    });
    assert_eq!((received.take(), counts(&report, "source").retries), (vec![0, 1, 2, 3, 4], 4));
}

#[test]
fn try_emit_hands_the_loan_back_as_it_was_written() {
    #[operator(trigger = on_spin)]
    #[output(output: Row, shape = [3], backpressure = retry)]
    struct Patient {
        frames: std::vec::IntoIter<Vec<u32>>,
        unsent: Option<Loan<Row>>,
    }

    impl Compute for Patient {
        fn compute(&mut self, mut io: PatientPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            if let Some(loan) = self.unsent.take() {
                self.unsent = io.output.try_emit(loan)?;
            } else if let Some(frame) = self.frames.next() {
                cx.upload(&frame, self.unsent.insert(io.output.loan()?))?;
            } else {
                cx.request_completion();
            }
            Ok(())
        }
    }

    let received = Log::new();
    let log = received.clone();
    let report = run(graph! {
        let source = Patient { frames: frames(10).into_iter(), unsent: None };
        let sink = Sluggish::<Row>(Box::new(move |frame| log.push(frame.to_vec().unwrap())));
        source -> sink;
    });
    assert_eq!(received.take(), frames(10));
    assert!(counts(&report, "source").activations > 2 * 10 + 1, "some loans came back: {report}");
}

#[test]
fn a_retrying_output_says_when_every_slot_is_held() {
    #[operator(trigger = on_spin, complete_after = 5)]
    #[output(output: Row, shape = [3], backpressure = retry, keep_contents)]
    struct Lossy(Log<Option<Backpressure>>);

    impl Compute for Lossy {
        fn compute(&mut self, mut io: LossyPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let refusal = io.output.loan().and_then(|loan| io.output.emit(loan)).err();
            assert!(refusal.iter().all(Failure::is_retryable));
            self.0.push(refusal.and_then(|failure| failure.downcast_ref().copied()));
            Ok(())
        }
    }

    let (refusals, kept) = (Log::new(), Log::<Sample<Row>>::new());
    run(graph! {
        let source = Lossy(refusals.clone());
        let sink = noting(&kept, |sample| sample);
        source -> sink;
    });
    let exhausted = Some(Backpressure::Exhausted);
    assert_eq!(refusals.take(), [None, None, None, exhausted, exhausted]);
}

#[test]
fn a_retry_that_its_own_loans_keep_from_succeeding_is_a_stall() {
    /// Borrows until it is refused, and keeps the loans or lets them go.
    #[operator(trigger = on_spin)]
    #[output(output: Row, shape = [3], backpressure = retry)]
    struct Greedy {
        loans: Vec<Loan<Row>>,
        keeps: bool,
        tries: u32,
    }

    impl Compute for Greedy {
        fn compute(&mut self, mut io: GreedyPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            self.tries = self.tries.checked_sub(1).ok_or("it was tried again in vain")?;
            let mut passing = Vec::new();
            let loans = if self.keeps { &mut self.loans } else { &mut passing };
            loop {
                loans.push(io.output.loan()?);
            }
        }
    }

    for (keeps, tries) in [(true, 1), (false, 2)] {
        let graph = graph! {
            let source = Greedy { loans: Vec::new(), keeps, tries };
            let sink = collect(&Log::new());
            source -> sink;
        };
        let result = try_run(graph, options().stall_timeout(Duration::ZERO));
        assert_fails(result, 309, &["`source` waits for a slot of output `output`", "own loans"]);
    }
}

#[test]
fn an_operator_that_gives_its_loans_back_is_tried_again() {
    /// Keeps a loan from each activation, until it is refused.
    #[operator(trigger = on_spin, complete_after = 10)]
    #[output(output: Row, shape = [3], backpressure = retry)]
    struct Collector(Vec<Loan<Row>>);

    impl Compute for Collector {
        fn compute(&mut self, mut io: CollectorPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let loan = io.output.loan().inspect_err(|_| self.0.clear())?;
            self.0.push(loan);
            Ok(())
        }
    }

    let report = run(graph! { let source = Collector(Vec::new()); });
    let source = counts(&report, "source");
    assert_eq!((source.activations, source.retries), (10, 9));
}

#[test]
fn a_latest_sample_that_is_replaced_before_its_retry_counts_as_discarded() {
    #[operator]
    #[input(input: u64, select = latest, history = 1)]
    #[output(output: u64, backpressure = retry)]
    struct Relay(Option<u64>);

    impl Compute for Relay {
        fn compute(&mut self, mut io: RelayPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            let number = *io.input.receive()?;
            assert_eq!(io.input.history().next().as_deref().copied(), self.0);
            io.output.emit(number).inspect(|()| self.0 = Some(number))
        }
    }

    let report = run(graph! {
        let source = Count(20);
        let relay = Relay(None);
        let sink = Sluggish::<u64>(Box::new(drop));
        source -> relay -> sink;
    });
    let relay = counts(&report, "relay");
    assert!(relay.retries > 0, "{report}");
    assert_eq!(relay.activations + relay.discarded, 20, "{report}");
}

#[test]
fn a_slot_waits_for_a_stream_that_its_sample_reached_without_an_edge() {
    let ((sender, samples), results) = (std::sync::mpsc::channel(), Log::new());
    let (copies, log) = (Vec::from_iter((0..20).map(|_| Buffer::<u32>::zeros(3))), results.clone());
    let graph = graph! {
        let source = feed(frames(20));
        let smuggler = sink::<Row>(move |sample, _| sender.send(sample).map_err(|_| "nobody receives".into()));
        let taker = repeat(20, move |cx| {
            let sample = expect(&samples);
            let copy = &copies[usize::try_from(cx.index())?];
            cx.gpu().copy(&sample, copy)?;
            if cx.index() == 19 {
                copies.iter().try_for_each(|copy| cx.download(copy).map(|it| log.push(it)))?;
            }
            Ok(())
        });
        source -> smuggler;
        partition apart { taker }
        auto_partition_remaining;
    };
    run(graph);
    assert_eq!(results.take(), frames(20));
}

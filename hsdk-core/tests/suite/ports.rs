//! Loans, samples and plain values on their way along an edge.

use hsdk_core::prelude::*;
use hsdk_core::{HostVisible, Output};

use crate::kit::*;

type Pair = Tensor<u32, Shape1<2>>;
type Script = dyn FnMut(TwoOutputsPorts<'_>, &mut Activation<'_>) -> Result<()> + Send;

#[operator(trigger = on_spin, complete_after = 4)]
#[output(first: Pair, keep_contents)]
#[output(second: Pair, keep_contents)]
struct TwoOutputs(Box<Script>);

impl Compute for TwoOutputs {
    fn compute(&mut self, io: TwoOutputsPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.0(io, cx)
    }
}

/// What arrives from the output `first`, which is a region's ingress and so has a single slot.
fn sent_by(
    script: impl FnMut(TwoOutputsPorts<'_>, &mut Activation<'_>) -> Result<()> + Send + 'static,
) -> Result<Vec<Vec<u32>>, Error> {
    let results = Log::new();
    let graph = graph! {
        let source = TwoOutputs(Box::new(script));
        let member = affine(1, 0);
        let sink = collect(&results);
        source.first -> member -> sink;
        region work: cuda_graph { member }
    };
    try_run(graph, options()).map(|_| results.take())
}

fn emit_as_lent(output: &mut Output<'_, Pair>) -> Result<()> {
    let loan = output.loan()?;
    output.emit(loan)
}

#[test]
fn slots_begin_as_zeros() {
    assert_eq!(sent_by(|mut io, _| emit_as_lent(&mut io.first)).unwrap(), [[0, 0]; 4]);
}

#[test]
fn a_loan_can_be_kept_across_activations() {
    let mut kept = None;
    let sent = sent_by(move |mut io, cx| match kept.take() {
        Some(loan) => io.first.emit(loan),
        None => {
            let value = u32::try_from(cx.index())?;
            cx.gpu().fill(kept.insert(io.first.loan()?), value)
        }
    });
    assert_eq!(sent.unwrap(), [[0, 0], [2, 2]]);
}

#[test]
fn a_dropped_loan_gives_its_slot_back() {
    let sent = sent_by(|mut io, _| {
        drop(io.first.loan()?);
        emit_as_lent(&mut io.first)
    });
    assert_eq!(sent.unwrap().len(), 4);
}

#[test]
fn misusing_a_port_is_an_error_that_names_it() {
    let two_loans =
        sent_by(|mut io, _| io.first.loan().and_then(|_held| io.first.loan()).map(drop));
    assert_fails(two_loans, 310, &["`source`", "output `first` has no free slot"]);

    let two_emits = sent_by(|mut io, _| (0..2).try_for_each(|_| emit_as_lent(&mut io.second)));
    assert_fails(two_emits, 310, &["output `second` has already emitted"]);

    let crossed = sent_by(|mut io, _| io.first.emit(io.second.loan()?));
    assert_fails(crossed, 310, &["output `first` cannot emit the loan of another port"]);

    let reshaped = sent_by(|mut io, _| io.second.loan_shaped([1]).map(drop));
    assert_fails(reshaped, 304, &["output `second`", "[1]"]);
}

#[test]
fn a_sample_of_another_session_is_refused() {
    let kept = Log::new();
    let log = kept.clone();
    run(graph! {
        let source = feed(frames(1));
        let sink = sink::<Row>(move |sample, _| {
            log.push(sample);
            Ok(())
        });
        source -> sink;
    });
    let sample = kept.take().remove(0);
    let result = once(move |cx| cx.gpu().copy(&sample, Buffer::zeros(3)));
    assert_fails(result, 310, &["another session"]);
}

#[test]
fn fan_out_shares_one_value() {
    #[operator(trigger = on_spin, complete_after = 1)]
    #[output(output: String)]
    struct Greet;

    impl Compute for Greet {
        fn compute(&mut self, mut io: GreetPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.output.emit(String::from("hello"))
        }
    }

    let kept = Log::new();
    let keep = || {
        let log = kept.clone();
        sink::<String>(move |sample, _| {
            log.push(sample);
            Ok(())
        })
    };
    run(graph! {
        let source = Greet;
        let one = keep();
        let other = keep();
        source -> one;
        source -> other;
    });
    let kept = kept.take();
    assert_eq!(*kept[0], "hello");
    assert!(std::ptr::eq(&raw const *kept[0], &raw const *kept[1]));
}

#[test]
fn a_capture_eligible_join_waits_for_both_inputs() {
    #[operator(capture_eligible)]
    #[input(left: Row)]
    #[input(right: Row)]
    #[output(sum: Row)]
    struct Sum;

    impl Capture for Sum {
        fn record(&self, io: SumPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map((io.left, io.right), io.sum, |(a, b)| a + b)
        }
    }

    let results = Log::new();
    run(graph! {
        let long = feed(frames(9));
        let short = feed(frames(6));
        let scale = affine(10, 0);
        let sum = Sum;
        let sink = collect(&results);
        long -> sum.left;
        short -> scale -> sum.right;
        sum -> sink;
    });
    assert_eq!(results.take(), frames_after(6, |x| 11 * x));
}

/// Over a mebibyte, a pageable copy is still under way when the driver's call returns.
#[test]
fn every_host_memory_carries_whole_frames() {
    fn round_trip<M: HostVisible>() {
        let large: Vec<_> = (0..3).map(|frame| Vec::from_iter(frame..frame + (1 << 19))).collect();
        let results = Log::<Vec<u32>>::new();
        run(graph! {
            let source = feed_in::<M, _>(large.clone());
            let upload = Upload::<_, _, M>::default();
            let download = Download::<_, _, M>::default();
            let sink = collect(&results);
            source -> upload -> download -> sink;
        });
        assert!(results.take() == large, "{}", std::any::type_name::<M>());
    }

    round_trip::<Pinned>();
    round_trip::<Pageable>();
    round_trip::<Managed>();
}

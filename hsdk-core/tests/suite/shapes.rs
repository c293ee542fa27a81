//! How `compile` settles extents, and what it refuses.

use hsdk_core::prelude::*;

use crate::kit::*;

#[operator(trigger = on_spin, complete_after = 1)]
#[output(output: Tensor<u8, S>, shape = self.0, keep_contents)]
struct Blank<S: Shape>(S::Extents);

impl<S: Shape> Compute for Blank<S> {
    fn compute(&mut self, mut io: BlankPorts<'_, S>, _: &mut Activation<'_>) -> Result<()> {
        let loan = io.output.loan()?;
        io.output.emit(loan)
    }
}

fn half(extent: usize) -> Result<usize> {
    if extent.is_multiple_of(2) { Ok(extent / 2) } else { Err(format!("{extent} is odd").into()) }
}

#[operator(capture_eligible)]
#[input(input: Tensor<u8, Dyn2>)]
#[output(output: Tensor<u8, Dyn2>, shape = [half(input[0])?, input[1] / self.divisor])]
struct Shrink {
    divisor: usize,
}

impl Capture for Shrink {
    fn record(&self, io: ShrinkPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.fill(io.output, u8::try_from(io.input.extents()[1])?)
    }
}

/// Copies any shape.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, S>)]
#[output(output: Tensor<u8, S>)]
struct Same<S: Shape>(std::marker::PhantomData<S>);

impl<S: Shape> Capture for Same<S> {
    fn record(&self, io: SamePorts<'_, S>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input, io.output)
    }
}

fn shrunk(extents: [usize; 2], divisor: usize) -> Graph {
    graph! {
        let source = Blank::<Dyn2>(extents);
        let shrink = Shrink { divisor };
        source -> shrink;
        region work: cuda_graph { shrink }
    }
}

#[test]
fn fixed_extents_feed_dyn_ones_and_shapes_follow_them() {
    let seen = Log::new();
    let log = seen.clone();
    run(graph! {
        let source = Blank::<Shape2<8, 36>>([8, 36]);
        let first = Shrink { divisor: 3 };
        let second = Shrink { divisor: 4 };
        let sink = sink::<Tensor<u8, Dyn2>>(move |sample, _| {
            log.push((sample.extents(), sample.strides(), sample.to_vec()?));
            Ok(())
        });
        source -> first -> second -> sink;
        region work: cuda_graph { first, second }
    });
    assert_eq!(seen.take(), [([2, 3], [3, 1], vec![12; 6])]);
}

#[test]
fn outside_a_region_an_extent_is_a_maximum() {
    let (varied, results) = (vec![vec![1], vec![2, 3, 4], vec![], vec![5, 6]], Log::new());
    run(graph! {
        let source = feed(varied.clone());
        let free = affine(1, 0);
        let sink = collect(&results);
        source -> free -> sink;
    });
    assert_eq!(results.take(), varied);
}

#[test]
fn a_shape_expression_can_refuse_its_inputs() {
    let refused = shrunk([7, 4], 1).compile(options());
    assert_fails(refused, 114, &["region `work`", "output `shrink.output`", "7 is odd"]);
    assert_fails(shrunk([2, 4], 0).compile(options()), 114, &["panicked", "divide by zero"]);
}

#[test]
fn a_shape_must_agree_with_the_fixed_extents() {
    let graph = graph! { let source = Blank::<(Dyn, Fixed<3>)>([5, 4]); };
    assert_fails(graph.compile(options()), 114, &["[5, 4]", "u8[Dyn, 3]"]);
}

#[test]
fn a_captured_edge_needs_a_size() {
    assert_fails(shrunk([0, 4], 1).compile(options()), 221, &["region `work`", "zero extent"]);
    assert_fails(shrunk([1 << 40, 1 << 40], 1).compile(options()), 221, &["overflows"]);
}

#[test]
fn generic_code_cannot_hide_a_scalar_ingress() {
    fn copied<S: Shape>(extents: S::Extents) -> Graph {
        graph! {
            let source = Blank::<S>(extents);
            let same = Same(std::marker::PhantomData);
            source -> same;
            region work: cuda_graph { same }
        }
    }

    assert_eq!(run(copied::<Dyn1>([1])).regions[0].launches, 1);
    assert_fails(copied::<()>([]).compile(options()), 222, &["region `work`", "scalar"]);
}

#[test]
fn more_memory_than_is_free_is_refused() {
    let result = try_run(shrunk([1 << 25, 1 << 25], 1), options());
    assert_fails(result, 112, &["bytes of device memory are needed"]);
}

#[test]
fn independent_faults_are_reported_together() {
    #[operator(capture_eligible, trigger = on_spin)]
    #[output(shapeless: Tensor<u8, S>)]
    #[output(strideless: Tensor<u8, Shape1<2>, Device, L>)]
    #[output(plain: u8)]
    struct Faulty<S: Shape, L: Layout>(std::marker::PhantomData<(S, L)>);

    impl<S: Shape, L: Layout> Capture for Faulty<S, L> {
        fn record(&self, _: Self::Ports<'_>, _: &mut Gpu<'_>) -> Result<()> {
            Err("a rejected graph never records".into())
        }
    }

    // Parameters hide these faults from `cargo check`.
    fn faulty<const DEPTH: usize>() -> Graph {
        graph! {
            let faulty = Faulty::<Dyn1, Strided>(std::marker::PhantomData);
            let downstream = Same(std::marker::PhantomData);
            faulty.shapeless -[queue_depth = DEPTH]-> downstream;
        }
    }

    let graph = faulty::<65_537>();
    let error = graph.compile(options()).unwrap_err();
    let codes: Vec<_> = error.diagnostics().map(|(code, _)| code.number()).collect();
    assert_eq!(codes, [112, 110, 110, 220], "{error}");
}

#[test]
fn a_strided_tensor_spans_its_gaps() {
    type Padded = Tensor<u8, Shape2<2, 3>, Pinned, Strided>;

    #[operator(trigger = on_spin, complete_after = 1)]
    #[output(output: Padded, strides = [self.pitch, 1])]
    struct Rows {
        pitch: usize,
    }

    impl Compute for Rows {
        fn compute(&mut self, mut io: RowsPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
            let mut loan = io.output.loan()?;
            let [pitch, _] = loan.strides();
            cx.write(&mut loan)?.chunks_mut(pitch).for_each(|row| row[..3].fill(1));
            io.output.emit(loan)
        }
    }

    let seen = Log::new();
    let log = seen.clone();
    run(graph! {
        let source = Rows { pitch: 5 };
        let sink = sink::<Padded>(move |sample, cx| {
            log.push((sample.len(), cx.read(&sample)?.to_vec()));
            Ok(())
        });
        source -> sink;
    });
    assert_eq!(seen.take(), [(6, vec![1, 1, 1, 0, 0, 1, 1, 1])]);
}

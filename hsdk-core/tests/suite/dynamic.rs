//! Operators, tensors and kernels whose types are known only at run time.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hsdk_core::builder::GraphBuilder;
use hsdk_core::dynamic::*;
use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};
use hsdk_core::{ElementType, SendError};

use crate::kit::{assert_fails, options, start};

const NO_INPUTS: [(&str, bool); 0] = [];
const INPUT: [(&str, bool); 1] = [("input", false)];

fn extents(each: &[usize]) -> Extents {
    DynRank::extents(each).unwrap()
}

fn words(shape: &[usize], memory: MemoryKind) -> TensorInfo {
    TensorInfo { element: ElementType::U32, extents: extents(shape), memory }
}

fn frame(shape: &[usize], values: Vec<u32>) -> DynForeign {
    let first = NonNull::new(values.as_ptr().cast_mut()).unwrap().cast();
    // SAFETY: each caller gives as many values as the shape has, and the frame owns them.
    unsafe { DynForeign::from_raw(first, words(shape, MemoryKind::Pageable), values) }
}

type Work = fn(&DynElements<'_>, &[DynElements<'_>], &mut Gpu<'_>) -> Result<()>;

/// Its output is like its input.
struct Stage(Work);

impl DynCapture for Stage {
    fn shape(&self, _: usize, inputs: &[Option<Extents>]) -> Result<Extents> {
        Ok(inputs[0].unwrap())
    }

    fn record(&self, io: DynViews<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        (self.0)(&io.inputs()?[0], &io.outputs()?, gpu)
    }
}

fn add_stage(graph: &mut GraphBuilder, name: &str, work: Work) {
    graph.infer(name, INPUT, move |inputs| {
        let carries = inputs[0].unwrap();
        let interface = Interface {
            inputs: vec![DynInput {
                name: "input".into(),
                carries,
                optional: false,
                latest: false,
            }],
            outputs: vec![DynOutput { name: "output".into(), carries, max_emits: 1 }],
            ..Interface::default()
        };
        Ok(BoxedOperator::capture(interface, Stage(work))?)
    });
}

fn fed(shape: &'static [usize], work: Work) -> GraphBuilder {
    let mut graph = Graph::builder();
    add_stage(&mut graph, "stage", work);
    let values = Vec::from_iter((0..).take(shape.iter().product()));
    graph.infer("feed", NO_INPUTS, |_| {
        Ok(BoxedOperator::new(Feed::<u32, DynRank>::shaped(extents(shape), [values])))
    });
    graph.connect_named("feed", "stage");
    graph
}

const DOUBLE: Work = |input, outputs, gpu| {
    gpu.dyn_map(std::slice::from_ref(input), outputs, |it| {
        vec![(it[0].typed::<u32>().unwrap() * 2).into()]
    })
};

#[test]
fn frames_go_from_an_inlet_through_typed_and_untyped_stages_to_an_outlet() {
    let (inlet, frames) = BoxedOperator::inlet(words(&[2, 2], MemoryKind::Pinned), 1, true);
    let (outlet, results) = Outlet::<DynTensor>::new();
    let mut graph = Graph::builder();
    graph.infer("sink", INPUT, |_| Ok(BoxedOperator::new(outlet)));
    graph.infer("upload", INPUT, |_| Ok(BoxedOperator::new(Upload::<u32, DynRank>::new())));
    graph.infer("source", NO_INPUTS, |_| Ok(inlet));
    add_stage(&mut graph, "double", DOUBLE);
    add_stage(&mut graph, "turn", |input, outputs, gpu| {
        let input = input.read::<u32>()?;
        gpu.dyn_generate(outputs, |index| {
            let first = input.at(vec![index[1], index[0]]).into();
            DynVal::fold(1..4, vec![first], |sum, k| {
                vec![(sum[0].typed::<u32>().unwrap() + k.cast::<u32>()).into()]
            })
        })
    });
    for pair in ["source", "upload", "double", "turn", "sink"].windows(2) {
        graph.connect_named(pair[0], pair[1]);
    }
    graph.cuda_graph("work", ["upload", "double", "turn"]);
    let _session = start(graph.build());

    assert!(matches!(frames.send(frame(&[3, 1], vec![0; 3])), Err(SendError::WrongLength(_))));
    frames.send(frame(&[2, 2], vec![1, 2, 3, 4])).unwrap();
    let (sample, mut values) = (results.receive().unwrap(), [0_u32; 4]);
    assert_eq!(sample.info(), words(&[2, 2], MemoryKind::Device));
    assert!(sample.copy_to(&mut [0; 15]).is_err());
    sample.copy_to(bytemuck::cast_slice_mut(&mut values)).unwrap();
    assert_eq!(values, [8, 12, 10, 14]);
}

#[test]
fn a_settled_shape_may_feed_fixed_extents_if_it_has_them() {
    let into_pairs = |shape| {
        let mut graph = fed(shape, DOUBLE);
        graph.infer("pairs", INPUT, |_| {
            Ok(BoxedOperator::new(Duplicate::<u32, (Dyn, Fixed<2>), Device>::new()))
        });
        graph.connect_named("stage", "pairs");
        testing::run(graph.build(), options())
    };
    assert_eq!(into_pairs(&[2, 2]).unwrap().tensors::<u32>("pairs"), [[0, 2, 4, 6]]);
    assert_fails(into_pairs(&[2, 3]), 101, &["`stage -> pairs`", "u32[2, 3]", "u32[Dyn, 2]"]);
    assert_fails(into_pairs(&[2]), 101, &["u32[2]"]);
}

#[test]
fn a_kernel_cannot_write_an_input_or_another_type() {
    let cases: [(Work, &str); 6] = [
        (|input, _, gpu| gpu.fill(input.write::<u32>()?, 0), "an input cannot be written"),
        (
            |input, _, gpu| gpu.dyn_generate(std::slice::from_ref(input), |_| Vec::new()),
            "an input cannot be written",
        ),
        (|_, outputs, gpu| gpu.fill(outputs[0].write::<u64>()?, 0), "u32s, not u64s"),
        (
            |_, outputs, gpu| gpu.dyn_map(&[], outputs, |_| vec![Val::from(0_u64).into()]),
            "other types",
        ),
        (|_, outputs, _| outputs[0].reshape(extents(&[5])).map(drop), "5"),
        (
            |_, outputs, gpu| {
                gpu.dyn_map(&[], outputs, |_| {
                    DynVal::fold(0..2, vec![Val::from(0_u32).into()], |_, k| vec![k.into()])
                })
            },
            "other types",
        ),
    ];
    for (work, cause) in cases {
        assert_fails(testing::run(fed(&[4], work).build(), options()), 310, &["`stage`", cause]);
    }
}

#[test]
fn mistakes_in_wiring_have_their_usual_codes() {
    type Mistake = fn(&mut GraphBuilder);
    let cases: [(Mistake, u16, &str); 6] = [
        (|it| add_stage(it, "lonely", DOUBLE), 104, "`lonely.input`"),
        (|it| add_stage(it, "stage", DOUBLE), 102, "two operators"),
        (|it| _ = it.connect_named("feed", "stage.input"), 105, "two producers"),
        (|it| it.infer("broken", NO_INPUTS, |_| Err("no".into())), 114, "operator `broken`: no"),
        (
            |it| {
                add_stage(it, "ring", DOUBLE);
                it.connect_named("ring", "ring");
            },
            106,
            "`ring`",
        ),
        (
            |it| {
                it.add("typed", Feed::<u32, Dyn1>::new([[1]]));
                add_stage(it, "late", DOUBLE);
                it.connect_named("typed", "late");
            },
            110,
            "by `infer` too",
        ),
    ];
    for (mistake, code, cause) in cases {
        let mut graph = fed(&[4], DOUBLE);
        mistake(&mut graph);
        assert_fails(graph.build().compile(options()), code, &[cause]);
    }
}

#[test]
fn a_port_cannot_be_used_with_another_type() {
    struct Confused;

    impl DynCompute for Confused {
        fn compute(&mut self, mut io: DynPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.output::<u8>(0)?.emit(1)
        }
    }

    let output =
        DynOutput { name: "output".into(), carries: Carries::values::<u64>("count"), max_emits: 1 };
    let interface =
        Interface { outputs: vec![output], trigger: DynTrigger::Spin, ..Interface::default() };
    let mut graph = Graph::builder();
    graph.infer("confused", NO_INPUTS, |_| Ok(BoxedOperator::compute(interface, Confused)?));
    assert_fails(testing::run(graph.build(), options()), 310, &["no output 0 of `u8`"]);
}

#[test]
fn each_wait_can_be_given_up_and_taken_up_again() {
    let ((inlet, numbers), (outlet, results)) = (Inlet::new(1), Outlet::new());
    let session = start(graph! {
        let source = inlet;
        let sink = outlet;
        source -> sink;
    });
    let looks = AtomicU32::new(0);
    let twice = || looks.fetch_add(1, Relaxed).is_multiple_of(2);
    assert!(!results.wait_while(twice) && !session.wait_while(twice));
    assert_eq!(looks.load(Relaxed), 4);
    while numbers.wait_while(twice) {
        numbers.send(7).unwrap();
    }
    assert!(results.wait_while(|| true));
    assert_eq!(*results.try_receive().unwrap(), 7);
    numbers.close();
    results.close();
    assert!(session.wait_while(|| true) && session.wait().is_ok());
}

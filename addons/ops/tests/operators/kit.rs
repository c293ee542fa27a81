//! Runs one stage on some frames.

use std::sync::mpsc;

use hsdk_core::BoxedStage;
use hsdk_core::prelude::*;
use hsdk_core::testing::Feed;

pub(crate) type Colour = (Dyn, Dyn, Fixed<3>);

pub(crate) fn options() -> Options {
    Options::new().backend(match std::env::var("HSDK_TEST_BACKEND").as_deref() {
        Err(_) | Ok("host") => Backend::Host,
        Ok("cuda") => Backend::Cuda,
        Ok("hip") => Backend::Hip,
        Ok(other) => panic!("HSDK_TEST_BACKEND is `{other}`, not `host`, `cuda` or `hip`"),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Frame<T> {
    pub(crate) extents: Vec<usize>,
    pub(crate) elements: Vec<T>,
    pub(crate) metadata: Metadata,
}

#[operator]
#[input(input: Tensor<T, S>)]
pub(crate) struct Collect<T: Element, S: Shape>(
    mpsc::Sender<Frame<T>>,
    std::marker::PhantomData<S>,
);

pub(crate) fn collect<T: Element, S: Shape>() -> (Collect<T, S>, mpsc::Receiver<Frame<T>>) {
    let (sender, receiver) = mpsc::channel();
    (Collect(sender, std::marker::PhantomData), receiver)
}

impl<T: Element, S: Shape> Compute for Collect<T, S> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let sample = io.input.receive()?;
        let (extents, metadata) = (sample.extents().as_ref().to_vec(), sample.metadata());
        Ok(self.0.send(Frame { extents, elements: cx.download(&sample)?, metadata })?)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Region,
    Outside,
}

/// The stage is called `stage`.
pub(crate) fn try_run<T: Element, S: Shape, U: Element, Z: Shape>(
    stage: impl Stage<Tensor<T, S>, Tensor<U, Z>>,
    feed: Feed<T, S>,
    place: Place,
    options: Options,
) -> Result<Vec<Frame<U>>, Error> {
    let (mut graph, (sink, frames)) = (Graph::builder(), collect());
    let (feed, stage, sink) = (
        graph.add("feed", feed),
        graph.add("stage", BoxedStage::new(stage)),
        graph.add("sink", sink),
    );
    graph.connect(feed.output(), stage.input());
    graph.connect(stage.output(), sink.input());
    if place == Place::Region {
        graph.cuda_graph("region", [&stage]).branching();
    }
    graph.build().compile(options)?.run()?;
    Ok(frames.try_iter().collect())
}

/// The elements that come out. They must have the same bits in a region and outside.
#[track_caller]
pub(crate) fn run<
    T: Element,
    S: Shape,
    U: Element,
    Z: Shape,
    O: Stage<Tensor<T, S>, Tensor<U, Z>>,
>(
    stage: impl Fn() -> O,
    feed: impl Fn() -> Feed<T, S>,
) -> Vec<Frame<U>> {
    // This profile refuses to allocate or to load a kernel while it runs.
    let options = options().profile(Profile::RealTime);
    let [inside, outside] = [Place::Region, Place::Outside]
        .map(|it| try_run(stage(), feed(), it, options.clone()).unwrap());
    let bits = |frames: &[Frame<U>]| -> Vec<Vec<u8>> {
        frames.iter().map(|it| bytemuck::cast_slice(&it.elements).to_vec()).collect()
    };
    assert!(bits(&inside) == bits(&outside), "a region gives other bits");
    inside
}

/// What one frame gives.
#[track_caller]
pub(crate) fn apply<
    T: Element,
    S: Shape,
    U: Element,
    Z: Shape,
    O: Stage<Tensor<T, S>, Tensor<U, Z>>,
>(
    stage: impl Fn() -> O,
    extents: S::Extents,
    elements: &[T],
) -> Vec<U> {
    run(stage, || Feed::shaped(extents, [elements])).remove(0).elements
}

#[track_caller]
pub(crate) fn assert_near(actual: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = |(a, b): (&f32, &f32)| {
        (a - b).abs() <= tolerance || a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
    };
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_near),
        "{actual:?} is not {expected:?}"
    );
}

/// Gives its input and a second tensor that `branch` makes of that to the two inputs of `join`.
macro_rules! forked {
    ($name:ident: $port:ty, $branch:expr, $join:expr => $first:ident, $second:ident) => {
        #[operator(embedded)]
        #[input(input: $port)]
        #[output(output: $port)]
        struct $name;

        impl Compose for $name {
            fn compose(self) -> Graph {
                graph! {
                    let fork = Duplicate::new();
                    let branch = $branch;
                    let join = $join;
                    self.input -> fork -> join.$first;
                    fork -> branch -> join.$second;
                    join -> self.output;
                }
            }
        }
    };
}
pub(crate) use forked;

/// Emits the same boxes for each picture.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, S>)]
#[output(output: Tensor<f32, (Dyn, Fixed<4>)>, shape = [self.0.len() / 4, 4])]
pub(crate) struct Boxes<S: Shape>(Buffer<f32>, std::marker::PhantomData<S>);

pub(crate) fn boxes<S: Shape>(edges: &[f32]) -> Boxes<S> {
    Boxes(Buffer::from_slice(edges), std::marker::PhantomData)
}

impl<S: Shape> Capture for Boxes<S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(&self.0, io.output)
    }
}

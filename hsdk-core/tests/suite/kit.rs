//! Operators and assertions that the tests share.

mod operators;

use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex};

use hsdk_core::prelude::*;
use hsdk_core::{OperatorReport, RegionReport, Report, Session};
pub(crate) use operators::*;

pub(crate) type Row<T = u32, M = Device> = Tensor<T, Dyn1, M>;

pub(crate) const DISPATCHES: [Dispatch; 2] = [Dispatch::Captured, Dispatch::Ordinary];

/// Under compute-sanitizer a context takes seconds to make, so the tests then share one.
static CONTEXT: LazyLock<hsdk_cuda::Context> =
    LazyLock::new(|| hsdk_cuda::Device::new(0).and_then(hsdk_cuda::Context::primary).unwrap());

pub(crate) fn is_sanitized() -> bool {
    std::env::var_os("HSDK_TEST_SANITIZER").is_some()
}

pub(crate) fn backend() -> Backend {
    match std::env::var("HSDK_TEST_BACKEND").as_deref() {
        Ok("cuda") => {
            if is_sanitized() {
                LazyLock::force(&CONTEXT);
            }
            Backend::Cuda
        }
        Ok("hip") => Backend::Hip,
        Ok("host" | "simulated") | Err(std::env::VarError::NotPresent) => Backend::Host,
        other => {
            panic!("HSDK_TEST_BACKEND must be `host`, `simulated`, `cuda` or `hip`, not {other:?}")
        }
    }
}

pub(crate) fn options() -> Options {
    if std::env::var("HSDK_TEST_BACKEND").as_deref() != Ok("simulated") {
        return Options::new().backend(backend());
    }
    // Each test has a seed of its own, and the same in every run.
    let test = std::thread::current();
    let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(test.name());
    hsdk_core::__simulator::Simulator::new(seed).options()
}

pub(crate) fn try_run(graph: Graph, options: Options) -> Result<Report, Error> {
    graph.compile(options)?.run()
}

#[track_caller]
pub(crate) fn run(graph: Graph) -> Report {
    run_as(graph, Dispatch::Captured)
}

#[track_caller]
pub(crate) fn run_as(graph: Graph, dispatch: Dispatch) -> Report {
    let report = try_run(graph, options().dispatch(dispatch)).unwrap();
    assert_eq!(report.backend, backend());
    report
}

#[track_caller]
pub(crate) fn start(graph: Graph) -> Session {
    graph.compile(options()).unwrap().start().unwrap()
}

#[track_caller]
pub(crate) fn counts<'a>(report: &'a Report, operator: &str) -> &'a OperatorReport {
    report.operator(operator).expect("the graph has this operator")
}

/// The plan's JSON, parsed.
#[track_caller]
pub(crate) fn plan_of(graph: Graph, options: Options) -> serde_json::Value {
    serde_json::from_str(&graph.compile(options).unwrap().to_json()).unwrap()
}

/// One field of each entry in a JSON list.
#[track_caller]
pub(crate) fn column(list: &serde_json::Value, key: &str) -> serde_json::Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

/// Asserts an error with this code, whose message has all of these parts.
#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T, Error>, code: u16, parts: &[&str]) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert_eq!(error.code().number(), code, "{message}");
    assert!(message.starts_with(&format!("[HSDK{code:04}] ")), "{message}");
    for part in parts {
        assert!(message.contains(part), "`{part}` is missing from: {message}");
    }
}

/// A list that a test and its operators share.
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Uploads each of its frames. The longest sets the output's extent.
#[operator(trigger = on_spin, complete_after = self.frames.len())]
#[output(output: Row<T, M>, shape = [self.frames.iter().map(Vec::len).max().unwrap_or(0)])]
pub(crate) struct Feed<T: Element, M: Memory = Device> {
    frames: Vec<Vec<T>>,
    memory: PhantomData<M>,
}

pub(crate) fn feed<T: Element>(frames: impl IntoIterator<Item = Vec<T>>) -> Feed<T> {
    feed_in(frames)
}

pub(crate) fn feed_in<M: Memory, T: Element>(
    frames: impl IntoIterator<Item = Vec<T>>,
) -> Feed<T, M> {
    Feed { frames: frames.into_iter().collect(), memory: PhantomData }
}

/// `count` frames of three elements, all different.
pub(crate) fn frames(count: u32) -> Vec<Vec<u32>> {
    (0..count).map(|frame| vec![3 * frame, 3 * frame + 1, 3 * frame + 2]).collect()
}

/// What [`frames`] becomes when `function` is applied to each element.
pub(crate) fn frames_after(count: u32, function: impl Fn(u32) -> u32) -> Vec<Vec<u32>> {
    frames(count).into_iter().map(|frame| frame.into_iter().map(&function).collect()).collect()
}

impl<T: Element, M: Memory> Compute for Feed<T, M> {
    fn compute(&mut self, mut io: FeedPorts<'_, T, M>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = &self.frames[usize::try_from(cx.index())?];
        let loan = io.output.loan_shaped([frame.len()])?;
        cx.upload(frame, &loan)?;
        io.output.emit(loan)
    }
}

/// Logs the contents of each tensor.
#[operator]
#[input(input: Tensor<T, S, M>)]
pub(crate) struct Collect<T: Element, S: Shape, M: Memory>(Log<Vec<T>>, PhantomData<(S, M)>);

pub(crate) fn collect<T: Element, S: Shape, M: Memory>(log: &Log<Vec<T>>) -> Collect<T, S, M> {
    Collect(log.clone(), PhantomData)
}

impl<T: Element, S: Shape, M: Memory> Compute for Collect<T, S, M> {
    fn compute(
        &mut self,
        mut io: CollectPorts<'_, T, S, M>,
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        self.0.push(cx.download(io.input.receive()?)?);
        Ok(())
    }
}

type Receiver<P> = dyn FnMut(Sample<P>, &mut Activation<'_>) -> Result<()> + Send;

/// Hands each sample, of any payload, to a closure.
#[operator]
#[input(input: P)]
pub(crate) struct Sink<P>(Box<Receiver<P>>);

pub(crate) fn sink<P>(
    receive: impl FnMut(Sample<P>, &mut Activation<'_>) -> Result<()> + Send + 'static,
) -> Sink<P> {
    Sink(Box::new(receive))
}

impl<P: Send + Sync + 'static> Compute for Sink<P> {
    fn compute(&mut self, mut io: SinkPorts<'_, P>, cx: &mut Activation<'_>) -> Result<()> {
        self.0(io.input.receive()?, cx)
    }
}

type Recorder<T> =
    dyn Fn(&mut Gpu<'_>, ReadView<'_, Row<T>>, WriteView<'_, Row<T>>) -> Result<()> + Send;

/// A capture-eligible operator whose `record` is a closure.
#[operator(capture_eligible)]
#[input(input: Row<T>)]
#[output(output: Row<T>)]
pub(crate) struct Step<T: Element>(Box<Recorder<T>>);

pub(crate) fn step<T: Element>(
    record: impl Fn(&mut Gpu<'_>, ReadView<'_, Row<T>>, WriteView<'_, Row<T>>) -> Result<()>
    + Send
    + 'static,
) -> Step<T> {
    Step(Box::new(record))
}

pub(crate) fn affine(factor: u32, addend: u32) -> Step<u32> {
    step(move |gpu, input, output| gpu.map(input, output, |x| x * factor + addend))
}

impl<T: Element> Capture for Step<T> {
    fn record(&self, io: StepPorts<'_, T>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.0(gpu, io.input, io.output)
    }
}

type Job = dyn FnOnce(&mut Activation<'_>) -> Result<()> + Send;

#[operator(trigger = on_spin)]
struct Once(Option<Box<Job>>);

impl Compute for Once {
    fn compute(&mut self, _: OncePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        cx.request_completion();
        self.0.take().ok_or("activated after completion")?(cx)
    }
}

/// Runs a closure as the one activation of an operator named `once`.
pub(crate) fn once<T: Send + 'static>(
    job: impl FnOnce(&mut Activation<'_>) -> Result<T> + Send + 'static,
) -> Result<T, Error> {
    once_on(backend(), job)
}

pub(crate) fn once_on<T: Send + 'static>(
    backend: Backend,
    job: impl FnOnce(&mut Activation<'_>) -> Result<T> + Send + 'static,
) -> Result<T, Error> {
    once_with(options().backend(backend), job)
}

pub(crate) fn once_with<T: Send + 'static>(
    options: Options,
    job: impl FnOnce(&mut Activation<'_>) -> Result<T> + Send + 'static,
) -> Result<T, Error> {
    let result = Log::new();
    let log = result.clone();
    let graph = graph! {
        let once = Once(Some(Box::new(move |cx| job(cx).map(|value| log.push(value)))));
    };
    try_run(graph, options)?;
    Ok(result.take().pop().expect("the operator ran"))
}

type Work<T> = dyn Fn(&mut Gpu<'_>, &Buffer<T>) -> Result<()> + Send + Sync;

/// What some work leaves in a buffer of zeros. It must be the same straight on the stream, and in a region, fused or not.
#[track_caller]
pub(crate) fn computed<T: Element>(
    len: usize,
    work: impl Fn(&mut Gpu<'_>, &Buffer<T>) -> Result<()> + Send + Sync + 'static,
) -> Result<Vec<T>, Error> {
    let work: Arc<Work<T>> = Arc::new(work);
    let [direct, recorded] = [work.clone(), work];
    let expected = once(move |cx| {
        let output = Buffer::zeros(len);
        direct(&mut cx.gpu(), &output)?;
        cx.download(output)
    })?;
    for fuse in [false, true] {
        let (actual, _) = recorded_in_region(len, &recorded, fuse)?;
        let bytes = |values: &[T]| bytemuck::cast_slice::<_, u8>(values).to_vec();
        assert!(bytes(&actual) == bytes(&expected), "fuse = {fuse}: {actual:?}, not {expected:?}");
    }
    Ok(expected)
}

/// The same only in a region, with its report.
pub(crate) fn fused<T: Element>(
    len: usize,
    work: impl Fn(&mut Gpu<'_>, &Buffer<T>) -> Result<()> + Send + Sync + 'static,
) -> (Vec<T>, RegionReport) {
    recorded_in_region(len, &(Arc::new(work) as Arc<Work<T>>), true).unwrap()
}

fn recorded_in_region<T: Element>(
    len: usize,
    work: &Arc<Work<T>>,
    fuse: bool,
) -> Result<(Vec<T>, RegionReport), Error> {
    #[operator(capture_eligible, trigger = on_spin)]
    struct Member<T: Element>(Arc<Work<T>>, Buffer<T>);

    impl<T: Element> Capture for Member<T> {
        fn record(&self, _: MemberPorts<'_, T>, gpu: &mut Gpu<'_>) -> Result<()> {
            self.0(gpu, &self.1)
        }
    }

    let output = Buffer::zeros(len);
    let graph = graph! {
        let member = Member(work.clone(), output.clone());
        let end = Once(Some(Box::new(|_| Ok(()))));
        region work: cuda_graph(fuse = fuse) { member }
    };
    let region = try_run(graph, options())?.regions.remove(0);
    assert_eq!(region.launches, 1);
    Ok((once(move |cx| cx.download(output))?, region))
}

/// Runs `frames` through a region `work` whose one member, `member`, is `step`.
pub(crate) fn through_region<T: Element>(
    frames: Vec<Vec<T>>,
    step: Step<T>,
    options: Options,
) -> Result<(Vec<Vec<T>>, Report), Error> {
    let results = Log::new();
    let graph = graph! {
        let source = feed(frames);
        let member = step;
        let sink = collect(&results);
        source -> member -> sink;
        region work: cuda_graph { member }
    };
    try_run(graph, options).map(|report| (results.take(), report))
}

/// Asks again and again, for about a minute.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let mut tries =
        (0..12_000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(5)));
    assert!(tries.any(|_| holds()), "it has never come to hold");
}

/// Those of `HSDK_SEEDS`, if that is set.
pub(crate) fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    std::env::var("HSDK_SEEDS").map_or(usual, |range| {
        let (first, end) = range.split_once("..").expect("`HSDK_SEEDS` is a range");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

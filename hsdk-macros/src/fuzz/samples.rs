//! Valid inputs, which between them use all of the syntax.

pub(super) const GRAPHS: &[&str] = &[
    "let a = Source::new(3); let mut b: Blur<f32> = Blur { radius: 2 }; let c = Sink;
    a -> b -> c;
    region work: cuda_graph { b }",
    "let a = A; let b = B; let c = C; let d = D;
    a.left -[queue_depth = 4, when_full = drop_oldest]-> b.input;
    a.right -[when_full = wait]-> c -> d.one; b -> d.other;
    region all: bounded_memory + latency_budget(BUDGET), profile = real_time { a, b, c }
    partition first { a, b } auto_partition_remaining;
    restartable d; d depends_on a, b;",
    "let a = A; let b = B; let c = C; let d = D; let e = E;
    a -> b -> c -> d -> e;
    region one: cuda_graph(fuse = false, slots = 2, repeat = n + 1), profile = research { c, b }
    region two: cuda_graph(until = done, limit = 9, only_if = self.flag) { d }
    partition first { a, b, c } partition second { d, e }
    process both { first, second }",
    "let a = A; let b = B; let c = C; a -> b -> c; region work: cuda_graph(resident) { b }",
    "let blur = self.blur; let r#loop = Sharpen;
    self.noisy -> blur -[queue_depth = DEPTH]-> r#loop -> self.clean; self.side -> self.aside;",
];

/// The arguments in parentheses, and then the item.
pub(super) const OPERATORS: &[&str] = &[
    "(trigger = on_clock(self.period), complete_after = 10)
    #[output(frame: Tensor<u8, Dyn2>, shape = [self.height, 4], max_emits = 2)]
    #[output(count: u64, backpressure = retry, max_emits = Self::EMITS)]
    #[derive(Debug)] pub struct Camera { period: Duration, height: usize }",
    "(capture_eligible, trigger = on_all)
    #[input(#[doc = \"The image.\"] input: Tensor<T, Dyn2>)] #[input(mask: Tensor<T, S>, optional)]
    #[output(output: Tensor<T, Dyn2, Device, Strided>, shape = [input[0] / 2, N], strides = [8, 1])]
    struct Halve<T: Element, S, const N: usize = 4>(PhantomData<(T, S)>) where S: Shape;",
    "(trigger = on_each(r#in), max_start_delay = LIMIT, on_violation = degrade)
    #[input(r#in: P, queue_depth = 4, history = N)] #[input(all: u8, select = all)]
    #[input(pose: Vec<P>, select = latest_within(self.0), optional)]
    #[output(out: P, storage = pass_through)]
    pub(crate) struct Track<P, const N: usize>(Duration, P);",
    "(trigger = on_spin(self.is_ready())) #[output(tick: ())] enum Poll { Ready, Waiting }",
    "(embedded) #[input(noisy: Image, optional)] #[output(clean: Image)] struct Denoise;",
];

//! Pitched frames, memory that others own, and slots that an application fills.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use hsdk_core::prelude::*;
use hsdk_core::{Foreign, HostVisible, Pitched, SendError, testing};

use crate::kit::*;

/// Sends one frame, in which each element is its own offset.
#[operator(trigger = on_spin, complete_after = 1)]
#[output(output: Tensor<u16, Dyn3, M, Strided>, shape = self.0, strides = self.1)]
struct Offsets<M: Memory>([usize; 3], [usize; 3], PhantomData<M>);

fn offsets([a, b, c]: [usize; 3], strides: [usize; 3]) -> Vec<u16> {
    let offset =
        |it: usize| it / (b * c) * strides[0] + it / c % b * strides[1] + it % c * strides[2];
    (0..a * b * c).map(|it| u16::try_from(offset(it)).unwrap()).collect()
}

impl<M: Memory> Compute for Offsets<M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let span = offsets(self.0, self.1).into_iter().max().map_or(0, |last| last + 1);
        let loan = io.output.loan()?;
        cx.upload(&Vec::from_iter(0..span), &loan)?;
        io.output.emit(loan)
    }
}

const LAYOUTS: [([usize; 3], [usize; 3]); 9] = [
    ([30, 41, 3], [256, 4, 1]),
    ([30, 41, 3], [64, 1, 0]),
    ([5, 7, 3], [32, 3, 1]),
    ([3, 4, 5], [32, 8, 1]),
    ([3, 4, 5], [100, 8, 1]),
    ([2, 3, 4], [1, 2, 6]),
    ([2, 3, 4], [0, 4, 1]),
    ([1, 1, 9], [77, 77, 1]),
    ([4, 0, 3], [9, 3, 1]),
];

#[test]
fn transfers_take_the_gaps_out_of_a_frame() {
    fn uploaded<M: HostVisible>(extents: [usize; 3], strides: [usize; 3]) -> Vec<Vec<u16>> {
        let graph = graph! {
            let camera = Offsets::<M>(extents, strides, PhantomData);
            let upload = Upload::<_, _, M, _>::default();
            camera -> upload;
        };
        testing::run(graph, options()).unwrap().tensors("upload.output")
    }
    for (extents, strides) in LAYOUTS {
        let graph = graph! {
            let decoder = Offsets::<Device>(extents, strides, PhantomData);
            let download = Download::new();
            decoder -> download;
        };
        let downloaded = testing::run(graph, options()).unwrap().tensors("download.output");
        for actual in [
            uploaded::<Pinned>(extents, strides),
            uploaded::<Pageable>(extents, strides),
            downloaded,
        ] {
            assert_eq!(actual, [offsets(extents, strides)], "{extents:?}, {strides:?}");
        }
    }
}

#[test]
fn transfers_can_leave_gaps() {
    let run = |strides| {
        let log = Log::new();
        let graph = graph! {
            let camera = testing::Feed::<u16, Dyn2, Pinned>::shaped([2, 3], [[1, 2, 3, 4, 5, 6]]);
            let upload = Upload::pitched([4, 1]);
            let packed = Download::new();
            let again = Upload::new();
            let download = Download::pitched(strides);
            let pageable = Pitched::<_, _, Device, Pageable>::new(strides);
            let one = noting(&log, |it: Sample<Tensor<u16, Dyn2, Pinned, Strided>>| it.to_vec().unwrap());
            let two = noting(&log, |it: Sample<Tensor<u16, Dyn2, Pageable, Strided>>| it.to_vec().unwrap());
            camera -> upload -> packed -> again -> download -> one;
            again -> pageable -> two;
        };
        try_run(graph, options()).map(|_| log.take())
    };
    assert_eq!(run([5, 1]).unwrap(), [[1, 2, 3, 0, 0, 4, 5, 6]; 2]);
    assert_eq!(run([1, 2]).unwrap(), [[1, 4, 2, 5, 3, 6]; 2]);
    assert_eq!(run([1, 3]).unwrap(), [[1, 4, 0, 2, 5, 0, 3, 6]; 2]);
    assert_fails(run([2, 1]), 114, &["would overlap"]);
}

type Lend<M> = dyn FnMut(u32) -> Foreign<u32, M> + Send;

#[operator(trigger = on_spin, complete_after = self.0)]
#[output(output: Tensor<u32, Dyn2, M, Strided>, storage = foreign, shape = [2, 3], strides = [4, 1])]
struct Driver<M: Memory>(u32, Box<Lend<M>>);

impl<M: Memory> Compute for Driver<M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        io.output.emit(self.1(u32::try_from(cx.index())?))
    }
}

/// A buffer of a ring, which is overwritten as soon as it comes back.
struct Lent {
    elements: NonNull<[u32; 8]>,
    returned: Arc<AtomicU32>,
}

// SAFETY: the elements are touched only by whoever drops it.
unsafe impl Send for Lent {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lent {}

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: the ring outlives the run, and no work reads this buffer any more.
        unsafe { self.elements.write([u32::MAX; 8]) };
        self.returned.fetch_add(1, Relaxed);
    }
}

#[test]
fn foreign_memory_is_read_in_place_and_comes_back_when_all_work_on_it_is_done() {
    const FRAMES: u32 = 40;
    let (bytes, mut on_host) = (32 * FRAMES as usize, vec![0_u32; 8 * FRAMES as usize]);
    let pinned = (backend() == Backend::Cuda).then(|| {
        let context = hsdk_cuda::Context::primary(hsdk_cuda::Device::new(0).unwrap()).unwrap();
        hsdk_cuda::Memory::new(&context, hsdk_cuda::MemoryKind::Pinned, bytes).unwrap()
    });
    let ring = pinned
        .as_ref()
        .map_or(on_host.as_mut_ptr().expose_provenance(), hsdk_cuda::Memory::address);
    let (returned, addresses, totals) =
        (Arc::new(AtomicU32::new(0)), Log::new(), Buffer::<u32>::zeros(6));
    let (count, sums, seen) = (Arc::clone(&returned), totals.clone(), addresses.clone());
    let lend = move |frame: u32| {
        let elements =
            NonNull::new(std::ptr::with_exposed_provenance_mut(ring + 32 * frame as usize))
                .unwrap();
        // SAFETY: each frame has a buffer of its own, which is pinned where there is a GPU.
        unsafe {
            elements.write([frame, frame, frame, 999, 1, 1, 1, 999]);
            Foreign::<u32, Pinned>::from_raw(
                elements.cast(),
                8,
                Lent { elements, returned: Arc::clone(&count) },
            )
        }
    };
    run(graph! {
        let driver = Driver(FRAMES, Box::new(lend));
        let upload = Upload::new();
        let add = sink::<Tensor<u32, Dyn2>>(move |frame, cx| cx.gpu().map((&frame, &sums), &sums, |(x, sum)| x + sum));
        let look = sink::<Tensor<u32, Dyn2, Pinned, Strided>>(move |frame, cx| {
            cx.read(&frame).map(|elements| seen.push(elements.as_ptr().addr() - ring))
        });
        driver -> upload -> add;
        driver -> look;
        partition near { driver, look }
        partition far { upload, add }
    });
    assert_eq!(returned.load(Relaxed), FRAMES);
    assert_eq!(addresses.take(), Vec::from_iter((0..bytes).step_by(32)));
    assert_eq!(once(move |cx| cx.download(totals)).unwrap(), [780, 780, 780, 40, 40, 40]);
}

#[test]
fn a_foreign_sample_may_outlive_its_session() {
    let (owner, log) = (Arc::<[u32]>::from([1, 2, 0, 0, 3, 4]), Log::new());
    let lent = Arc::clone(&owner);
    run(graph! {
        let driver = Driver(1, Box::new(move |_| Foreign::new(Arc::clone(&lent)).shaped([2, 2])));
        let keep = noting(&log, |sample| sample);
        driver -> keep;
    });
    let sample = log.take().remove(0);
    assert_eq!(
        (sample.extents(), &sample.to_vec().unwrap()[..], Arc::strong_count(&owner)),
        ([2, 2], &*owner, 2)
    );
    drop(sample);
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn foreign_memory_that_does_not_fit_is_refused() {
    #[operator(trigger = on_spin)]
    #[output(output: Tensor<u32, Shape1<1>, Pageable>)]
    struct Pooled;

    impl Compute for Pooled {
        fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.output.emit(Foreign::new([1]))
        }
    }

    let emitting = |len: usize, extents: &'static [usize]| {
        let lend = move |_| Foreign::new(vec![0; len]).shaped(extents);
        try_run(graph! { let driver = Driver(1, Box::new(lend)); }, options())
    };
    assert!(emitting(7, &[2, 3]).is_ok());
    assert_fails(emitting(6, &[2, 3]), 304, &["takes 7 elements, and it has 6"]);
    assert!(emitting(4096, &[2, 3]).is_ok());
    let unshaped = graph! { let driver = Driver(1, Box::new(|_| Foreign::new(vec![0; 9]))); };
    assert_fails(try_run(unshaped, options()), 304, &["it has 9", "`shaped`"]);
    assert_fails(emitting(12, &[3, 3]), 304, &["at most [2, 3]"]);
    assert_fails(emitting(7, &[1; 7]), 304, &["at most [2, 3]"]);
    assert_fails(
        try_run(graph! { let source = Pooled; }, options()),
        310,
        &["`storage = foreign`"],
    );
}

#[test]
fn an_application_fills_a_regions_ingress_in_place() {
    let ((inlet, mut lender), log) = (TensorInlet::<u32, Dyn1>::lending([4]), Log::new());
    let session = start(graph! {
        let camera = inlet;
        let upload = Upload::new();
        let twice = affine(2, 0);
        let sink = noting(&log, |it: Sample<Row>| (it.metadata().frame_id, it.to_vec().unwrap()));
        camera -> upload -> twice -> sink;
        region work: cuda_graph(slots = 2, shapes = [[4], [2]]) { upload, twice }
    });
    let mut places = std::collections::HashSet::new();
    for frame in 0..9 {
        let mut slot =
            if frame % 3 == 0 { lender.loan_shaped([2]) } else { lender.loan() }.unwrap();
        let elements = slot.as_mut_slice().unwrap();
        elements.fill(frame);
        places.insert(elements.as_ptr());
        slot.send().unwrap();
    }
    let refused = lender.loan_shaped([3]).unwrap_err().to_string();
    assert!(refused.contains("HSDK0304") && refused.contains("[4], [2]"), "{refused}");
    let refused = lender.loan().unwrap().send().unwrap_err().to_string();
    assert!(refused.contains("HSDK0314"), "{refused}");
    drop(lender.loan().unwrap());
    drop(lender);

    assert_eq!(counts(&session.wait().unwrap(), "camera").discarded, 0);
    let expected = (0..9).map(|it| (u64::from(it), vec![2 * it; if it % 3 == 0 { 2 } else { 4 }]));
    assert_eq!((log.take(), places.len()), (Vec::from_iter(expected), 2));
}

#[test]
fn a_lender_learns_that_its_run_has_ended() {
    let (inlet, mut lender) = TensorInlet::<u32, Dyn1>::lending([1]);
    let session = start(graph! { let camera = inlet; });
    let mut slot = lender.loan().unwrap();
    session.stop().unwrap();
    slot.as_mut_slice().unwrap()[0] = 1;
    for refused in [slot.send().unwrap_err(), lender.loan().unwrap_err()] {
        assert!(matches!(refused.downcast_ref(), Some(SendError::Closed(()))), "{refused}");
    }
}

#[test]
fn a_stop_ends_the_wait_of_a_lender() {
    let ((inlet, mut lender), (outlet, results)) =
        (TensorInlet::<u32, Dyn1>::lending([1]), Outlet::new());
    let graph = graph! {
        let camera = inlet;
        let upload = Upload::new();
        let sink = outlet;
        camera -> upload -> sink;
        region work: cuda_graph { upload }
    };
    let session = graph.compile(options()).unwrap().start().unwrap();
    let mut send = || {
        let mut slot = lender.loan()?;
        slot.as_mut_slice()?[0] = 1;
        slot.send()
    };
    send().unwrap();
    let held = results.receive().unwrap();
    send().unwrap();
    let refused = std::thread::scope(|scope| {
        let waiting = scope.spawn(send);
        session.stop().unwrap();
        waiting.join().unwrap()
    });
    assert!(refused.unwrap_err().to_string().contains("closed"));
    drop(held);
}

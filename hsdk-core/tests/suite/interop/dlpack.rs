//! DLPack, in both directions.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPackVersion,
    DLTensor,
};
use hsdk_core::interop::DlpackTensor;
use hsdk_core::prelude::*;
use hsdk_core::testing::{self, Feed};

use crate::kit::*;

/// Another library's tensor of 2 × 3 `i32`s, which begins at the second of its elements.
#[repr(C)]
struct Foreign {
    header: DLManagedTensorVersioned,
    shape: Vec<i64>,
    strides: Vec<i64>,
    elements: Vec<i32>,
    _alive: Arc<()>,
}

fn foreign(alive: &Arc<()>, spoil: impl FnOnce(&mut Foreign)) -> NonNull<c_void> {
    unsafe extern "C" fn delete(header: *mut DLManagedTensorVersioned) {
        // SAFETY: it is the first field of a box from below.
        drop(unsafe { Box::from_raw(header.cast::<Foreign>()) });
    }
    let (mut shape, mut strides, mut elements) = (vec![2, 3], vec![3, 1], Vec::from_iter(0..7));
    let dl_tensor = DLTensor {
        data: elements.as_mut_ptr().cast(),
        device: DLDevice { device_type: DLDeviceType::CPU, device_id: 0 },
        ndim: 2,
        dtype: DLDataType { code: DLDataTypeCode::INT, bits: 32, lanes: 1 },
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 4,
    };
    let header = DLManagedTensorVersioned {
        version: DLPackVersion { major: 1, minor: 0 },
        manager_ctx: ptr::null_mut(),
        deleter: Some(delete),
        flags: DlpackFlags::empty(),
        dl_tensor,
    };
    let mut tensor = Foreign { header, shape, strides, elements, _alive: Arc::clone(alive) };
    spoil(&mut tensor);
    NonNull::from(Box::leak(Box::new(tensor))).cast()
}

fn import(tensor: NonNull<c_void>) -> Result<DlpackTensor<i32, Pageable>> {
    // SAFETY: each caller hands over a new tensor, which nothing writes.
    unsafe { DlpackTensor::from_raw(tensor) }
}

/// The simulated device knows only the memory that it has allocated.
fn real() -> Options {
    Options::new().backend(backend())
}

#[test]
fn a_foreign_tensor_is_read_in_place_and_deleted_when_the_next_one_is() {
    let alive = Arc::new(());
    let lender = Arc::clone(&alive);
    let counts = once_with(real(), move |cx| {
        let staging = [(); 4].map(|()| Buffer::zeros(6));
        let counts = staging.iter().chain(&staging).map(|staging| {
            let tensor = import(foreign(&lender, |_| {}))?;
            assert_eq!(tensor.extents(), [2, 3]);
            cx.gpu().copy(tensor, staging)?;
            assert_eq!(cx.download(staging)?, [1, 2, 3, 4, 5, 6]);
            Ok(Arc::strong_count(&lender) - 2)
        });
        counts.collect::<Result<Vec<_>>>()
    });
    assert_eq!(counts.unwrap()[4..], [1; 4]);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_foreign_tensor_travels_along_an_edge() {
    let results = Log::new();
    let log = results.clone();
    let graph = graph! {
        let source = Inlet::from_iter(import(foreign(&Arc::new(()), |_| {})));
        let sink = sink(move |tensor: Sample<DlpackTensor<i32, Pageable>>, cx| {
            cx.download(&*tensor).map(|elements| log.push(elements))
        });
        source -> sink;
    };
    try_run(graph, real()).unwrap();
    assert_eq!(results.take(), [[1, 2, 3, 4, 5, 6]]);
}

#[test]
fn strides_that_leave_no_gap_are_accepted() {
    let spellings: [fn(&mut Foreign); 3] = [
        |it| it.header.dl_tensor.strides = ptr::null_mut(),
        |it| (it.shape[0], it.strides[0]) = (1, 99),
        |it| (it.shape[1], it.header.dl_tensor.data) = (0, ptr::null_mut()),
    ];
    for spelling in spellings {
        import(foreign(&Arc::new(()), spelling)).unwrap();
    }
}

#[test]
fn what_does_not_fit_is_refused_and_deleted() {
    type Spoil = fn(&mut Foreign);
    let faults: [(Spoil, &str); 8] = [
        (|it| it.header.version.major = 2, "version 2"),
        (|it| it.header.dl_tensor.dtype.code = DLDataTypeCode::FLOAT, "is not `i32`"),
        (|it| it.header.dl_tensor.dtype.lanes = 4, "4 lanes"),
        (|it| it.header.dl_tensor.device.device_type = DLDeviceType::CUDA, "not pageable memory"),
        (|it| it.header.dl_tensor.byte_offset = 2, "where no `i32` can be"),
        (|it| it.strides.copy_from_slice(&[1, 2]), "make it contiguous"),
        (|it| it.shape[0] = -2, "no valid shape"),
        (|it| it.shape.fill(i64::MAX), "no valid shape"),
    ];
    for (spoil, reason) in faults {
        let alive = Arc::new(());
        let message = import(foreign(&alive, spoil)).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
        assert_eq!(Arc::strong_count(&alive), 1, "{message}");
    }
}

/// A tensor of 1 × 2 halves, from a session that has ended.
fn exported<M: Memory>() -> NonNull<c_void> {
    let (outlet, samples) = Outlet::new();
    let graph = graph! {
        let source = Feed::<bf16, Shape2<1, 2>, M>::new([[bf16::ONE, bf16::PI]]);
        let copy = Duplicate::new();
        let outlet = outlet;
        source -> copy -> outlet;
    };
    try_run(graph, real()).unwrap();
    samples.receive().unwrap().into_dlpack().unwrap()
}

#[test]
fn an_export_describes_its_sample() {
    let [device, pinned] = match backend() {
        Backend::Cuda => [DLDeviceType::CUDA, DLDeviceType::CUDAHOST],
        Backend::Hip => [DLDeviceType::ROCM, DLDeviceType::ROCMHOST],
        _ => [DLDeviceType::CPU; 2],
    };
    let exports = [
        (exported::<Device>(), device),
        (exported::<Pinned>(), pinned),
        (exported::<Pageable>(), DLDeviceType::CPU),
    ];
    for (export, device_type) in exports {
        let header = export.cast::<DLManagedTensorVersioned>().as_ptr();
        // SAFETY: the export is ours until it is deleted, and the CPU reads only its own memory.
        unsafe {
            let DLManagedTensorVersioned { version, flags, deleter, dl_tensor: it, .. } = *header;
            assert_eq!((version.major, flags), (1, DlpackFlags::READ_ONLY));
            assert_eq!(it.device, DLDevice { device_type, device_id: 0 });
            assert_eq!(it.dtype, DLDataType { code: DLDataTypeCode::BFLOAT, bits: 16, lanes: 1 });
            assert_eq!(
                (it.ndim, *it.shape.cast(), *it.strides.cast()),
                (2, [1_i64, 2], [2_i64, 1])
            );
            assert_eq!((it.data.addr() % 256, it.byte_offset), (0, 0));
            if ![DLDeviceType::CUDA, DLDeviceType::ROCM].contains(&device_type) {
                assert_eq!(*it.data.cast::<[bf16; 2]>(), [bf16::ONE, bf16::PI]);
            }
            deleter.unwrap()(header);
        }
    }
}

#[test]
fn one_sessions_export_is_anothers_weights() {
    // SAFETY: the export is new, and finished.
    let weights = unsafe { DlpackTensor::<bf16>::from_raw(exported::<Device>()) }.unwrap();
    let graph = graph! {
        let source = Feed::new([[bf16::ONE + bf16::ONE; 2]]);
        let weigh = step(move |gpu, input, output| gpu.map((input, &weights), output, |(x, w)| x * w));
        source -> weigh;
        region work: cuda_graph { weigh }
    };
    let results = testing::run(graph, real()).unwrap();
    assert_eq!(results.tensors::<bf16>("weigh"), [[bf16::ONE + bf16::ONE, bf16::PI + bf16::PI]]);
}

#[test]
fn a_tensor_that_is_not_aligned_for_wide_loads_is_read_whole() {
    let (outlet, samples) = Outlet::new();
    let graph = graph! {
        let source = feed([Vec::from_iter(0..3002_u32)]);
        let outlet = outlet;
        source -> outlet;
    };
    try_run(graph, real()).unwrap();
    let export = samples.receive().unwrap().into_dlpack().unwrap();
    // SAFETY: the export is ours and finished, and stays within its memory without its first element.
    let tail = Arc::new(unsafe {
        let tensor = &mut export.cast::<DLManagedTensorVersioned>().as_mut().dl_tensor;
        (tensor.byte_offset, *tensor.shape) = (4, 3001);
        DlpackTensor::<u32>::from_raw(export).unwrap()
    });
    for is_indexed in [false, true] {
        let tail = Arc::clone(&tail);
        let add = step(move |gpu, input, output| {
            if is_indexed {
                gpu.generate(output, |i| input.at(i) + Flat(&*tail).at(i))
            } else {
                gpu.map((input, &*tail), output, |(x, y)| x + y)
            }
        });
        let (results, _) = through_region(vec![vec![10; 3001]], add, real()).unwrap();
        assert_eq!(results, [Vec::from_iter(11..3012)]);
    }
}

#[test]
fn a_lender_gets_each_tensor_back_from_two_partitions_at_rest() {
    let alive = Arc::new(());
    let reader = || {
        let staging = Buffer::zeros(6);
        sink(move |tensor: Sample<DlpackTensor<i32, Pageable>>, cx| {
            cx.gpu().copy(&*tensor, &staging)
        })
    };
    let (inlet, tensors) = Inlet::new(1);
    let graph = graph! {
        let source = inlet;
        let one = reader();
        let other = reader();
        source -> one;
        source -> other;
        partition here { source, one }
        partition there { other }
    };
    let _session = graph.compile(real()).unwrap().start().unwrap();
    let deadline = Instant::now() + Duration::from_mins(2);
    for _ in 0..100 {
        tensors.send(import(foreign(&alive, |_| {})).unwrap()).unwrap();
        while Arc::strong_count(&alive) > 1 {
            assert!(Instant::now() < deadline, "the tensor does not come back");
            std::thread::yield_now();
        }
    }
}

#[test]
fn a_region_cannot_copy_a_pageable_tensor() {
    let tensor = import(foreign(&Arc::new(()), |_| {})).unwrap();
    let copy = step(move |gpu, _, output| gpu.copy(&tensor, output));
    let result = through_region(vec![vec![0; 6]], copy, real());
    assert_fails(result, 303, &["member `member`", "pageable"]);
}

#[test]
fn an_imported_tensor_can_be_emitted_without_a_copy() {
    #[operator(trigger = on_spin, complete_after = 1)]
    #[output(output: Tensor<i32, Dyn2, M>, storage = foreign, shape = [4, 4])]
    struct Importer<M: Memory>(Option<DlpackTensor<i32, M>>);

    impl<M: Memory> Compute for Importer<M> {
        fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
            io.output.emit(hsdk_core::Foreign::from(self.0.take().ok_or("it has one tensor")?))
        }
    }

    let alive = Arc::new(());
    let graph = graph! {
        let importer = Importer(Some(import(foreign(&alive, |_| {})).unwrap()));
        let upload = Upload::<_, _, Pageable>::default();
        importer -> upload;
    };
    assert_eq!(
        testing::run(graph, real()).unwrap().tensors::<i32>("upload.output"),
        [[1, 2, 3, 4, 5, 6]]
    );
    assert_eq!(Arc::strong_count(&alive), 1);

    let elsewhere =
        foreign(&alive, |it| it.header.dl_tensor.device.device_type = DLDeviceType::CUDA);
    // SAFETY: it is new, and is refused before anything reads it.
    let elsewhere = unsafe { DlpackTensor::<i32, Device>::from_raw(elsewhere) }.unwrap();
    let graph = graph! { let importer = Importer(Some(elsewhere)); };
    assert_fails(try_run(graph, Options::new().backend(Backend::Host)), 409, &["CUDA back end"]);
}

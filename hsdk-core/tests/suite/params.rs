//! `DeviceParam`: values that change under a recording.

use std::sync::mpsc;

use hsdk_core::prelude::*;

use crate::kit::*;

const FRAMES: u32 = 300;

/// Sets the parameter to ten times the frame's number, and then sends that number.
#[operator(trigger = on_spin, complete_after = FRAMES)]
#[output(output: Row<u32, Pinned>, shape = [40])]
struct Steer(DeviceParam<u32>);

impl Compute for Steer {
    fn compute(&mut self, mut io: SteerPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (mut loan, frame) = (io.output.loan()?, u32::try_from(cx.index())?);
        cx.write(&mut loan)?.fill(frame);
        self.0.set(10 * frame);
        io.output.emit(loan)
    }
}

macro_rules! steered {
    ($results:ident, $($rest:tt)*) => {{
        let param = DeviceParam::new(77);
        graph! {
            let source = Steer(param.clone());
            let upload = Upload::new();
            let add = step(move |gpu, x, y| gpu.map((x, &param), y, |(x, param)| x + param));
            let download = Download::new();
            let sink = collect(&$results);
            source -> upload -> add -> download -> sink;
            region work: cuda_graph $($rest)* { upload, add, download }
        }
    }};
}

#[test]
fn each_launch_sees_the_sets_before_it_and_none_after() {
    let results = Log::new();
    let runs = [
        (steered!(results, ()), options()),
        (steered!(results, (fuse = false)), options().profile(Profile::RealTime)),
        (steered!(results, ()), options().dispatch(Dispatch::Ordinary)),
        (steered!(results, ()), options().profile(Profile::Research)),
    ];
    let resident =
        backend().features().resident_regions.then(|| (steered!(results, (resident)), options()));
    for (graph, options) in runs.into_iter().chain(resident) {
        assert!(try_run(graph, options).unwrap().regions[0].captures <= 1);
        assert_eq!(results.take(), Vec::from_iter((0..FRAMES).map(|frame| vec![11 * frame; 40])));
    }

    // With several slots the source is up to a frame ahead of the launches.
    run(steered!(results, (slots = 3)));
    for (frame, row) in (0..).zip(results.take()) {
        assert_eq!(row, [row[0]; 40]);
        assert!([11 * frame, 11 * frame + 10].contains(&row[0]), "{frame}: {row:?}");
    }
}

#[test]
fn an_activations_own_work_sees_each_set_at_once() {
    let seen = once(|cx| {
        let (param, total) = (DeviceParam::new(1.0_f64), Buffer::<f64>::zeros(3));
        for value in [20.0, 300.0, 4000.0] {
            cx.gpu().map((&total, &param), &total, |(total, param)| total + param)?;
            param.set(value);
        }
        cx.download(total)
    });
    assert_eq!(seen.unwrap(), [321.0; 3]);
}

#[test]
fn a_kernel_reads_a_struct_of_any_size_that_another_thread_sets() {
    type Table = [[u32; 10]; 4];
    let source = r#"struct Table { unsigned entries[40]; };
        extern "C" __global__ void read(const Table* table, unsigned* out) {
            out[threadIdx.x] = table->entries[threadIdx.x];
        }"#;
    let kernel = Kernel::<(*const Table, *mut u32)>::cuda_c("read", source)
        .host_twin(|_, (table, out)| out.copy_from_slice(table[0].as_flattened()));
    let (table, (outlet, results)) = (DeviceParam::new([[0; 10]; 4]), Outlet::new());
    let ((inlet, requests), read) = (TensorInlet::<u32, Dyn1, Device>::new([40], 1), table.clone());
    let graph = graph! {
        let source = inlet;
        // SAFETY: the table and the output have an entry for each thread.
        let member = step(move |gpu, _, out| unsafe {
            gpu.launch(&kernel, LaunchConfig::new([1; 3], [40, 1, 1]), (&read, out))
        });
        let sink = outlet;
        source -> member -> sink;
        region work: cuda_graph { member }
    };
    let _session = graph.compile(options()).unwrap().start().unwrap();
    for first in [5, 0, 900] {
        table.set(
            [0, 10, 20, 30].map(|row| [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|it| first + row + it)),
        );
        requests.send(vec![0; 40]).unwrap();
        assert_eq!(results.receive().unwrap().to_vec().unwrap(), Vec::from_iter(first..first + 40));
    }
}

/// Sets two parameters in one activation, and lets the test look in between.
#[operator(trigger = on_notified(self.go))]
struct SetBoth {
    go: Notifier,
    params: [DeviceParam<u32>; 2],
    reached: mpsc::Sender<u64>,
    resume: mpsc::Receiver<()>,
}

impl Compute for SetBoth {
    fn compute(&mut self, _: SetBothPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.params[0].set(1);
        self.reached.send(cx.index())?;
        self.resume.recv()?;
        self.params[1].set(1);
        Ok(())
    }
}

#[test]
fn the_sets_of_one_activation_land_together_in_another_partition() {
    let (go, params) = (Notifier::new(2), [0, 0].map(DeviceParam::new));
    let ((reached, has_reached), (resumer, resume)) = (mpsc::channel(), mpsc::channel());
    let ((inlet, requests), (outlet, results)) =
        (TensorInlet::<u32, Dyn1, Device>::new([1], 1), Outlet::new());
    let [a, b] = params.clone();
    let graph = graph! {
        let setter = SetBoth { go: go.clone(), params, reached, resume };
        let source = inlet;
        let reader = step(move |gpu, _, out| gpu.map((&a, &b), out, |(a, b)| 10 * a + b));
        let sink = outlet;
        source -> reader -> sink;
        auto_partition_remaining;
    };
    let _session = graph.compile(options()).unwrap().start().unwrap();
    let mut seen = Vec::new();
    for activation in 0..2 {
        go.post().unwrap();
        assert_eq!(expect(&has_reached), activation);
        requests.send(vec![0]).unwrap();
        seen.extend(results.receive().unwrap().to_vec().unwrap());
        resumer.send(()).unwrap();
    }
    assert_eq!(seen, [0, 11]);
}

#[test]
fn a_region_keeps_a_parameter_that_only_its_recording_names() {
    let member = step::<u32>(|gpu, input, output| {
        gpu.map((input, &DeviceParam::new(5)), output, |(x, by)| x * by)
    });
    let (results, _) = through_region(frames(3), member, options()).unwrap();
    assert_eq!(results, frames_after(3, |x| 5 * x));
}

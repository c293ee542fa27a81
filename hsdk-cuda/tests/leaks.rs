//! Each owner type gives its device memory back. It measures the whole device, so it is one test.

use hsdk_cuda::{
    Capture, Context, Device, Event, Function, Geometry, HostWait, Memory, MemoryKind, Module,
    Nvrtc, Result, Stream,
};

/// Free memory moves in steps of 2 MiB, which this many cycles reach if each loses 2 KiB.
const CYCLES: usize = 1000;

/// # Safety
/// `function` must take no arguments and touch no memory.
unsafe fn launch(stream: &Stream, function: &Function) -> Result<()> {
    let geometry = Geometry { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
    // SAFETY: the caller vouches for the kernel.
    unsafe { stream.launch(function, geometry, &[]) }
}

#[test]
#[ignore = "needs a GPU"]
fn device_memory_stays_flat() -> Result<()> {
    let device = Device::new(0)?;
    let compile = |body| {
        let source = format!(r#"extern "C" __global__ void idle() {{ {body} }}"#);
        Nvrtc::find()?.compile("idle.cu", &source, device.architecture()?, &[])
    };
    let (plain, fenced) = (compile("")?, compile("__threadfence_system();")?);
    // SAFETY: this is NVRTC's output.
    let load_lasting = |context: &_| unsafe { Module::lasting(context, &fenced) }?.function("idle");
    let run = |stream: &Stream, function| {
        // SAFETY: each function here is `idle`.
        unsafe { launch(stream, &function) }.and_then(|()| stream.synchronize())
    };
    {
        // A lasting module that has gone with its context must come back in the next.
        let earlier = &Context::primary(device)?;
        let _current = earlier.enter()?;
        run(&Stream::new(earlier)?, load_lasting(earlier)?)?;
    }

    let context = &Context::primary(device)?;
    let (_current, kept) = (context.enter()?, &Stream::new(context)?);
    // SAFETY: this is NVRTC's output.
    let load = || unsafe { Module::from_cubin(context, &plain) }?.function("idle");
    let idle = &load()?;
    let replay = |stream: &Stream, uploads: bool| {
        let capture = Capture::begin(context)?;
        // SAFETY: the stream stays on this thread, and `idle` outlives the graph.
        unsafe { launch(capture.stream(), idle)? };
        let executable = capture.finish()?.instantiate()?;
        uploads.then(|| executable.upload(stream)).transpose()?;
        // SAFETY: as above.
        unsafe { executable.launch(stream) }.and_then(|()| stream.synchronize())
    };
    let zero = |stream: &Stream, kind| {
        let memory = Memory::new(context, kind, 32)?;
        // SAFETY: it has that size, and outlives the wait.
        unsafe { stream.fill_u8(memory.address(), 0, 32) }.and_then(|()| stream.synchronize())
    };
    let on_a_new_thread = || context.enter().and_then(|_current| run(kept, idle.clone()));

    let cycles: [(&str, &dyn Fn() -> Result<()>); 11] = [
        ("device memory", &|| zero(kept, MemoryKind::Device)),
        ("pinned memory", &|| zero(kept, MemoryKind::Pinned)),
        ("a stream", &|| run(&Stream::new(context)?, idle.clone())),
        ("a stream that fills", &|| zero(&Stream::new(context)?, MemoryKind::Device)),
        ("an event", &|| Event::new(context, HostWait::Default)?.record(kept)),
        ("a module", &|| run(kept, load()?)),
        ("a lasting module", &|| run(kept, load_lasting(context)?)),
        ("a graph", &|| replay(kept, false)),
        ("an uploaded graph", &|| replay(kept, true)),
        ("a graph on a new stream", &|| replay(&Stream::new(context)?, true)),
        ("a thread", &|| std::thread::scope(|scope| scope.spawn(on_a_new_thread).join().unwrap())),
    ];
    let mut leaks = Vec::new();
    for (name, cycle) in cycles {
        let free_after = |count| (0..count).try_for_each(|_| cycle()).and(context.free_memory());
        let (before, after) = (free_after(CYCLES / 10)?, free_after(CYCLES)?);
        leaks.extend((after < before).then(|| (name, (before - after) / CYCLES)));
    }
    assert!(leaks.is_empty(), "bytes lost in each cycle: {leaks:?}");
    Ok(())
}

//! Sessions that start and stop, but pass no frame, since the stand-in for the driver runs no kernel.

use hsdk_core::prelude::*;

pub(crate) type Row = Tensor<u32, Shape1<1024>>;

#[operator(trigger = on_spin, complete_after = 1)]
#[output(output: Row)]
pub(crate) struct Silent;

impl Compute for Silent {
    fn compute(&mut self, _: SilentPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        Ok(())
    }
}

pub(crate) trait Record:
    Fn(MemberPorts<'_>, &mut Gpu<'_>) -> Result<()> + Send + 'static
{
}

impl<F: Fn(MemberPorts<'_>, &mut Gpu<'_>) -> Result<()> + Send + 'static> Record for F {}

#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
pub(crate) struct Member(Box<dyn Record>);

impl Capture for Member {
    fn record(&self, io: MemberPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.0(io, gpu)
    }
}

#[operator]
#[input(input: Row)]
struct Discard;

impl Compute for Discard {
    fn compute(&mut self, mut io: DiscardPorts<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.input.receive().map(drop)
    }
}

pub(crate) fn run(graph: Graph) -> Result<()> {
    graph.compile(Options::new().backend(Backend::Cuda))?.run()?;
    Ok(())
}

pub(crate) fn region(record: impl Record) -> Result<()> {
    run(graph! {
        let source = Silent;
        let member = Member(Box::new(record));
        let sink = Discard;
        source -> member -> sink;
        region plain: cuda_graph { member }
    })
}

pub(crate) fn conditional_region(record: impl Record) -> Result<()> {
    let flag = DeviceFlag::new();
    run(graph! {
        let source = Silent;
        let member = Member(Box::new(record));
        let sink = Discard;
        source -> member -> sink;
        region skipped: cuda_graph(only_if = flag) { member }
    })
}

/// Needs the compiler.
pub(crate) fn one_map() -> Result<()> {
    region(|io, gpu| gpu.map(io.input, io.output, |x| x + 1))
}

/// Needs no compiler.
pub(crate) fn one_copy() -> Result<()> {
    region(|io, gpu| gpu.copy(io.input, io.output))
}

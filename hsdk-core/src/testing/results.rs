//! What a test's graph has emitted.

use std::any::{TypeId, type_name};
use std::fmt;

use hsdk_kernel::Element;

use crate::observe::{Emitted, PortLog};
use crate::report::Report;
use crate::session::Control;

/// All that a graph's outputs have emitted, in order, whether or not they are connected.
///
/// An output is named as in `blur.output`, or by its operator alone if that has no other; inside an
/// embedded graph, as in `denoise/blur.output`. Of a
/// `cuda_graph` region's tensors, only the one that leaves it is here.
pub struct Results {
    report: Report,
    pub(super) logs: Vec<PortLog>,
}

impl Results {
    pub(super) fn new(report: Report, control: &Control) -> Self {
        Self { report, logs: control.emit_log() }
    }

    /// The run's report.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The elements of each tensor, row-major and without gaps.
    ///
    /// # Panics
    /// If there is no such output, or it carries something else.
    #[track_caller]
    pub fn tensors<T: Element>(&self, output: &str) -> Vec<Vec<T>> {
        let (log, emitted) = self.log(output);
        let carries = log.payload.tensor.is_some_and(|tensor| tensor.element == T::TYPE);
        assert!(carries, "{}, not `tensors::<{}>`", what_it_carries(log), T::TYPE);
        let tensors = emitted.iter().filter_map(|it| match it {
            Emitted::Tensor { bytes, .. } => Some(bytemuck::pod_collect_to_vec(bytes)),
            Emitted::Value(_) => None,
        });
        tensors.collect()
    }

    /// Each plain value.
    ///
    /// # Panics
    /// If there is no such output, or it carries something else.
    #[track_caller]
    pub fn values<P: Clone + 'static>(&self, output: &str) -> Vec<P> {
        let (log, emitted) = self.log(output);
        let carries = log.payload.id == TypeId::of::<P>();
        assert!(carries, "{}, not `values::<{}>`", what_it_carries(log), type_name::<P>());
        let values = emitted.iter().filter_map(|it| match it {
            Emitted::Value(content) => content.downcast().cloned(),
            Emitted::Tensor { .. } => None,
        });
        values.collect()
    }

    #[track_caller]
    fn log(&self, name: &str) -> (&PortLog, &[Emitted]) {
        let is_named = |log: &&PortLog| {
            log.path == name || log.path.rsplit_once('.').is_some_and(|(it, _)| it == name)
        };
        let [log] = self.logs.iter().filter(is_named).collect::<Vec<_>>()[..] else {
            let known: Vec<_> = self.logs.iter().map(|log| &*log.path).collect();
            panic!("`{name}` does not name one output; there are `{}`", known.join("`, `"));
        };
        let Some(emitted) = &log.emitted else {
            panic!("`{}` stays inside its region, which may never store it", log.path);
        };
        (log, emitted)
    }
}

fn what_it_carries(PortLog { path, payload, .. }: &PortLog) -> String {
    match payload.tensor {
        Some(tensor) => format!("`{path}` has `tensors::<{}>`", tensor.element),
        None => format!("`{path}` has `values::<{}>`", payload.name),
    }
}

/// How many samples each output has emitted.
impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.logs.iter().filter_map(|it| Some((&it.path, it.emitted.as_ref()?.len())));
        f.debug_map().entries(counts).finish()
    }
}

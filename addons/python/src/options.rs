//! Reads the options of `compile`.

use std::path::PathBuf;
use std::time::Duration;

use hsdk_core::{Backend, Binding, Code, Dispatch, Options, Profile, Streams, Wait};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::elements::choose;
use crate::error::refuse;
use crate::waiting::is_users_thread;

/// The name of the back end that a graph gets by default.
#[pyfunction]
pub(crate) fn detect() -> String {
    Backend::detect().to_string().to_lowercase()
}

pub(crate) fn backend(name: &Bound<'_, PyAny>) -> PyResult<Backend> {
    choose(name, &[("cuda", Backend::Cuda), ("host", Backend::Host)])
}

pub(crate) fn profile(name: &Bound<'_, PyAny>) -> PyResult<Profile> {
    choose(
        name,
        &[
            ("standard", Profile::Standard),
            ("real_time", Profile::RealTime),
            ("research", Profile::Research),
        ],
    )
}

pub(crate) fn seconds(value: &Bound<'_, PyAny>) -> PyResult<Duration> {
    Duration::try_from_secs_f64(value.extract()?)
        .map_err(|_| PyValueError::new_err(format!("{value} is no number of seconds")))
}

fn wait(name: &Bound<'_, PyAny>) -> PyResult<Wait> {
    choose(name, &[("sleep", Wait::Sleep), ("spin", Wait::Spin)])
}

#[derive(FromPyObject)]
pub(crate) struct Bind {
    partition: String,
    device: Option<usize>,
    gpu: bool,
    cpus: Option<Vec<usize>>,
    #[pyo3(from_py_with = wait)]
    wait: Wait,
    sms: Option<u32>,
}

pub(crate) fn options(given: &Bound<'_, PyDict>, bindings: Vec<Bind>) -> PyResult<Options> {
    let options = given.iter().try_fold(
        Options::new().users_threads(is_users_thread),
        |options, (name, value)| {
            set(options, name.extract()?, &value).map_err(|error| {
                refuse(Code::Malformed, format!("the option {name}: {}", error.value(given.py())))
            })
        },
    )?;
    Ok(bindings.into_iter().fold(options, |options, it| it.apply(options)))
}

fn set(options: Options, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Options> {
    Ok(match name {
        "backend" => options.backend(backend(value)?),
        "dispatch" => options.dispatch(choose(
            value,
            &[("captured", Dispatch::Captured), ("ordinary", Dispatch::Ordinary)],
        )?),
        "profile" => options.profile(profile(value)?),
        "streams" => options.streams(choose(
            value,
            &[("per_partition", Streams::PerPartition), ("per_device", Streams::PerDevice)],
        )?),
        "run_ahead" => options.run_ahead(value.extract()?),
        "stall_timeout" => options.stall_timeout(seconds(value)?),
        "restart_limit" => options.restart_limit(value.extract()?),
        "restart_back_off" => options.restart_back_off(seconds(value)?),
        "timing" => options.timing(value.extract()?),
        "trace" => options.trace(value.extract::<PathBuf>()?),
        "load_kernels" => options.load_kernels(value.extract::<PathBuf>()?),
        "save_kernels" => {
            value.extract().map(|(folder, architectures): (PathBuf, Vec<String>)| {
                options.save_kernels(folder, architectures)
            })?
        }
        _ => return Err(PyValueError::new_err("there is none of this name")),
    })
}

impl Bind {
    fn apply(self, mut options: Options) -> Options {
        let mut binding = Binding::new().wait(self.wait);
        binding = self.cpus.into_iter().fold(binding, Binding::cpus);
        binding = if self.gpu {
            self.device.into_iter().fold(binding, Binding::device)
        } else {
            binding.no_gpu()
        };
        if let Some(sms) = self.sms {
            options = options.green_context(&self.partition, self.device.unwrap_or(0), sms);
        }
        options.partition(self.partition, binding)
    }
}

//! Binds a partition's thread to CPUs.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::base::{Code, Error};

/// Keeps the calling thread to these CPUs, all of which must be available to it.
pub(super) fn keep_to(cpus: &[usize]) -> Result<(), Error> {
    let mut wanted = CpuSet::new();
    cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| wanted.set(cpu));
    // Linux silently leaves out the CPUs that it cannot give.
    let granted = sched_setaffinity(None, &wanted).and_then(|()| sched_getaffinity(None));
    let is_granted = |cpu| cpu < CpuSet::MAX_CPU && granted.is_ok_and(|it| it.is_set(cpu));
    let fault = match cpus.iter().find(|&&cpu| !is_granted(cpu)) {
        Some(cpu) => format!("CPU {cpu} does not exist, or this process may not use it"),
        None if cpus.is_empty() => "it is bound to no CPU at all".into(),
        None => return Ok(()),
    };
    Err(Error::new(Code::NoSuchDevice, fault))
}

//! Edges between processes and hosts.
//!
//! [`Publish`] and [`Subscribe`] carry tensors between programs on a named [`Topic`], and [`PublishValues`] and [`SubscribeValues`]
//! carry whatever serde can. [`Processes`] runs the process groups of one graph. On one machine they share memory. A [`Network`]
//! takes them to other hosts, on Zenoh.

mod link;
mod network;
mod processes;
mod publish;
mod publisher;
mod requests;
mod subscribe;
mod subscriber;
mod topic;
mod wire;

pub use network::{Network, Tls};
pub use processes::{GroupReport, Processes, Reports};
pub use publish::{Publish, PublishValues};
pub use subscribe::{Subscribe, SubscribeValues};
pub use topic::{Subscription, Topic};
pub use wire::Value;

/// Compiles the Rust code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/processes.md")]
struct Manual;

//! The operators as a user meets them. `HSDK_TEST_BACKEND` is `host`, the default, `cuda` or `hip`.

mod fusion;
mod kit;
mod recordings;
mod references;
mod refusals;
mod signals;
mod vision;

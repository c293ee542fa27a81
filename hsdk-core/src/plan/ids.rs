//! How tasks are numbered.

index_vec::define_index_type! {
    /// A task among those of its partition. Producers come before their consumers.
    pub(crate) struct TaskId = usize;
}

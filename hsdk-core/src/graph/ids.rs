//! How the parts of a flat graph are numbered.

index_vec::define_index_type! {
    /// An edge.
    pub(crate) struct EdgeId = usize;
}

index_vec::define_index_type! {
    /// A `cuda_graph` region.
    pub(crate) struct RegionId = usize;
    DISPLAY_FORMAT = "{}";
}

index_vec::define_index_type! {
    /// Any other region.
    pub(crate) struct ConstraintId = usize;
}

index_vec::define_index_type! {
    /// A partition. The declared ones come first.
    pub(crate) struct PartitionId = usize;
}

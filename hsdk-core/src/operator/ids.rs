//! How operators are numbered.

index_vec::define_index_type! {
    /// An operator among those of a flat graph.
    pub(crate) struct OperatorId = usize;
    DISPLAY_FORMAT = "{}";
}

index_vec::define_index_type! {
    /// An operator among those of its partition.
    pub(crate) struct PlaceId = usize;
}

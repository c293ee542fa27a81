//! A loop for lists that mostly have one item, as those of ports and neighbours do.

/// Calls `visit` with each item. For a single item it spends nothing on looping.
#[inline(always)]
pub(crate) fn each<I: IntoIterator<IntoIter: ExactSizeIterator>>(
    items: I,
    mut visit: impl FnMut(I::Item),
) {
    let mut items = items.into_iter();
    if items.len() == 1
        && let Some(only) = items.next()
    {
        return visit(only);
    }
    for item in items {
        visit(item);
    }
}

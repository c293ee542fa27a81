//! `Debug` for handles that have nothing worth showing.

/// Prints the type's name. Its generic parameters stand in brackets before it.
macro_rules! opaque_debug {
    ($([$($generics:tt)*] $name:ident $(<$($argument:tt),+>)?),* $(,)?) => {$(
        impl<$($generics)*> ::std::fmt::Debug for $name $(<$($argument),+>)? {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
pub(crate) use opaque_debug;

//! A payload with its type erased.

use std::any::{Any, TypeId};
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::tensor::{Lease, TensorType, View};

type Words = [MaybeUninit<u64>; 8];

#[derive(Clone)]
pub(crate) struct Content(Place);

/// With only two variants this needs no tag, which keeps an envelope small.
#[derive(Clone)]
enum Place {
    /// A small `Copy` value, which travels in the queue itself and so needs no allocation.
    Inline {
        words: Words,
        ty: &'static TypeId,
    },
    Shared(Shared),
}

#[derive(Clone)]
enum Shared {
    Tensor { view: Arc<View>, lease: Option<Lease>, as_tensor: fn(&View) -> &dyn Any },
    Value(Arc<dyn Any + Send + Sync>),
}

/// Proof that a type is `Copy`, for code that is generic over any type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copyable(TypeId);

impl Copyable {
    pub(crate) fn of<P: Copy + 'static>() -> Self {
        Self(TypeId::of::<P>())
    }
}

impl Content {
    /// A copy of the value, if it has been proved `Copy` and is small enough to travel in a queue.
    #[inline]
    pub(crate) fn inline<P: Send + Sync + 'static>(
        value: &P,
        copyable: Option<Copyable>,
    ) -> Option<impl Fn() -> Self> {
        let ty = const { &TypeId::of::<P>() };
        let fits = size_of::<P>() <= size_of::<Words>() && align_of::<P>() <= align_of::<Words>();
        (fits && copyable.is_some_and(|proof| proof.0 == *ty)).then_some(move || {
            let mut words: Words = [MaybeUninit::uninit(); _];
            // SAFETY: it fits. Being `Copy`, it may be duplicated and forgotten with the words.
            unsafe { words.as_mut_ptr().cast::<P>().copy_from_nonoverlapping(value, 1) };
            Self(Place::Inline { words, ty })
        })
    }

    /// The same content, moved word by word.
    #[inline(always)]
    pub(super) fn by_words(self) -> Self {
        // SAFETY: any bytes are valid words, and these come back unchanged.
        unsafe {
            let words: [MaybeUninit<u64>; 9] = std::mem::transmute(self);
            std::mem::transmute(std::array::from_fn::<_, 9, _>(|it| words[it]))
        }
    }

    pub(crate) fn shared<P: Send + Sync + 'static>(value: P) -> Self {
        Self(Place::Shared(Shared::Value(Arc::new(value))))
    }

    /// Without a lease it holds no slot back.
    pub(crate) fn tensor(
        view: impl Into<Arc<View>>,
        ty: &TensorType,
        lease: Option<Lease>,
    ) -> Self {
        Self(Place::Shared(Shared::Tensor { view: view.into(), lease, as_tensor: ty.from_view }))
    }

    #[inline]
    pub(crate) fn view(&self) -> Option<&View> {
        if let Place::Shared(Shared::Tensor { view, .. }) = &self.0 { Some(view) } else { None }
    }

    #[inline]
    pub(crate) fn lease(&self) -> Option<&Lease> {
        let Place::Shared(Shared::Tensor { lease, .. }) = &self.0 else { return None };
        lease.as_ref()
    }

    /// The place of its slot in its pool.
    pub(crate) fn slot(&self) -> Option<usize> {
        self.lease().map(Lease::slot)
    }

    /// As the consumer's tensor type, which may have `Dyn` where the producer's has `Fixed`.
    pub(crate) fn retyped(mut self, widened_to: Option<&TensorType>) -> Self {
        if let (Some(ty), Place::Shared(Shared::Tensor { as_tensor, .. })) =
            (widened_to, &mut self.0)
        {
            *as_tensor = ty.from_view;
        }
        self
    }

    #[inline]
    pub(crate) fn typed<P: 'static>(&self) -> &P {
        self.downcast().expect("`graph!` connects only ports whose types agree")
    }

    #[inline]
    pub(crate) fn downcast<P: 'static>(&self) -> Option<&P> {
        match &self.0 {
            Place::Shared(Shared::Tensor { view, as_tensor, .. }) => as_tensor(view).downcast_ref(),
            Place::Shared(Shared::Value(value)) => value.downcast_ref(),
            Place::Inline { ty, .. } if **ty != TypeId::of::<P>() => None,
            // SAFETY: `value` wrote a value of this type there.
            Place::Inline { words, .. } => Some(unsafe { &*words.as_ptr().cast() }),
        }
    }
}

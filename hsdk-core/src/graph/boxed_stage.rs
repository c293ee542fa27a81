//! A stage whose type is chosen at run time.

use std::marker::PhantomData;

use hsdk_macros::operator;

use super::builder::Builder;
use super::compose::Compose;
use super::model::Graph;
use super::stage::Stage;
use crate::base::opaque_debug;

/// Any [`Stage`] from `In` to `Out`, so that the arms of a `match` can give different ones.
///
/// It is wired like an embedded graph, and its operator takes the name that it is given. In [`graph!`](crate::graph!) only
/// a `branching` region admits it, and `compile` checks that the stage is capture eligible.
///
/// ```
/// use hsdk_core::BoxedStage;
/// use hsdk_core::prelude::*;
///
/// type Row = Tensor<f32, Dyn1>;
///
/// fn stage(len: Option<usize>) -> BoxedStage<Row, Row> {
///     match len {
///         Some(len) => BoxedStage::new(Reshape::new([len])),
///         None => BoxedStage::new(Duplicate::new()),
///     }
/// }
/// ```
#[operator(embedded)]
#[input(input: In)]
#[output(output: Out)]
pub struct BoxedStage<In: Send + Sync + 'static, Out: Send + Sync + 'static>(
    Box<dyn FnOnce(&mut Builder) -> usize + Send>,
    PhantomData<fn(In) -> Out>,
);

impl<In: Send + Sync + 'static, Out: Send + Sync + 'static> BoxedStage<In, Out> {
    /// Erases the stage's own type.
    pub fn new(stage: impl Stage<In, Out>) -> Self {
        Self(Box::new(|builder| builder.add("", stage)), PhantomData)
    }
}

impl<In: Send + Sync + 'static, Out: Send + Sync + 'static> Compose for BoxedStage<In, Out> {
    fn compose(self) -> Graph {
        let mut builder = Builder::empty();
        builder.inside::<Self>();
        let (stage, own) = (((self.0)(&mut builder), 0), (Builder::SELF, 0));
        builder.connect([own, stage], None, None, None);
        builder.connect([stage, own], None, None, None);
        builder.finish()
    }
}

opaque_debug!([In: Send + Sync, Out: Send + Sync] BoxedStage<In, Out>);

//! The options of an operator and of its ports, as `#[operator]` publishes them.

use super::{Count, Fact, Otherwise, answers, falls_back, token};

token! {
    /// An input's options. `Trigger` is whether a region's member may be driven through it.
    Intake<Depth, History, Selector, Trigger>
}

token! {
    /// An output's options.
    Supply<Emits, Pooled>
}

token! {
    /// An operator's options. `Trigger` is whether it suits a region's member that has no edge in, `Follows` whether it
    /// suits any other of a `branching` region, and `Unpaced` whether it leaves the time of a launch to others.
    Conduct<Trigger, Follows, Unpaced, Selectors, StartDelay, Emits, Pooled>
}

token! {
    /// Answers from the options `O`, unless an `impl Stage` hides them.
    Known<O>
}
falls_back!(Known<O> => Otherwise);

impl<Depth, History, Selector, Trigger> Known<Intake<Depth, History, Selector, Trigger>> {
    answers! {
        port_depth => Depth;
        history => History;
        selector => Selector;
        trigger => Trigger;
    }
}

impl<Site, History, Selector, Trigger> Known<Intake<Count<0, Site>, History, Selector, Trigger>> {
    answers!(has_room => Site;);
}

/// A depth on the edge is judged only if the port's passes.
impl<Site, History, Selector, Trigger> Known<Intake<Count<1, Site>, History, Selector, Trigger>> {
    pub fn edge_depth<const N: usize>(&self, depth: &Count<N>) -> Fact<Count<N>> {
        depth.fact()
    }
}

impl Otherwise {
    pub fn edge_depth<const N: usize>(&self, _: &Count<N>) -> Fact<Count<1>> {
        Fact::NEW
    }
}

impl<Emits, Pooled> Known<Supply<Emits, Pooled>> {
    answers! {
        max_emits => Emits;
        pooled => Pooled;
    }
}

impl<Trigger, Follows, Unpaced, Selectors, StartDelay, Emits, Pooled>
    Known<Conduct<Trigger, Follows, Unpaced, Selectors, StartDelay, Emits, Pooled>>
{
    answers! {
        trigger => Trigger;
        follows_inputs => Follows;
        unpaced => Unpaced;
        selector => Selectors;
        start_delay => StartDelay;
        max_emits => Emits;
        pooled => Pooled;
    }
}

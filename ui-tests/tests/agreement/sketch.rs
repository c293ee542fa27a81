//! A random graph, which can be written as a `graph!` or made with the builder. Most have no mistake, or one.

use std::fmt::Write;

use fastrand::Rng;
use hsdk_core::WhenFull;
use hsdk_core::builder::GraphBuilder;
use hsdk_core::prelude::*;

use crate::operators;

struct Kind {
    name: &'static str,
    weight: usize,
    inputs: &'static [&'static str],
    outputs: &'static [&'static str],
    add: fn(&mut GraphBuilder, String),
}

macro_rules! kinds {
    ($($name:ident, $weight:literal: [$($input:ident)*] -> [$($output:ident)*];)*) => {&[$(Kind {
        name: stringify!($name),
        weight: $weight,
        inputs: &[$(stringify!($input)),*],
        outputs: &[$(stringify!($output)),*],
        add: |graph, name| _ = graph.add(name, operators::$name),
    }),*]};
}

const KINDS: &[Kind] = kinds! {
    Camera, 8: [] -> [output];
    Pattern, 3: [] -> [output];
    Clocked, 5: [] -> [output];
    Burst, 1: [] -> [output];
    Driver, 2: [] -> [output];
    Filter, 40: [input] -> [output];
    Split, 12: [input] -> [left right];
    Merge, 28: [left right] -> [output];
    Twice, 4: [input] -> [output];
    Logger, 12: [input] -> [output];
    Screen, 2: [input] -> [];
    Relay, 1: [input] -> [output];
    Remember, 1: [input] -> [output];
    Newest, 1: [input] -> [output];
    Deep, 1: [input] -> [output];
    Hurried, 1: [input] -> [output];
    Pair, 3: [left right] -> [output];
    Align, 3: [left right] -> [output];
    Down, 4: [input] -> [output];
    Up, 0: [input] -> [output];
    Save, 4: [input] -> [output];
    Load, 0: [input] -> [output];
};

struct Edge {
    from: String,
    to: String,
    is_deep: bool,
    drops: bool,
}

struct Region {
    members: Vec<String>,
    is_branching: bool,
    slots: usize,
}

#[derive(Default)]
pub(crate) struct Sketch {
    operators: Vec<&'static Kind>,
    edges: Vec<Edge>,
    regions: Vec<Region>,
    /// Each is in a partition of its own.
    apart: Option<[String; 2]>,
    restartable: Option<String>,
}

fn name(operator: usize) -> String {
    format!("op{operator}")
}

impl Sketch {
    pub(crate) fn new(seed: u64) -> Self {
        let (mut this, rng) = (Self::default(), &mut Rng::with_seed(seed));
        let bag =
            KINDS.iter().flat_map(|it| std::iter::repeat_n(it, it.weight)).collect::<Vec<_>>();
        let (len, mut outputs) = (rng.usize(3..8), Vec::new());
        while this.operators.len() < len {
            // Only the next kind in the list reads host memory.
            let on_host = this.operators.last().filter(|it| ["Down", "Save"].contains(&it.name));
            let reader =
                on_host.and_then(|it| KINDS.iter().skip_while(|k| k.name != it.name).nth(1));
            let kind = reader.unwrap_or(bag[rng.usize(..bag.len())]);
            if outputs.is_empty() && !kind.inputs.is_empty() {
                continue;
            }
            let own = name(this.operators.len());
            for input in kind.inputs {
                let first = if rng.bool() { outputs.len() - 1 } else { 0 };
                let from = outputs.pop_if(|_| reader.is_some());
                let from = from
                    .unwrap_or_else(|| String::clone(&outputs[rng.usize(first..outputs.len())]));
                let (is_deep, drops) = (rng.u8(..50) == 0, rng.u8(..50) == 0);
                this.edges.push(Edge { from, to: format!("{own}.{input}"), is_deep, drops });
            }
            outputs.extend(kind.outputs.iter().map(|output| format!("{own}.{output}")));
            this.operators.push(kind);
        }
        for _ in 0..rng.usize(1..=2) {
            let members = this.members(rng);
            let slots = if rng.u8(..4) == 0 { 2 } else { 1 };
            if !members.is_empty() || rng.u8(..10) == 0 {
                this.regions.push(Region { members, is_branching: rng.u8(..3) > 0, slots });
            }
        }
        let first = rng.usize(..len - 1);
        this.apart = (rng.u8(..8) == 0).then(|| [first, first + 1].map(name));
        this.restartable = (rng.u8(..10) == 0).then(|| name(rng.usize(..len)));
        this
    }

    /// Most are connected, and hold only operators that are capture eligible and in no other region.
    fn members(&self, rng: &mut Rng) -> Vec<String> {
        let mut members = Vec::<String>::new();
        for _ in 0..rng.usize(1..=6) {
            let is_careless = rng.u8(..30) == 0;
            let suits = |own: &String, kind: &Kind| {
                let touches = |edge: &Edge| {
                    let ends = [&edge.from, &edge.to].map(|it| it.split('.').next().unwrap());
                    ends.contains(&&**own) && members.iter().any(|it| ends.contains(&&**it))
                };
                let is_free = self.regions.iter().all(|it| !it.members.contains(own));
                is_free
                    && !["Camera", "Logger", "Burst", "Driver"].contains(&kind.name)
                    && (members.is_empty() || self.edges.iter().any(touches))
            };
            let all = self.operators.iter().enumerate().map(|(index, kind)| (name(index), kind));
            let open = all
                .filter(|(own, kind)| !members.contains(own) && (is_careless || suits(own, kind)));
            members.extend(rng.choice(open.map(|it| it.0).collect::<Vec<_>>()));
        }
        members
    }

    /// On one line.
    pub(crate) fn written(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        for (index, kind) in self.operators.iter().enumerate() {
            write!(text, "let {} = {}; ", name(index), kind.name)?;
        }
        for Edge { from, to, is_deep, drops } in &self.edges {
            let options = [(is_deep, "queue_depth = 2"), (drops, "when_full = drop_newest")];
            let options = options.into_iter().filter(|it| *it.0).map(|it| it.1).collect::<Vec<_>>();
            let options = format!("-[{}]", options.join(", "));
            write!(text, "{from} {}-> {to}; ", options.trim_start_matches("-[]"))?;
        }
        for (index, Region { members, is_branching, slots }) in self.regions.iter().enumerate() {
            let (kind, members) =
                (if *is_branching { "branching, " } else { "" }, members.join(", "));
            write!(text, "region r{index}: cuda_graph({kind}slots = {slots}) {{ {members} }} ")?;
        }
        if let Some([near, far]) = &self.apart {
            write!(
                text,
                "partition near {{ {near} }} partition far {{ {far} }} auto_partition_remaining; "
            )?;
        }
        if let Some(restartable) = &self.restartable {
            write!(text, "restartable {restartable}; ")?;
        }
        Ok(format!("graph! {{ {text}}}"))
    }

    pub(crate) fn built(&self) -> Graph {
        let mut graph = Graph::builder();
        for (index, kind) in self.operators.iter().enumerate() {
            (kind.add)(&mut graph, name(index));
        }
        for Edge { from, to, is_deep, drops } in &self.edges {
            let edge = graph.connect_named(from, to);
            is_deep.then(|| edge.queue_depth(2));
            drops.then(|| edge.when_full(WhenFull::DropNewest));
        }
        for (index, Region { members, is_branching, slots }) in self.regions.iter().enumerate() {
            let region = graph.cuda_graph(format!("r{index}"), members).slots(*slots);
            is_branching.then(|| region.branching());
        }
        if let Some([near, far]) = &self.apart {
            graph.partition("near", [near]);
            graph.partition("far", [far]);
            graph.auto_partition_remaining();
        }
        self.restartable.iter().for_each(|it| graph.restartable(it));
        graph.build()
    }
}

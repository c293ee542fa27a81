//! A plan as Mermaid and as DOT.

use std::time::Duration;

use hsdk_core::Plan;
use hsdk_core::prelude::*;

use crate::kit::*;

fn plan() -> Plan {
    let graph = graph! {
        let source = feed(frames(1));
        let scale = affine(2, 0);
        let download = Download::new();
        let split = Duplicate::new();
        let store = collect(&Log::new());
        source -> scale -> download -> split;
        split -[queue_depth = 4, when_full = drop_oldest]-> store;
        region work: cuda_graph(fuse = false) { scale, download }
        region quick: latency_budget(Duration::from_millis(2)) { split }
        partition vision { source, scale, download, split }
        partition disk { store }
    };
    graph.compile(options().partition("disk", Binding::new().no_gpu())).unwrap()
}

#[test]
fn mermaid_shows_partitions_regions_and_tensors() {
    let expected = r#"flowchart LR
  subgraph p0["partition vision: device 0"]
    direction LR
    n0["source"]
    n3["split<br>quick: latency#95;budget(2ms)"]
    subgraph r0["work: cuda#95;graph(fuse = false)"]
      direction LR
      n1["scale"]
      n2["download"]
    end
    style r0 fill:#76b90033,stroke:#76b900
  end
  style p0 fill:none,stroke:#888
  subgraph p1["partition disk: no GPU"]
    direction LR
    n4["store"]
  end
  style p1 fill:none,stroke:#888
  n0 -->|"u32[3] device"| n1
  n1 -->|"u32[3] device"| n2
  n2 -->|"u32[3] pinned"| n3
  n3 -.->|"u32[3] pinned<br>depth 4<br>drop#95;oldest"| n4
"#;
    assert_eq!(plan().to_mermaid(), expected);
}

#[test]
fn dot_shows_the_same() {
    let dot = plan().to_dot();
    let lines = [
        r#"    label="partition vision: device 0""#,
        r#"    n3 [label="split\nquick: latency_budget(2ms)"]"#,
        r#"      label="work: cuda_graph(fuse = false)""#,
        r#"      n1 [label="scale"]"#,
        r#"    label="partition disk: no GPU""#,
        r#"  n3 -> n4 [label="u32[3] pinned\ndepth 4\ndrop_oldest", style=dashed]"#,
    ];
    let mut rest = dot.lines();
    assert!(lines.iter().all(|line| rest.any(|it| it == *line)), "{dot}");
}

#[test]
fn names_stay_text() {
    let mut builder = Graph::builder();
    builder.add("a\"]; <b>&amp; \\N #9; _x_ `y`\n$$", feed(frames(1)));
    let plan = builder.build().compile(options()).unwrap();

    let label = "a#34;]#59; #60;b#62;#38;amp#59; #92;N #35;9#59; #95;x#95; #96;y#96;#10;#36;#36;";
    assert!(plan.to_mermaid().contains(&format!("n0[\"{label}\"]")), "{}", plan.to_mermaid());
    let label = r"a&#34;]; <b>&#38;amp; \\N #9; _x_ `y`&#10;$$";
    assert!(plan.to_dot().contains(&format!("n0 [label=\"{label}\"]")), "{}", plan.to_dot());
}

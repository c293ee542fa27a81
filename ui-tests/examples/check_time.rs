//! Times `cargo check` of one `cuda_graph` region: a chain, and a `branching` one that forks and joins all the way.
//!
//! `cargo run -p ui-tests --example check_time [LENGTH]...`

use std::error::Error;
use std::time::Instant;

use ui_tests::scratch::Package;

const RUNS: usize = 5;

const OPERATORS: &str = "
    use hsdk_core::prelude::*;

    type Frame = Tensor<f32, Shape2<1080, 1920>>;

    #[operator(capture_eligible)]
    #[input(input: Frame)]
    #[output(output: Frame)]
    struct Scale(f32);

    impl Capture for Scale {
        fn record(&self, io: ScalePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map(io.input, io.output, |x| x * self.0)
        }
    }

    #[operator(capture_eligible)]
    #[input(left: Frame)]
    #[input(right: Frame)]
    #[output(output: Frame)]
    struct Add;

    impl Capture for Add {
        fn record(&self, io: AddPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
            gpu.map((io.left, io.right), io.output, |(left, right)| left + right)
        }
    }";

fn program(length: usize, is_branching: bool) -> String {
    let members = (0..length).map(|at| {
        if at == 0 {
            "let m0 = Scale(2.0); source -> m0;".into()
        } else if is_branching && at % 3 == 0 {
            format!("let m{at} = Add; m{} -> m{at}.left; m{} -> m{at}.right;", at - 2, at - 1)
        } else {
            let from = if is_branching { at - at % 3 } else { at - 1 };
            format!("let m{at} = Scale(2.0); m{from} -> m{at};")
        }
    });
    let (members, last) = (members.collect::<String>(), length - 1);
    let names = (0..length).map(|at| format!("m{at}")).collect::<Vec<_>>().join(", ");
    let options = if is_branching { "(branching)" } else { "" };
    format!(
        "{OPERATORS}
        pub fn around(source: Inlet<Frame>, sink: Outlet<Frame>) -> Graph {{
            graph! {{
                let source = source;
                let sink = sink;
                {members}
                m{last} -> sink;
                region work: cuda_graph{options} {{ {names} }}
            }}
        }}
        fn main() {{}}"
    )
}

fn seconds(package: &Package, program: &str) -> Result<f64, Box<dyn Error>> {
    let start = Instant::now();
    let output = package.check(program)?;
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr)?.into());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let lengths: Vec<_> =
        std::env::args().skip(1).map(|it| it.parse()).collect::<Result<_, _>>()?;
    let lengths = if lengths.is_empty() { vec![10, 100, 300, 1000] } else { lengths };
    let package = Package::new(&std::env::current_exe()?.with_extension("package"), "hsdk-core")?;
    seconds(&package, &program(1, false))?; // Builds the dependencies.

    println!("members  chain  branching (seconds, best of {RUNS})");
    for length in lengths {
        let [chain, branching] = [false, true].map(|is_branching| {
            let time = |_| seconds(&package, &program(length, is_branching));
            (0..RUNS).map(time).try_fold(f64::INFINITY, |best, it| it.map(|it| it.min(best)))
        });
        println!("{length:7}  {:5.2}  {:9.2}", chain?, branching?);
    }
    Ok(())
}

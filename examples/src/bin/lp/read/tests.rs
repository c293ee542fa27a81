//! Tests of the readers on small problems.

#![expect(clippy::float_cmp, reason = "numbers must be read exactly")]

use std::fmt::Write as _;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::problem::{Problem, Sense};

const INF: f64 = f64::INFINITY;

const FREE: &str = "\
NAME small
ROWS
 N cost
 L cap
 G need
 E mix
COLUMNS
 x cost 1 cap 2
 x mix -1
 é cost 3 need 1.5D+1
RHS
 rhs cost 7 cap 10
 rhs need 2 mix 1
RANGES
 rng cap -4 need -3
 rng mix -2
BOUNDS
 UP bnd x 4
ENDATA
";

const FIXED: &str = "\
NAME          WITH SPACES
ROWS
 N  MY COST
 L  ROW 1
COLUMNS
    X 1       MY COST            1.0   ROW 1              2.0           00000010
RHS
              ROW 1              5.0
BOUNDS
 UP SET 1     X 1                4.0
ENDATA
";

/// The same problem as `FREE`.
const CPLEX: &str = r"\* small *\
Minimize
 cost: x + 3 é - 7
Subject To
 cap: 6 <= 2 x <= 10
 need: 5 >= 1.5e1 é >= 2
 mix: -1 <= - x <= 1
Bounds
 x <= 4
End
";

fn read(bytes: impl AsRef<[u8]>) -> (Problem, String) {
    let (problem, warnings) = super::parse(bytes.as_ref().into()).unwrap();
    (problem, warnings.join("\n"))
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, cause: &str) {
    let error = format!("{:#}", super::parse(bytes.as_ref().into()).err().expect(cause));
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
}

#[track_caller]
fn assert_small(bytes: impl AsRef<[u8]>) {
    let (mut problem, warnings) = read(bytes);
    problem.entries.sort_by_key(|&(row, column, _)| (column, row));
    assert_eq!(warnings, "");
    assert_ne!(problem.sense, Some(Sense::Maximise));
    assert_eq!((problem.objective, problem.constant), (vec![1.0, 3.0], -7.0));
    assert_eq!(problem.entries, [(0, 0, 2.0), (2, 0, -1.0), (1, 1, 15.0)]);
    assert_eq!(problem.row_bounds, [[6.0, 10.0], [2.0, 5.0], [-1.0, 1.0]]);
    assert_eq!(problem.column_bounds, [[0.0, 4.0], [0.0, INF]]);
    assert_eq!(problem.row_names, ["cap", "need", "mix"]);
    assert_eq!(problem.column_names, ["x", "é"]);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn spelling_does_not_change_the_problem() {
    assert_small(FREE);
    assert_small(FREE.to_lowercase());
    assert_small(FREE.trim_end());
    assert_small(FREE.replace(" rhs", "RHS").replace("\n ", "\n"));
    assert_small(FREE.replace(" rhs", "").replace(" rng", "").replace(" bnd", ""));
    assert_small(FREE.replace("mix -1", "mix -1 $ a note"));
    assert_small(FREE.replace(' ', "\t"));
    for end in ["\r\n", "\r", "\n\n* a note\n  * note 2\n"] {
        assert_small(FREE.replace('\n', end));
    }
}

#[test]
fn encoding_does_not_change_the_problem() {
    let marked = format!("\u{feff}{FREE}\x1a");
    assert_small(&marked);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_small(marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>());
    }
    assert_small(FREE.chars().map(|letter| u8::try_from(letter).unwrap()).collect::<Vec<_>>());
    for name in ["größe", "año", "crème", "Ærø"] {
        let text = FREE.replace('é', name);
        let latin1: Vec<_> = text.chars().map(|letter| u8::try_from(letter).unwrap()).collect();
        assert_eq!([read(text).0.column_names, read(latin1).0.column_names], [["x", name]; 2]);
    }
    assert_small(format!("* a note\n{marked}"));
    assert_refused(b"\xef\xbb\xbfmin a\xe4 + a\xf6\nst\nend", "not valid in the file's encoding");
    assert_small([gzip(&FREE[..30]), gzip(&FREE[30..])].concat());
}

#[test]
fn truncated_files_are_refused() {
    let packed = gzip(FREE);
    (2..packed.len()).for_each(|length| assert_refused(&packed[..length], "gzip"));
    assert_refused(FREE.replace("ENDATA\n", ""), "line 18: the file ends without ENDATA");
    assert_refused("", "empty");
}

#[test]
fn fixed_names_may_hold_spaces() {
    let (problem, _) = read(FIXED);
    assert_eq!(problem.column_names, ["X 1"]);
    assert_eq!(problem.entries, [(0, 0, 2.0)]);
    assert_eq!(problem.row_bounds, [[-INF, 5.0]]);
    assert_eq!(problem.column_bounds, [[0.0, 4.0]]);
    assert_refused(FIXED.replace("5.0", "5,0"), "line 8: \"5,0\" is not a number");
}

#[test]
fn the_objective_has_a_sense_and_a_name() {
    for sense in ["OBJSENSE MAX", "OBJSENSE\n  MAXIMIZE", "objsense\nmax", "*SENSE:Maximize"] {
        let (problem, warnings) = read(FREE.replace("ROWS", &format!("{sense}\nROWS")));
        assert_eq!((problem.sense, &*warnings), (Some(Sense::Maximise), ""), "{sense}");
    }
    assert_eq!(read(FREE).0.sense, None);
    assert_eq!(read(format!("*SENSE:Minimize\n{FREE}")).0.sense, Some(Sense::Minimise));
    let (problem, warnings) = read(format!("*SENSE:Maximize\nOBJSENSE MIN\n{FREE}"));
    assert!(problem.sense == Some(Sense::Minimise) && warnings.contains("contradicts"));
    let (problem, warnings) = read(FREE.replace("ROWS", "OBJNAME\n cost\nROWS\n N other"));
    assert_eq!(problem.objective, [1.0, 3.0]);
    assert!(warnings.contains("N rows"));
}

#[test]
fn bounds_follow_the_conventions() {
    for (lines, bounds, warning) in [
        ("LO b x -1e30\n UP b x Infinity", [-INF, INF], ""),
        ("UP b x -2", [-INF, -2.0], "negative upper"),
        ("UP b x -2\n LO b x 0", [0.0, -2.0], ""),
        ("MI x\n UP x 3", [-INF, 3.0], ""),
        ("FR x 0", [-INF, INF], ""),
        ("PL b x 0", [0.0, INF], ""),
        ("FX b x 2", [2.0, 2.0], ""),
        ("FX b x", [0.0, 0.0], "without a value"),
        ("BV b x", [0.0, 1.0], "relaxation"),
        ("LI b x 1\n UI b x 5", [1.0, 5.0], "relaxation"),
        ("UP b x 1\n UP c x 2", [0.0, 1.0], "several BOUNDS"),
        ("UP b x 1\n UP b x 2", [0.0, 2.0], "given again"),
    ] {
        let (problem, warnings) = read(FREE.replace("UP bnd x 4", lines));
        assert_eq!(problem.column_bounds[0], bounds, "{lines}");
        assert!(warnings.contains(warning), "{lines}");
        assert_eq!(warnings.is_empty(), warning.is_empty(), "{lines}");
    }
}

#[test]
fn integer_markers_are_relaxed() {
    let (problem, warnings) = read(FREE.replace("COLUMNS", "COLUMNS\n m 'MARKER' 'INTORG'"));
    assert_eq!(problem.column_bounds, [[0.0, 4.0], [0.0, 1.0]]);
    assert!(warnings.contains("relaxation"));
}

#[test]
fn errors_give_the_line_and_the_cause() {
    for (from, to, cause) in [
        ("ROWS", "OBJSENSE\nROWS", "line 3: OBJSENSE is not followed"),
        ("ROWS", "OBJNAME cap\nROWS", "line 8: OBJNAME names"),
        ("G need", "G cap", "line 5: row \"cap\" is declared twice"),
        ("x mix -1", "x cap 1", "line 9: the column has two entries"),
        ("x mix -1", "x max 1", "line 9: unknown row"),
        ("x mix -1", "*x max 1", "line 9: unknown row"),
        ("x mix -1", "x mix NaN", "line 9: \"NaN\" is not a number"),
        ("x mix -1", "x mix 1e999", "line 9: the coefficient"),
        ("RHS", " x need 1\nRHS", "line 11: column \"x\" appears again"),
        ("need 2", "cap 2", "line 13: row \"cap\" has two right-hand sides"),
        ("cap 10", "cap inf", "line 15: \"cap\" gets an infinite bound"),
        ("x 4", "z 4", "line 18: unknown column"),
        ("x 4", "x", "line 18: the UP bound has no value"),
        ("UP", "SC", "line 18: semi-continuous"),
        ("BOUNDS", "LIMITS", "line 17: unknown section"),
        ("ENDATA", "QSECTION cost", "line 19: QSECTION is not supported"),
        ("ENDATA", "ENDATA\nNAME q\nQUADOBJ", "line 21: QUADOBJ is not supported"),
    ] {
        assert_refused(FREE.replace(from, to), cause);
    }
}

#[test]
fn mutations_give_an_error_or_a_sound_problem() {
    let mut rng = fastrand::Rng::with_seed(1);
    let seeds = [FREE.into(), FIXED.into(), gzip(FREE), CPLEX.into()];
    for seed in seeds.iter().cycle().take(12_000) {
        let mut bytes = seed.clone();
        for _ in 0..rng.usize(1..4) {
            let (at, from) = (rng.usize(..bytes.len()), rng.usize(..seed.len()));
            match rng.u8(..4) {
                0 => bytes[at] = rng.u8(..),
                1 => _ = bytes.remove(at),
                2 => _ = bytes.splice(at..at, *b"e99"),
                _ => _ = bytes.splice(at..at, seed[from..].iter().copied().take(rng.usize(..20))),
            }
        }
        let Ok((problem, _)) = super::parse(bytes) else { continue };
        for &(row, column, value) in &problem.entries {
            assert!((row as usize) < problem.row_bounds.len());
            assert!((column as usize) < problem.objective.len());
            assert!(value.is_finite());
        }
        let mut bounds = problem.row_bounds.iter().chain(&problem.column_bounds);
        assert!(bounds.all(|&[lower, upper]| lower < INF && upper > -INF));
    }
}

#[test]
fn a_large_file_is_read_in_order_and_its_errors_have_their_lines() {
    const COLUMNS: u32 = 200_000;
    let mut text = "ROWS\r\n N cost\r\n L a\r\n G b\r\nCOLUMNS\r\n".to_owned();
    (0..COLUMNS).for_each(|j| write!(text, " x{j} a {} cost 2\r\n x{j} b -1\r\n", j + 1).unwrap());
    text += "RHS\r\n x0 a 7\r\nENDATA\r\n";
    let (problem, _) = read(&text);
    let entries = (0..COLUMNS).flat_map(|j| [(0, j, f64::from(j + 1)), (1, j, -1.0)]);
    assert!(problem.entries.into_iter().eq(entries));
    assert_eq!(problem.row_bounds, [[-INF, 7.0], [0.0, INF]]);
    assert_refused(text.replace("x190000 b", "x190000 c"), "line 380007: unknown row");
    assert_refused(text.replace("x190000 b", "x190000 a"), "line 380007: the column has two");
    assert_refused(text.replace("x190000 b", "x7 b"), "line 380007: column \"x7\" appears again");

    let marked = text.replace(" x120000 a", " m 'MARKER' 'INTORG'\n x120000 a");
    let (problem, _) =
        read(marked.replace(" x190000 a", " m 'MARKER' 'INTEND'\n* A note\n x190000 a"));
    let binary = (0..).zip(&problem.column_bounds).filter(|it| it.1[1] == 1.0);
    assert!(binary.map(|it| it.0).eq(120_000..190_000));
}

#[test]
fn spelling_does_not_change_a_problem_in_the_lp_format() {
    for (from, to) in [
        ("\n", "\r\n"),
        ("\n", " \\ a note\r"),
        ("\\* small *\\\nMinimize\n cost:", "MIN"),
        ("Minimize\n cost:", "minimise:"),
        ("Subject To\n", "s.t. "),
        ("Subject To", "such that:"),
        ("x + 3 é - 7", "2x-x\n+3é+-7"),
        ("6 <= 2 x <= 10", "7 < x + 1 + x =< 11"),
        ("- x <= 1", "-1 x + 0 é\n <= +1"),
        ("x <= 4", "4 >= x\n é <= +Infinity"),
        ("Bounds\n x <= 4", "bound 0 <= x <= 4\n0 <= é <= 1e30"),
        ("6 <= 2 x", "6 <= 0.3 é - 0.1 é - 0.2 é + 2 x"),
        ("End", "bin\ngen\nSemi-Continuous\nsos\nend"),
    ] {
        assert_small(CPLEX.replace(from, to));
    }
}

#[test]
fn names_in_the_lp_format_may_look_like_anything_else() {
    let (problem, warnings) = read(
        "Maximize\n s1 + 2e1 e2 + 3east + flow[a-b,1] - bin\nst\n end: bin - s1 = 0\n free >= -2\n s1>=1
Bounds\n bin free\n east = 3\n -inf <= free <= -1\nGenerals\n bin\n e2\nBinaries\n s1\nEnd",
    );
    assert_eq!(problem.sense, Some(Sense::Maximise));
    assert_eq!(problem.column_names, ["s1", "e2", "east", "flow[a-b,1]", "bin", "free"]);
    assert_eq!(problem.objective, [1.0, 20.0, 3.0, 1.0, -1.0, 0.0]);
    assert_eq!(problem.row_names, ["end", "c2", "c3"]);
    assert_eq!(problem.row_bounds, [[0.0, 0.0], [-2.0, INF], [1.0, INF]]);
    assert_eq!(problem.entries, [(0, 0, -1.0), (0, 4, 1.0), (1, 5, 1.0), (2, 0, 1.0)]);
    let bounds = [[0.0, 1.0], [0.0, INF], [3.0, 3.0], [0.0, INF], [-INF, INF], [-INF, -1.0]];
    assert_eq!(problem.column_bounds, bounds);
    assert!(warnings.contains("relaxation"));

    for text in [
        "min\n bin + f(+y\nst\nbin\n y\ngen\n bin\nend",
        "min\nbin + f(+y\nst\nbin\ny\ngen\nbin\nend",
    ] {
        let (problem, _) = read(text);
        assert_eq!(problem.column_names, ["bin", "f(", "y"]);
        assert_eq!(problem.column_bounds, [[0.0, INF], [0.0, INF], [0.0, 1.0]]);
    }
}

#[test]
fn errors_in_the_lp_format_give_the_line_and_the_cause() {
    for (from, to, cause) in [
        ("Minimize", "Minimal", "line 2: expected Minimize or Maximize"),
        ("x + 3", "x 3", "line 3: expected a sign"),
        ("- 7", "+ [ x^2 ] / 2", "line 3: quadratic terms"),
        ("- 7", "+ 1e999 x", "is infinite"),
        ("2 x <= 10", "2 x >= 10", "a range needs two"),
        ("6 <= 2 x <= 10", "2 x <= é", "line 5: expected a number"),
        ("6 <= 2 x <= 10", "2 x <= 3 é", "line 5: expected the end of the line"),
        ("6 <= 2 x <= 10", "x = 1 -> é <= 3", "line 5: expected the end of the line"),
        ("6 <= 2 x <= 10", "2,5 x <= 3", "line 5: expected <=, >= or ="),
        ("- 7", "- y;", "lp_solve"),
        ("- 7", "\n other: x", "line 4: expected Subject To, since several objectives"),
        ("need:", "cap:", "line 6: row \"cap\" is declared twice"),
        ("x <= 4", "x >= inf", "infinite bound"),
        ("End", "SOS\n one: S1:: x:1\nEnd", "line 11: \"SOS\" is not supported"),
        ("End", "End\n x <= 3", "line 11: there is text after End"),
    ] {
        assert_refused(CPLEX.replace(from, to), cause);
    }
    for (length, _) in CPLEX.trim_end().char_indices().skip(1) {
        assert_refused(&CPLEX[..length], "line");
    }
}

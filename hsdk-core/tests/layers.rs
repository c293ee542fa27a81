//! The source imports one way: each folder only from earlier ones, and no files in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::UseTree;

#[rustfmt::skip]
const LAYERS: [&str; 20] = [
    "base", "sync", "report", "order", "tensor", "command", "backend", "submit", "gpu", "edge",
    "operator", "builtin", "graph", "plan", "observe", "region", "schedule", "session", "interop",
    "testing",
];

/// A path from the crate's root.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// What its own code names, by `use` or in place. A glob ends in `*`.
    uses: Vec<Name>,
    /// What it only passes on, with `pub use`.
    exports: Vec<Name>,
}

struct Source(BTreeMap<Name, Module>);

impl Source {
    fn new(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let name = |file: &str| -> Name {
            let steps = file.trim_end_matches(".rs").split('/');
            steps.filter(|step| !["mod", "lib"].contains(step)).map(Into::into).collect()
        };
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(file, text)| (name(&file), text)).collect();
        let modules = files.iter().map(|(own, text)| {
            let absolute = |path: Name| {
                let ups = path.iter().take_while(|step| *step == "super").count();
                match path.first()?.as_str() {
                    "crate" => Some(path[1..].to_vec()),
                    "super" => Some([&own[..own.len() - ups], &path[ups..]].concat()),
                    "self" => Some([&own[..], &path[1..]].concat()),
                    _ => files
                        .contains_key(&[own, &path[..1]].concat())
                        .then(|| [&own[..], &path].concat()),
                }
            };
            let (mut module, code) =
                (Module::default(), text.split("#[cfg(test)]").next().unwrap());
            module.scan(code.parse().unwrap());
            let Module { uses, exports } = module;
            let [uses, exports] =
                [uses, exports].map(|it| it.into_iter().filter_map(absolute).collect());
            (own.clone(), Module { uses, exports })
        });
        Self(modules.collect())
    }

    /// The file that defines an item, however often it is passed on.
    fn home(&self, path: &[String]) -> Name {
        let depth =
            (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap_or(0);
        let exports = self.0.get(&path[..depth]).into_iter().flat_map(|module| &module.exports);
        let mut origins = exports.filter(|it| it.last() == path.get(depth) && *it != path);
        origins.next().map_or_else(|| path[..depth].to_vec(), |origin| self.home(origin))
    }

    fn faults(&self) -> BTreeSet<String> {
        let layer =
            |name: &Name| LAYERS.iter().position(|it| Some(*it) == name.first().map(|it| &**it));
        let (mut faults, mut imports) = (BTreeSet::new(), BTreeMap::new());
        for (own, module) in self.0.iter().filter(|(own, _)| !own.is_empty()) {
            let homes = |paths: &[Name]| -> BTreeSet<_> {
                paths.iter().map(|path| self.home(path)).filter(|home| home != own).collect()
            };
            if layer(own).is_none() {
                faults.insert(format!("{} is in no layer", own[0]));
            }
            for home in homes(&module.uses).union(&homes(&module.exports)) {
                if layer(home) > layer(own) {
                    faults.insert(format!(
                        "{} imports {}, a later layer",
                        own.join("/"),
                        home.join("/")
                    ));
                }
            }
            imports.insert(own.clone(), homes(&module.uses));
        }
        // What remains when files without imports, and files that none imports, are taken away.
        loop {
            let left = imports.clone();
            imports.retain(|own, homes| {
                homes.iter().any(|it| left.contains_key(it))
                    && left.values().any(|it| it.contains(own))
            });
            if imports.len() == left.len() {
                break;
            }
        }
        let circle: Vec<_> = imports.keys().map(|own| own.join("/")).collect();
        faults
            .extend((!circle.is_empty()).then(|| format!("a circle among {}", circle.join(", "))));
        faults
    }
}

fn leaves(tree: &UseTree) -> Vec<Name> {
    match tree {
        UseTree::Path(path) => {
            let prefix = |rest: Name| [path.ident.to_string()].into_iter().chain(rest).collect();
            leaves(&path.tree).into_iter().map(prefix).collect()
        }
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(rename) => vec![vec![rename.ident.to_string()]],
        UseTree::Glob(_) => vec![vec!["*".into()]],
        UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
    }
}

impl Module {
    /// Finds each `use`, and each `a::b` elsewhere, also in macros.
    fn scan(&mut self, tokens: TokenStream) {
        let is =
            |token: &TokenTree, mark| matches!(token, TokenTree::Punct(it) if it.as_char() == mark);
        let (mut path, mut colons, mut is_public) = (Name::new(), 0, false);
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                _ if is(&token, ':') => colons += 1,
                TokenTree::Ident(step) if std::mem::take(&mut colons) == 2 => {
                    path.push(step.to_string());
                }
                TokenTree::Ident(word)
                    if word == "use" && !tokens.peek().is_some_and(|it| is(it, '<')) =>
                {
                    let tree = tokens.by_ref().take_while(|it| !is(it, ';')).collect();
                    // One that does not parse is a macro's, and names another crate.
                    let paths = syn::parse2(tree).iter().flat_map(leaves).collect::<Vec<_>>();
                    if is_public { &mut self.exports } else { &mut self.uses }.extend(paths);
                    is_public = false;
                }
                TokenTree::Ident(word) => {
                    is_public = word == "pub";
                    self.note(std::mem::replace(&mut path, vec![word.to_string()]));
                }
                TokenTree::Group(group) => self.scan(group.stream()),
                _ => colons = 0,
            }
        }
        self.note(path);
    }

    fn note(&mut self, path: Name) {
        self.uses.extend((path.len() > 1).then_some(path));
    }
}

fn read(root: &Path, folder: &Path, files: &mut Vec<(String, String)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read(root, &path, files);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            files.push((name, fs::read_to_string(path).unwrap()));
        }
    }
}

#[test]
fn the_core_imports_one_way() {
    let (root, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    read(&root, &root, &mut files);
    let source = Source::new(files);
    assert!(LAYERS.iter().all(|layer| source.0.contains_key(&vec![layer.to_string()])));
    assert_eq!(source.faults(), BTreeSet::new());
}

fn faults_of(files: &[(&str, &str)]) -> Vec<String> {
    Source::new(files.iter().map(|&(file, text)| (file.into(), text.into())))
        .faults()
        .into_iter()
        .collect()
}

#[test]
fn a_backward_import_is_found_however_it_is_spelt() {
    for code in [
        "use crate::gpu::{self, Gpu};",
        "use crate::Gpu;",
        "pub use super::super::gpu::Gpu;",
        "fn f() { vec![crate::gpu::Gpu::new()]; }",
        "fn f() { use crate::gpu::Gpu; }",
    ] {
        let files = [
            ("lib.rs", "pub use gpu::Gpu;"),
            ("gpu/mod.rs", "pub struct Gpu;"),
            ("order/a.rs", code),
        ];
        assert_eq!(faults_of(&files), ["order/a imports gpu, a later layer"], "{code}");
    }
}

#[test]
fn a_circle_is_found_also_through_a_folders_exports() {
    let faults = |last| {
        faults_of(&[
            ("plan/mod.rs", "pub(crate) use a::A;"),
            ("plan/a.rs", "use super::b::B;"),
            ("plan/b.rs", "fn f() { super::c::g() }"),
            ("plan/c.rs", last),
        ])
    };
    assert_eq!(faults("use super::A;"), ["a circle among plan/a, plan/b, plan/c"]);
    assert_eq!(faults("/// Not [`super::A`].\nfn g() {}"), [""; 0]);
}

#[test]
fn a_new_folder_needs_its_place() {
    assert_eq!(faults_of(&[("stray/mod.rs", "")]), ["stray is in no layer"]);
}

//! The pure modules do no I/O, read no clock, and use no module that does. Their tests may.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Attribute, UseTree,
    visit::{self, Visit},
};

const PURE: &[&str] = &["model", "health", "shard", "index", "analysis", "report"];
/// With their companions, such as `tokio_util`.
const IO_CRATES: &[&str] = &["tokio", "kube", "axum", "utoipa", "hyper", "rusqlite"];
/// `self` and `*` would bring in the others under names that are not checked.
const IO_IN_STD: &[&str] = &["fs", "net", "process", "thread", "env", "self", "*"];

/// Collects the forbidden paths of a module and its submodules.
#[derive(Default)]
struct Checker {
    /// The path of the current module, below the crate's root.
    module: Vec<String>,
    files: usize,
    found: BTreeSet<String>,
}

impl Checker {
    fn read_module(&mut self) {
        let stem = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(self.module.iter().collect::<PathBuf>());
        let source = fs::read_to_string(stem.with_extension("rs"))
            .or_else(|_| fs::read_to_string(stem.join("mod.rs")));
        self.files += 1;
        self.visit_file(
            &syn::parse_file(&source.unwrap_or_else(|error| panic!("{stem:?}: {error}"))).unwrap(),
        );
    }

    fn report(&mut self, what: &str) {
        self.found
            .insert(format!("{}: {what}", self.module.join("::")));
    }

    fn check(&mut self, path: &[String]) {
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        let supers = path
            .iter()
            .take_while(|&&segment| segment == "super")
            .count();
        let is_impure = |module: &str| module != "limits" && !PURE.contains(&module);
        let is_forbidden = match path[..] {
            // A single name is a local one, or was imported by a path that is checked.
            [] | [_] => false,
            [.., "now" | "elapsed"] if path[path.len() - 2].starts_with(char::is_uppercase) => true,
            ["crate", module, ..] => is_impure(module),
            ["super", ..] => {
                supers >= self.module.len()
                    && path.get(supers).is_none_or(|module| is_impure(module))
            }
            ["std", module, ..] => IO_IN_STD.contains(&module),
            [first, ..] => first
                .split('_')
                .next()
                .is_some_and(|name| IO_CRATES.contains(&name)),
        };
        if is_forbidden {
            self.report(&path.join("::"));
        }
    }

    fn check_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |segment: &dyn ToString| [prefix, &[segment.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.check_use(&with(&path.ident), &path.tree),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.check_use(prefix, tree);
                }
            }
            UseTree::Glob(_) => self.check(&with(&"*")),
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.check(&if prefix.is_empty() {
                    vec![ident.to_string(), "self".into()]
                } else {
                    with(ident)
                });
            }
        }
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| {
        condition
            .parse_args::<syn::Ident>()
            .is_ok_and(|name| name == "test")
    })
}

macro_rules! skip_tests {
    ($($method:ident: $node:ident),*) => {$(
        fn $method(&mut self, node: &syn::$node) {
            if !is_test_only(&node.attrs) {
                visit::$method(self, node);
            }
        }
    )*};
}

impl Visit<'_> for Checker {
    skip_tests!(visit_item_fn: ItemFn, visit_item_impl: ItemImpl, visit_item_use: ItemUse, visit_impl_item_fn: ImplItemFn);

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_test_only(&module.attrs) {
            self.module.push(module.ident.to_string());
            match module.content {
                Some(_) => visit::visit_item_mod(self, module),
                None => self.read_module(),
            }
            self.module.pop();
        }
    }

    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.check_use(&[], tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.check(
            &path
                .segments
                .iter()
                .map(|segment| segment.ident.to_string())
                .collect::<Vec<_>>(),
        );
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if call.method == "elapsed" && call.args.is_empty() {
            self.report(".elapsed()");
        }
        visit::visit_expr_method_call(self, call);
    }

    /// The arguments of macros and attributes, which have no syntax tree.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Vec::new();
        let mut colons = 0;
        for token in tokens.clone() {
            match &token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(_) if colons == 2 => {}
                TokenTree::Group(group) if path == ["elapsed"] && group.stream().is_empty() => {
                    self.report(".elapsed()");
                }
                _ => self.check(&std::mem::take(&mut path)),
            }
            colons = 0;
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
        self.check(&path);
    }
}

#[test]
fn the_pure_modules_import_no_io() {
    let mut checker = Checker::default();
    for &module in PURE {
        checker.module = vec![module.into()];
        checker.read_module();
    }
    assert!(checker.files > PURE.len(), "no submodule was read");
    assert!(
        checker.found.is_empty(),
        "these do not belong in a pure module: {:#?}",
        checker.found
    );
}

#[test]
fn io_is_found_however_it_is_written() {
    let found = |source| {
        let mut checker = Checker {
            module: vec!["index".into(), "view".into()],
            ..Checker::default()
        };
        checker.visit_file(&syn::parse_file(source).unwrap());
        checker
            .found
            .into_iter()
            .collect::<Vec<_>>()
            .join(", ")
            .replace("index::view: ", "")
    };
    for (source, expected) in [
        ("use std::{fmt, fs::File};", "std::fs::File"),
        ("use tokio as runtime;", "tokio::self"),
        (
            "use crate::{api::App, limits, model::Time};",
            "crate::api::App",
        ),
        (
            "use super::{Entry, super::{clock, health}};",
            "super::super::clock",
        ),
        (
            "fn f(x: Option<::tokio_util::Token>) {}",
            "tokio_util::Token",
        ),
        ("fn f() { jiff::Timestamp::now(); }", "jiff::Timestamp::now"),
        (
            "fn f() { start.elapsed(); stopwatch.elapsed(now); }",
            ".elapsed()",
        ),
        (
            "#[derive(Clone, utoipa::ToSchema)] struct S;",
            "utoipa::ToSchema",
        ),
        (
            "fn f() { vec![(Instant::now(), start.elapsed())]; }",
            ".elapsed(), Instant::now",
        ),
        (
            "macro_rules! m { () => { $crate::k8s::list() } }",
            "crate::k8s::list",
        ),
        ("#[cfg(not(test))] use std::env;", "std::env"),
        ("#[cfg(test)] mod tests { use std::fs; }", ""),
    ] {
        assert_eq!(found(source), expected, "{source}");
    }
}

//! Finds HostedClusters and NodePools in saved files, directories and stdin.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use anyhow::{Result, anyhow, bail};
use serde_json::Value;
use walkdir::WalkDir;

use crate::{
    input, limits,
    model::{Key, Kind, Object},
    source::decode::Decoder,
};

/// Each object and its resourceVersion. A must-gather holds some twice, and the newer is kept.
type SavedSpoke = BTreeMap<(Kind, Key), (Object, u128)>;

#[derive(Default)]
pub struct SavedObjects {
    /// Usually one. Objects with the same name and different UIDs must come from different spokes.
    spokes: Vec<SavedSpoke>,
    /// The objects of the file that is being read.
    pending: Vec<(Object, u128)>,
    pub documents: usize,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// Other kinds that the input holds.
    skipped_kinds: BTreeSet<String>,
}

impl SavedObjects {
    /// `-` is stdin.
    pub fn read(&mut self, path: &Path) {
        if path == "-" {
            self.add("stdin", input::read_from(io::stdin(), limits::EXPLAIN_BYTES));
        } else if path.is_dir() {
            self.search(path);
            self.skipped_kinds.clear();
        } else {
            self.add(&path.display().to_string(), input::read(path, limits::EXPLAIN_BYTES));
        }
        // In a file that the user named, another kind may be a misspelling, so warn about it.
        let skipped_kinds = std::mem::take(&mut self.skipped_kinds).into_iter();
        self.warnings.extend(
            skipped_kinds
                .map(|kind| format!("skipped {kind:?}: only HyperShift's HostedCluster and NodePool are evaluated")),
        );
    }

    pub fn by_spoke(self) -> impl Iterator<Item = Vec<Object>> {
        self.spokes.into_iter().map(|objects| objects.into_values().map(|(object, _)| object).collect())
    }

    fn search(&mut self, directory: &Path) {
        self.documents += 1;
        for entry in WalkDir::new(directory).follow_links(true).sort_by_file_name() {
            let path = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    // No file is missed because of a symlink that loops or dangles.
                    let harmless = error.io_error().is_none_or(|error| error.kind() == io::ErrorKind::NotFound);
                    if harmless { &mut self.warnings } else { &mut self.errors }.push(error.to_string());
                    continue;
                }
            };
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            if !(["yaml", "yml", "json"].iter().any(|known| extension == *known) && path.is_file()) {
                continue;
            }
            // A must-gather holds many other files, some broken. Only a file that mentions our kinds can be an error.
            let (name, text) = (path.display().to_string(), input::read(&path, limits::EXPLAIN_BYTES));
            match &text {
                Ok(text) if !mentions_our_kinds(text) => {}
                Err(error @ input::InputError::NotText) => self.warnings.push(format!("skipped {name}: {error}")),
                _ => self.add(&name, text),
            }
        }
    }

    fn add(&mut self, name: &str, text: Result<String, input::InputError>) {
        match text.and_then(|text| input::documents(&text)) {
            Ok(documents) => documents.into_iter().for_each(|document| self.add_document(name, document, None)),
            Err(error) => self.errors.push(format!("cannot read {name}: {error}")),
        }
        self.assign_to_spokes();
    }

    /// A file's objects stay together where they can, so that pools are evaluated with their own clusters.
    fn assign_to_spokes(&mut self) {
        let fits = |spoke: &SavedSpoke, object: &Object| {
            spoke.get(&(object.kind(), object.key.clone())).is_none_or(|(known, _)| known.uid == object.uid)
        };
        let pending = std::mem::take(&mut self.pending);
        let first_fit =
            self.spokes.iter().take_while(|spoke| pending.iter().any(|(object, _)| !fits(spoke, object))).count();
        for (object, version) in pending {
            let at = first_fit + self.spokes[first_fit..].iter().take_while(|spoke| !fits(spoke, &object)).count();
            if at == self.spokes.len() {
                self.spokes.push(SavedSpoke::new());
            }
            let key = (object.kind(), object.key.clone());
            if self.spokes[at].get(&key).is_none_or(|&(_, newest)| newest <= version) {
                self.spokes[at].insert(key, (object, version));
            }
        }
    }

    /// `implied` is the item kind of the enclosing list, since a list's items may omit `kind`.
    fn add_document(&mut self, name: &str, mut document: Value, implied: Option<Kind>) {
        self.documents += 1;
        let stated = document.get("kind").and_then(Value::as_str).map(str::to_owned);
        let of_list = stated.as_deref().and_then(|kind| kind.strip_suffix("List")?.parse().ok());
        match if document.is_array() { Some(document.take()) } else { document.get_mut("items").map(Value::take) } {
            Some(Value::Array(items)) => items.into_iter().for_each(|item| self.add_document(name, item, of_list)),
            Some(Value::Null) => {}
            _ => {
                if let Err(error) = self.add_object(&mut document, stated.as_deref().or(implied.map(Kind::as_str))) {
                    self.errors.push(format!("cannot read {name}: {error}"));
                }
            }
        }
    }

    fn add_object(&mut self, document: &mut Value, kind: Option<&str>) -> Result<()> {
        let Some(kind) = kind else {
            bail!("it holds something that is not a Kubernetes object; save it with `-o yaml` or `-o json`")
        };
        // Karpenter has a NodePool too.
        let ours =
            document["apiVersion"].as_str().is_none_or(|version| version.starts_with("hypershift.openshift.io/"));
        let Some(kind) = kind.parse().ok().filter(|_| ours) else {
            self.skipped_kinds.insert(kind.to_owned());
            return Ok(());
        };
        restore_integers(document);
        let (object, version) = Decoder::default()
            .decode(kind, &document.to_string())
            .map_err(|error| anyhow!("a {kind} in it: {error}"))?;
        self.pending.push((object, version.parse().unwrap_or(0)));
        Ok(())
    }
}

fn mentions_our_kinds(text: &str) -> bool {
    text.contains("hypershift.openshift.io/v1") && Kind::ALL.iter().any(|kind| text.contains(kind.as_str()))
}

/// Some JSON tools write every number as a float.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
    }
}

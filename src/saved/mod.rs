//! Finds HostedClusters and NodePools in saved files, archives, directories and stdin.

mod document;
mod unpack;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read},
    path::Path,
};

use document::{KINDS, SavedDocument, SavedItem, SavedObject};
use walkdir::WalkDir;

use crate::{
    input::{self, InputError},
    limits,
    model::{Key, Kind, Object},
};

pub const WANTED: &str = "give it the output of `kubectl get hostedclusters,nodepools -A -o yaml`, with nothing before or after";

/// A must-gather holds some objects twice, and the newer is kept.
type SavedSpoke = BTreeMap<(Kind, Key), SavedObject>;

#[derive(Default)]
pub struct SavedObjects {
    /// Usually one. Objects with the same name and different UIDs must come from different spokes.
    spokes: Vec<SavedSpoke>,
    /// Clusters as their HostedControlPlanes show them. Each is used only if its HostedCluster is not in the input.
    control_planes: Vec<SavedObject>,
    pub documents: usize,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl SavedObjects {
    /// `-` is stdin.
    pub fn read(&mut self, path: &Path) {
        if path == "-" {
            self.add_input("stdin", Ok(io::stdin()), true);
        } else if path.is_dir() {
            self.search(path);
        } else {
            self.add_input(&path.display().to_string(), File::open(path), true);
        }
    }

    /// Adds the HostedControlPlanes whose cluster is missing. Call it after the last input.
    pub fn finish(&mut self) {
        let mut stand_ins = std::mem::take(&mut self.control_planes);
        let is_known = |key: &Key| {
            self.spokes
                .iter()
                .any(|spoke| spoke.contains_key(&(Kind::HostedCluster, key.clone())))
        };
        stand_ins.retain(|saved| !is_known(&saved.object.key));
        if !stand_ins.is_empty() {
            let warning = "a HostedControlPlane is shown as its HostedCluster, less the conditions that only a HostedCluster has";
            self.warnings.push(warning.into());
        }
        self.assign_to_spokes(stand_ins);
    }

    pub fn by_spoke(self) -> impl Iterator<Item = Vec<Object>> {
        self.spokes
            .into_iter()
            .map(|objects| objects.into_values().map(|saved| saved.object).collect())
    }

    fn search(&mut self, directory: &Path) {
        let mut archives = Vec::new();
        let objects_before = self.count();
        self.documents += 1;
        for entry in WalkDir::new(directory)
            .follow_links(true)
            .sort_by_file_name()
        {
            match entry.map(walkdir::DirEntry::into_path) {
                Ok(path) if path.is_file() && unpack::is_manifest(&path) => {
                    self.add_input(&path.display().to_string(), File::open(&path), false);
                }
                Ok(path) if path.is_file() && unpack::is_archive(&path) => archives.push(path),
                Ok(_) => {}
                Err(error) => {
                    // No file is missed because of a symlink that loops or dangles.
                    let harmless = error
                        .io_error()
                        .is_none_or(|error| error.kind() == io::ErrorKind::NotFound);
                    if harmless {
                        &mut self.warnings
                    } else {
                        &mut self.errors
                    }
                    .push(error.to_string());
                }
            }
        }
        let found_objects = self.count() > objects_before;
        for path in archives {
            // `hypershift dump` leaves an archive of its files beside them.
            if !(found_objects && path.ends_with("hypershift-dump.tar.gz")) {
                self.add_input(&path.display().to_string(), File::open(&path), false);
            }
        }
    }

    fn count(&self) -> usize {
        self.spokes.iter().map(BTreeMap::len).sum()
    }

    /// `is_named` says that the user named this very input, so all of it must be objects.
    fn add_input(&mut self, name: &str, reader: io::Result<impl Read>, is_named: bool) {
        let bytes = reader
            .map_err(InputError::from)
            .and_then(|reader| input::bytes(reader, limits::EXPLAIN_BYTES));
        let unpacked = bytes.and_then(|bytes| {
            unpack::unpack(&bytes, |member, content| match member {
                Some(path) => {
                    self.add_file(&format!("{} in {name}", path.display()), content, false);
                }
                None => self.add_file(name, content, is_named),
            })
        });
        if let Err(error) = unpacked {
            self.errors.push(format!("cannot read {name}: {error}"));
        }
    }

    fn add_file(&mut self, name: &str, content: &[u8], is_named: bool) {
        // A must-gather holds many other files, some broken. Only a file that mentions our kinds can be an error.
        self.documents += usize::from(!is_named);
        let documents = match input::text(content) {
            Ok(text) if !is_named && !mentions_our_kinds(&text) => return,
            Err(error) if !is_named => {
                return self.warnings.push(format!("skipped {name}: {error}"));
            }
            text => text.and_then(|text| input::parse::<SavedDocument>(&text)),
        };
        let documents = match documents {
            Ok(documents) => documents
                .into_iter()
                .filter_map(|document| document.0)
                .collect::<Vec<_>>(),
            Err(error) => {
                return self
                    .errors
                    .push(format!("cannot read {name}: {error}; {WANTED}"));
            }
        };
        self.documents += documents.len();
        let mut objects = Vec::new();
        let mut other_kinds = BTreeSet::new();
        let mut errors = BTreeSet::new();
        for item in documents.into_iter().flatten() {
            match item {
                SavedItem::Ours(saved) if saved.from_control_plane => {
                    self.control_planes.push(*saved);
                }
                SavedItem::Ours(saved) => objects.push(*saved),
                SavedItem::OtherKind(kind) => _ = other_kinds.insert(kind),
                SavedItem::Invalid(error) => _ = errors.insert(error),
                SavedItem::NoKind(_) | SavedItem::NotAnObject => {
                    errors.insert(format!(
                        "it holds something that is not a Kubernetes object; {WANTED}"
                    ));
                }
            }
        }
        self.errors.extend(
            errors
                .iter()
                .map(|error| format!("cannot read {name}: {error}")),
        );
        // In a file that the user named, another kind may be a misspelling.
        let skipped = |kind| {
            format!(
                "skipped {kind:?}: only HyperShift's HostedCluster, HostedControlPlane and NodePool are evaluated"
            )
        };
        self.warnings
            .extend(other_kinds.iter().filter(|_| is_named).map(skipped));
        self.assign_to_spokes(objects);
    }

    /// A file's objects stay together where they can, so that pools are evaluated with their own clusters.
    fn assign_to_spokes(&mut self, objects: Vec<SavedObject>) {
        let key = |saved: &SavedObject| (saved.object.kind(), saved.object.key.clone());
        let fits = |spoke: &SavedSpoke, saved: &SavedObject| {
            spoke
                .get(&key(saved))
                .is_none_or(|known| known.object.uid == saved.object.uid)
        };
        let first_fit = self
            .spokes
            .iter()
            .take_while(|spoke| objects.iter().any(|saved| !fits(spoke, saved)))
            .count();
        for saved in objects {
            let at = first_fit
                + self.spokes[first_fit..]
                    .iter()
                    .take_while(|spoke| !fits(spoke, &saved))
                    .count();
            if at == self.spokes.len() {
                self.spokes.push(SavedSpoke::new());
            }
            if self.spokes[at]
                .get(&key(&saved))
                .is_none_or(|known| known.resource_version <= saved.resource_version)
            {
                self.spokes[at].insert(key(&saved), saved);
            }
        }
    }
}

fn mentions_our_kinds(text: &str) -> bool {
    text.contains("hypershift.openshift.io/v1") && KINDS.iter().any(|kind| text.contains(kind))
}

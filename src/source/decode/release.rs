//! Which version a spec's release image is, and what is kept of a version history.

use serde::Deserialize;

use super::{
    text,
    wire::{HistoryEntry, ReleaseJson, SpecJson, StatusJson, Str, Versions},
};
use crate::model::{InternedString, Kind, Time, VersionHistory, version};

/// The release that the spec asks for, even if it was refused. An image whose version nothing tells is named by its
/// digest or tag. `None` if the status alone must say what is wanted.
pub(super) fn target_version(
    kind: Kind,
    spec: &SpecJson,
    status: &StatusJson,
) -> Option<InternedString> {
    // An object's version is its control plane's where the status reports that, so its target is too.
    let control_plane = spec
        .control_plane_release
        .as_ref()
        .filter(|_| status.control_plane_version.is_some());
    let image =
        Some(&*control_plane.or(spec.release.as_ref())?.image).filter(|image| !image.is_empty())?;
    // A tag such as `4.19` moves from one version to the next.
    let tagged = || version_in(image).filter(|version| version.matches('.').count() >= 2);
    let reference = || {
        image
            .rsplit_once('@')
            .or_else(|| image.rsplit_once(':'))
            .map_or(image, |(_, end)| end)
            .into()
    };
    let condition = |type_: &str| {
        status
            .conditions
            .iter()
            .flatten()
            .find(|condition| &*condition.r#type == type_)
    };
    let is_refused = condition("ValidReleaseImage").is_some_and(|valid| &*valid.status == "False");
    match kind {
        Kind::HostedCluster => {
            let cluster_version = status
                .version
                .and_then(|raw| serde_json::from_str::<Versions>(raw.get()).ok());
            let all = || status.control_plane_version.iter().chain(&cluster_version);
            // Flat OCM feedback has versions without images.
            let names_images = all()
                .filter_map(|versions| versions.desired.as_ref())
                .any(|desired| !desired.image.is_empty());
            let reported = all().find_map(|versions| version_of(image, versions));
            let is_unresolved = is_refused || names_images;
            reported
                .or_else(tagged)
                .or_else(|| all().find_map(|versions| offered_version(image, versions)))
                .or_else(|| is_unresolved.then(reference))
        }
        Kind::NodePool => tagged()
            .map(|tagged| running_version(&tagged, status).unwrap_or(tagged))
            .or_else(|| is_refused.then(reference))
            .or_else(|| {
                // A pool's status names no image. Only this message says where it is going.
                let updating = condition("UpdatingVersion").filter(|updating| {
                    &*updating.status == "True" || &*updating.reason == "InplaceUpgradeFailed"
                })?;
                let named = updating
                    .message
                    .split_once("Target version: ")
                    .and_then(|(_, rest)| rest.split_whitespace().next());
                // An in-place upgrade soon replaces that message with one that has no version.
                named.map(InternedString::from).or_else(|| digest(spec))
            }),
    }
}

pub(super) fn history(versions: &Versions) -> Option<VersionHistory> {
    let entries = versions.history.as_ref()?;
    let (newest, earlier) = entries.split_first()?;
    let is_same = |entry: &&HistoryEntry| entry.version == newest.version;
    let is_no_higher =
        |entry: &&HistoryEntry| !version::is_downgrade(&entry.version, &newest.version);
    let first_attempt = earlier.iter().find(is_same).and_then(|_| {
        earlier
            .iter()
            .take_while(is_no_higher)
            .filter(is_same)
            .last()
    });
    let previous = earlier
        .iter()
        .find(|entry| !entry.version.is_empty() && !is_same(entry));
    Some(VersionHistory {
        version: text(&newest.version),
        partial: !newest.is_completed(),
        started: Time::parse(&newest.started_time),
        completed: Time::parse(&newest.completion_time),
        first_attempt: first_attempt.and_then(|entry| Time::parse(&entry.started_time)),
        ever_completed: entries.iter().any(HistoryEntry::is_completed),
        previous_version: previous.map(|entry| text(&entry.version)),
    })
}

/// `None` too where the control plane has a release of its own, as the cluster's target is then another image's.
pub(super) fn digest(spec: &SpecJson) -> Option<InternedString> {
    let release = spec
        .release
        .as_ref()
        .filter(|_| spec.control_plane_release.is_none())?;
    Some(release.image.rsplit_once('@')?.1.into())
}

/// A pool's version, if `tagged` is that version with a suffix, as a mirror may add one.
fn running_version(tagged: &str, status: &StatusJson) -> Option<InternedString> {
    let version: Str = serde_json::from_str(status.version?.get()).ok()?;
    tagged
        .strip_prefix(&*version)?
        .starts_with('-')
        .then(|| text(&version))
}

/// The version of an image that the cluster runs, has run or is going to.
fn version_of(image: &str, versions: &Versions) -> Option<InternedString> {
    let desired = versions
        .desired
        .iter()
        .map(|release| (&release.image, &release.version));
    let history = versions
        .history
        .iter()
        .flatten()
        .map(|entry| (&entry.image, &entry.version));
    find_version(image, desired.chain(history))
}

/// The version of an image that the update service offers to the cluster.
fn offered_version(image: &str, versions: &Versions) -> Option<InternedString> {
    #[derive(Deserialize)]
    struct Conditional<'a> {
        #[serde(borrow)]
        release: ReleaseJson<'a>,
    }
    let available = versions
        .available_updates
        .and_then(|raw| serde_json::from_str::<Vec<ReleaseJson>>(raw.get()).ok());
    let conditional = versions
        .conditional_updates
        .and_then(|raw| serde_json::from_str::<Vec<Conditional>>(raw.get()).ok());
    let releases = available
        .iter()
        .flatten()
        .chain(conditional.iter().flatten().map(|update| &update.release));
    find_version(
        image,
        releases.map(|release| (&release.image, &release.version)),
    )
}

/// A mirror changes the repository of an image, and keeps its digest.
fn find_version<'a>(
    image: &str,
    known: impl Iterator<Item = (&'a Str<'a>, &'a Str<'a>)>,
) -> Option<InternedString> {
    let same = known.filter(|(other, _)| other.rsplit('@').next() == image.rsplit('@').next());
    same.map(|(_, version)| text(version))
        .find(|version| !version.is_empty())
}

/// The version in a release image's tag, as in `ocp-release:4.19.7-multi`. A digest gives none.
pub(super) fn version_in(image: &str) -> Option<InternedString> {
    let tag = image
        .split('@')
        .next()?
        .rsplit('/')
        .next()?
        .split_once(':')?
        .1;
    let tag = version::without_prefix(tag);
    let architectures = ["-multi", "-x86_64", "-aarch64", "-ppc64le", "-s390x"];
    let version = architectures
        .iter()
        .find_map(|suffix| tag.strip_suffix(suffix))
        .unwrap_or(tag);
    (version.starts_with(|first: char| first.is_ascii_digit()) && version.contains('.'))
        .then(|| version.into())
}

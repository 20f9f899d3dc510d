//! Reduces a saved document to the objects in it while it is parsed, so that only one item is ever held whole.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json};

use crate::{
    model::{Kind, Object},
    source::decode::Decoder,
};

const CONTROL_PLANE: &str = "HostedControlPlane";
pub const KINDS: [&str; 3] = [
    Kind::HostedCluster.as_str(),
    Kind::NodePool.as_str(),
    CONTROL_PLANE,
];

pub struct SavedObject {
    pub object: Object,
    pub resource_version: u128,
    /// It is a cluster as its HostedControlPlane shows it.
    pub from_control_plane: bool,
}

pub enum SavedItem {
    Ours(Box<SavedObject>),
    OtherKind(String),
    /// As JSON. A list's items may omit `kind`, and the list's own may come after them.
    NoKind(String),
    NotAnObject,
    Invalid(String),
}

/// The items of an object, a list or an array. `None` for an empty document.
pub struct SavedDocument(pub Option<Vec<SavedItem>>);

impl<'de> Deserialize<'de> for SavedDocument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentVisitor).map(Self)
    }
}

struct DocumentVisitor;

macro_rules! scalars {
    ($($visit:ident($type:ty)),+) => {$(
        fn $visit<E>(self, _: $type) -> Result<Self::Value, E> {
            Ok(Some(vec![SavedItem::NotAnObject]))
        }
    )+};
}

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = Option<Vec<SavedItem>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(SavedDocument(element)) = elements.next_element()? {
            items.extend(element.unwrap_or_default());
        }
        Ok(Some(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut fields = Map::new();
        let mut items = None;
        while let Some(key) = entries.next_key::<String>()? {
            if key == "items" {
                items = Some(entries.next_value::<SavedDocument>()?.0.unwrap_or_default());
            } else {
                fields.insert(key, entries.next_value()?);
            }
        }
        let kind = fields
            .get("kind")
            .and_then(Value::as_str)
            .map(str::to_owned);
        let Some(items) = items else {
            return Ok(Some(vec![reduce(fields.into(), kind.as_deref())]));
        };
        let item_kind = kind
            .as_deref()
            .and_then(|kind| kind.strip_suffix("List"))
            .filter(|kind| !kind.is_empty());
        let with_kind = |item| match item {
            SavedItem::NoKind(json) if item_kind.is_some() => {
                reduce(serde_json::from_str(&json).unwrap_or_default(), item_kind)
            }
            other => other,
        };
        Ok(Some(items.into_iter().map(with_kind).collect()))
    }
}

fn reduce(mut object: Value, kind: Option<&str>) -> SavedItem {
    let Some(name) = kind else {
        return SavedItem::NoKind(object.to_string());
    };
    // Karpenter has a NodePool too.
    let is_ours = object["apiVersion"]
        .as_str()
        .is_none_or(|version| version.starts_with("hypershift.openshift.io/"));
    if !(is_ours && KINDS.contains(&name)) {
        return SavedItem::OtherKind(name.to_owned());
    }
    restore_integers(&mut object);
    let from_control_plane = name == CONTROL_PLANE;
    let object = if from_control_plane {
        as_cluster(&object)
    } else {
        object
    };
    match Decoder::default().decode(
        name.parse().unwrap_or(Kind::HostedCluster),
        &object.to_string(),
    ) {
        Ok((object, version)) => SavedItem::Ours(Box::new(SavedObject {
            object,
            resource_version: version.parse().unwrap_or(0),
            from_control_plane,
        })),
        Err(error) => SavedItem::Invalid(format!("a {name} in it: {error}")),
    }
}

/// The HostedCluster of a HostedControlPlane, as far as that shows it. HyperShift copies these fields between the two.
fn as_cluster(control_plane: &Value) -> Value {
    let metadata = &control_plane["metadata"];
    let spec = &control_plane["spec"];
    let status = &control_plane["status"];
    let owner = metadata["annotations"]["hypershift.openshift.io/cluster"]
        .as_str()
        .and_then(|key| key.split_once('/'));
    let (namespace, name) = owner.map_or(
        (metadata["namespace"].as_str(), metadata["name"].as_str()),
        |(a, b)| (Some(a), Some(b)),
    );
    json!({
        "metadata": {
            "namespace": namespace, "name": name, "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"],
            "creationTimestamp": metadata["creationTimestamp"], "deletionTimestamp": metadata["deletionTimestamp"],
            "labels": metadata["labels"],
        },
        "spec": {"clusterID": spec["clusterID"], "platform": spec["platform"], "release": {"image": spec["releaseImage"]}},
        "status": {
            "conditions": status["conditions"], "version": status["versionStatus"],
            "controlPlaneVersion": status["controlPlaneVersion"], "autoNode": status["autoNode"],
        },
    })
}

/// Some JSON tools write every number as a float.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                restore_integers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                restore_integers(field);
            }
        }
        _ => {
            if let Some(whole) = value
                .as_f64()
                .filter(|number| value.is_f64() && number.fract() == 0.0)
            {
                *value = (whole as i64).into();
            }
        }
    }
}

//! What objects can be selected and grouped by.

use std::{fmt, str::FromStr};

use internment::ArcIntern;

use super::{InternedString, labels::is_label_key, string_enum};

string_enum! {
    /// A key that has a fixed name.
    Attribute {
        Spoke = "spoke",
        Namespace = "namespace",
        Platform = "platform",
        Region = "region",
        Subscription = "subscription",
        Size = "size",
        Version = "version",
        TargetVersion = "targetVersion",
        Minor = "minor",
        Channel = "channel",
        Arch = "arch",
        NetworkType = "networkType",
        EndpointAccess = "endpointAccess",
        Proxy = "proxy",
        Fips = "fips",
        OperatorVersion = "operatorVersion",
        InstanceType = "instanceType",
        UpgradeType = "upgradeType",
        Skew = "skew",
        Health = "health",
        Cause = "cause",
        Code = "code",
        Owner = "owner",
        /// The nodes of a cluster's failing control-plane pods. This and the next can have several values.
        Node = "node",
        Image = "image",
    }
}

impl Attribute {
    pub fn is_version(self) -> bool {
        matches!(
            self,
            Self::Version | Self::TargetVersion | Self::Minor | Self::OperatorVersion
        )
    }

    /// Whether it says how an object is, and not what it is.
    pub fn is_from_status(self) -> bool {
        matches!(self, Self::Health | Self::Cause | Self::Code | Self::Owner) || self.is_from_pods()
    }

    pub fn is_from_pods(self) -> bool {
        matches!(self, Self::Node | Self::Image)
    }
}

/// The KEY of `where` and `by`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AttributeKey {
    Fixed(Attribute),
    Label(InternedString),
    SpokeLabel(InternedString),
}

impl AttributeKey {
    pub fn is_from_pods(&self) -> bool {
        matches!(self, Self::Fixed(attribute) if attribute.is_from_pods())
    }

    pub fn is_for_pools_only(&self) -> bool {
        matches!(
            self,
            Self::Fixed(Attribute::InstanceType | Attribute::UpgradeType | Attribute::Skew)
        )
    }
}

impl From<Attribute> for AttributeKey {
    fn from(attribute: Attribute) -> Self {
        Self::Fixed(attribute)
    }
}

impl FromStr for AttributeKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let label = |name: &str| {
            // The name of a --metric-label is one too, and may begin or end with an underscore.
            let is_valid = is_label_key(name.trim_matches('_'));
            is_valid
                .then(|| name.into())
                .ok_or_else(|| format!("{name:?} is not a label's key, such as example.com/tier"))
        };
        match text.split_once(':') {
            Some(("label", name)) => label(name).map(Self::Label),
            Some(("spokeLabel", name)) => label(name).map(Self::SpokeLabel),
            _ => text.parse().map(Self::Fixed).map_err(|_| {
                let keys = Attribute::ALL.map(Attribute::as_str).join(", ");
                format!(
                    "there is no key {text:?}; the keys are {keys}, label:NAME and spokeLabel:NAME"
                )
            }),
        }
    }
}

impl fmt::Display for AttributeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(attribute) => attribute.fmt(f),
            Self::Label(name) => write!(f, "label:{name}"),
            Self::SpokeLabel(name) => write!(f, "spokeLabel:{name}"),
        }
    }
}

super::serde_as_text!(AttributeKey);

/// The values of an object's attributes. Most objects have one of a few sets of values, so a set is stored once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    shared: ArcIntern<[Option<InternedString>; Attribute::ALL.len()]>,
    /// Apart from the others, as it may be different for every cluster.
    subscription: Option<InternedString>,
}

impl Attributes {
    pub fn get(&self, attribute: Attribute) -> Option<&InternedString> {
        match attribute {
            Attribute::Subscription => self.subscription.as_ref(),
            _ => self.shared[attribute as usize].as_ref(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Attribute, InternedString)> {
        Attribute::ALL
            .into_iter()
            .filter_map(|attribute| Some((attribute, self.get(attribute)?.clone())))
    }
}

impl FromIterator<(Attribute, InternedString)> for Attributes {
    /// Of two values for one attribute, the first that is not empty wins.
    fn from_iter<I: IntoIterator<Item = (Attribute, InternedString)>>(values: I) -> Self {
        let mut shared: [Option<InternedString>; Attribute::ALL.len()] = Default::default();
        for (attribute, value) in values.into_iter().filter(|(_, value)| !value.is_empty()) {
            shared[attribute as usize].get_or_insert(value);
        }
        let subscription = shared[Attribute::Subscription as usize].take();
        Self {
            shared: ArcIntern::new(shared),
            subscription,
        }
    }
}

use std::sync::Arc;

use super::{Collection, credentials::Credentials};
use crate::model::{Failure, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Put,
    Delete,
}

/// Something that is kept equal to what an API server holds.
pub trait Mirror: Send + Sync {
    type Item: Send;

    /// Reads one object, and its resource version. Fails only if the object cannot even be named.
    fn decode(&self, collection: &Collection, json: &str) -> Result<(Self::Item, String), Failure>;
    /// The bytes that an item keeps, where a server can make that large.
    fn weight(_: &Self::Item) -> usize {
        0
    }
    /// Everything in every collection, as of one moment. The watches are already open.
    fn replace(&self, items: Vec<Self::Item>, as_of: Time) -> Result<(), Failure>;
    fn apply(&self, verb: Verb, item: Self::Item, version: &str) -> Result<(), Failure>;
    /// Nothing is missing up to `at`.
    fn contact(&self, at: Time);
    fn fail(&self, failure: Failure);
    fn credential_expires(&self, _at: Option<Time>) {}
    /// A session begins with these.
    fn credentials_loaded(&self, _: &Arc<Credentials>) {}
}

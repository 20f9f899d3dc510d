//! Lists: pages of one consistent snapshot.

use std::{convert::Infallible, sync::Arc};

use axum::{body::Body, response::Response};

use super::{
    query::{Continue, ListOptions},
    reply::{self, CHUNK},
};
use crate::sim::{Resource, spoke::SpokeStore, store::VersionedObject};

pub fn answer(state: &SpokeStore, resource: Resource, query: &ListOptions) -> Response {
    let Some(table) = state.table(resource) else {
        return reply::no_such_path();
    };
    let current = state.version;
    let resume = query.resume.as_ref();
    let version = resume.map_or(current, |resume| resume.version);
    let wanted = version.max(query.version.unwrap_or_default());
    if wanted > current {
        let message = format!("Timeout: Too large resourceVersion: {wanted}, current: {current}");
        return reply::failure(504, &message);
    }
    let Some(snapshot) = table.at(version) else {
        return reply::failure(410, "the continue token is too old");
    };
    let mut selected = snapshot
        .into_iter()
        .filter(|(key, _)| resume.is_none_or(|resume| **key > resume.after))
        .filter(|(key, stored)| query.selects(key, &stored.object));
    let limit = query.limit.unwrap_or(usize::MAX).min(state.page_size);
    let page: Vec<_> = selected.by_ref().take(limit).collect();
    let next = selected.next().and(page.last()).map(|(key, _)| Continue {
        version,
        after: (*key).clone(),
    });
    let items = page.into_iter().map(|(_, stored)| stored.clone()).collect();
    reply::json(body(resource, items, version, next))
}

/// Custom resources are written with sorted keys, so the version comes after the items.
fn body(
    resource: Resource,
    items: Vec<Arc<VersionedObject>>,
    version: u64,
    next: Option<Continue>,
) -> Body {
    let Resource {
        api_version, kind, ..
    } = resource;
    let token = next.as_ref().map(Continue::encode).unwrap_or_default();
    Body::from_stream(async_stream::stream! {
        let mut out = format!(r#"{{"apiVersion":"{api_version}","items":["#);
        for (index, stored) in items.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            stored.object.render(Some(stored.version), &mut out);
            if out.len() >= CHUNK {
                yield Ok::<_, Infallible>(std::mem::replace(&mut out, String::with_capacity(2 * CHUNK)));
            }
        }
        out += &format!(r#"],"kind":"{kind}List","metadata":{{"continue":"{token}","resourceVersion":"{version}"}}}}"#);
        yield Ok(out + "\n");
    })
}

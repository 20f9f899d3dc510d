//! A pool of HTTP connections, which follows redirects and unpacks gzip.
//!
//! It is not kube's client, which cannot be given a verifier or a SOCKS password.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use tower::{BoxError, ServiceExt};
use tower_http::{
    decompression::Decompression,
    follow_redirect::{
        FollowRedirect,
        policy::{And, Limited, PolicyExt, SameOrigin},
    },
};

use super::{config::Config, connector::Connector};
use crate::limits;

/// As many as Go follows.
const MAX_REDIRECTS: usize = 10;

pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// Its connections close when the last clone is dropped.
#[derive(Clone)]
pub struct Transport(Arc<Stack>);

type Stack =
    Decompression<FollowRedirect<Client<Connector, Full<Bytes>>, And<SameOrigin, Limited>>>;

impl Transport {
    pub fn new(config: &Config) -> Self {
        let mut pool = Client::builder(TokioExecutor::new());
        let pool = pool
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(limits::HEADER_BYTES)
            .build(config.connector.clone());
        // kubectl follows a redirect anywhere, and takes the credential along.
        let policy = SameOrigin::new().and::<_, Full<Bytes>, BoxError>(Limited::new(MAX_REDIRECTS));
        Self(Arc::new(Decompression::new(FollowRedirect::with_policy(
            pool, policy,
        ))))
    }

    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Body>, BoxError> {
        Ok(Stack::clone(&self.0)
            .oneshot(request.map(Full::new))
            .await?
            .map(BodyExt::boxed_unsync))
    }
}

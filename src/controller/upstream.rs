//! The reflector, and the readers of operators and control planes, behind one spoke's route.

use std::sync::Arc;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::watch;

use super::SpokeManager;
use crate::{
    access,
    discovery::Route,
    index::OperatorReading,
    k8s::{Collection, CredentialSource, Decode, Endpoint, Reflector, ReflectorEvent},
    model::{Failure, SpokeName},
    source::{
        SourceEvent,
        control_plane::ControlPlaneReader,
        direct,
        ocm::{self, WorkDecoder, WorkIndex},
    },
};

pub struct Upstream {
    pub events: BoxStream<'static, SourceEvent>,
    pub operators: BoxStream<'static, OperatorReading>,
    /// Tells the reader of operators whether the watches work. It waits while they do not.
    pub watching: watch::Sender<bool>,
    pub control_planes: Option<ControlPlaneReader>,
    pub credentials: CredentialSource,
    route: Route,
    /// Feeds `credentials`, for a direct route.
    endpoints: Option<watch::Sender<Arc<Endpoint>>>,
}

impl Upstream {
    pub fn connect(
        manager: &SpokeManager,
        spoke: &SpokeName,
        route: &Route,
    ) -> Result<Self, Failure> {
        let route = route.clone();
        let decoder = manager.decoder.clone();
        let watching = watch::Sender::new(false);
        Ok(match &route {
            Route::Direct {
                endpoint,
                namespaces,
            } => {
                let collections = manager.watch_scope.within(namespaces)?.collections();
                let (endpoints, receiver) = watch::channel(endpoint.clone());
                let credentials = CredentialSource::follow(receiver, manager.plugins.clone());
                let reader = || {
                    ControlPlaneReader::new(
                        credentials.clone(),
                        manager.lists.clone(),
                        manager.timing,
                    )
                };
                Self {
                    events: reflect(
                        manager,
                        decoder,
                        collections,
                        &credentials,
                        direct::translate,
                    ),
                    operators: manager
                        .operator_reader(credentials.clone())
                        .run(watching.subscribe()),
                    watching,
                    control_planes: manager.control_planes.then(reader),
                    credentials,
                    endpoints: Some(endpoints),
                    route,
                }
            }
            Route::Feedback { hub } => {
                let decoder = WorkDecoder::new(decoder, &manager.watch_scope)?;
                let collections = vec![Collection::new(
                    &access::MANIFEST_WORKS,
                    Some(spoke.to_string()),
                )];
                let mut works = WorkIndex::default();
                let events = reflect(manager, decoder, collections, hub, move |event| {
                    ocm::translate(&mut works, event)
                });
                // The hub has no copy of the spoke's Leases.
                let operators = stream::pending().boxed();
                Self {
                    events,
                    operators,
                    watching,
                    control_planes: None,
                    credentials: hub.clone(),
                    endpoints: None,
                    route,
                }
            }
        })
    }

    /// Takes on a route that differs at most in its endpoint, and says whether it could. The watches go on.
    pub fn try_update(&mut self, route: &Route) -> bool {
        if let (
            Route::Direct {
                endpoint,
                namespaces,
            },
            Route::Direct {
                namespaces: before, ..
            },
            Some(endpoints),
        ) = (route, &self.route, &self.endpoints)
            && namespaces == before
            && *route != self.route
        {
            endpoints.send_replace(endpoint.clone());
            self.route = route.clone();
        }
        *route == self.route
    }
}

fn reflect<D: Decode>(
    manager: &SpokeManager,
    decoder: D,
    collections: Vec<Collection>,
    credentials: &CredentialSource,
    translate: impl FnMut(ReflectorEvent<D::Item>) -> SourceEvent + Send + 'static,
) -> BoxStream<'static, SourceEvent> {
    let credentials = credentials.clone();
    let timing = manager.timing;
    let lists = manager.lists.clone();
    Reflector {
        decoder,
        collections,
        credentials,
        timing,
        lists,
    }
    .run()
    .map(translate)
    .boxed()
}

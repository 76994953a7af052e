//! The coordinator: one task for each study joins its state machine, its search and the store, behind gRPC.

mod access;
mod asks;
mod registry;
mod search;
mod service;
mod task;
mod writer;

use std::sync::Arc;

use krige_core::Summary;
use krige_proto::coordinator_service_server::CoordinatorServiceServer;
use krige_store::{Store, StoreError};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;

use crate::access::Token;
use crate::registry::Registry;
use crate::service::Service;

pub struct Coordinator {
    registry: Arc<Registry>,
}

impl Coordinator {
    /// Loads every study of `store`. With no store, studies live in memory alone.
    pub async fn start(store: Option<Box<dyn Store>>) -> Result<Self, StoreError> {
        Ok(Self { registry: Arc::new(Registry::load(store).await?) })
    }

    /// The coordinator's own service, for a server or for a client in this process.
    pub fn routes(&self, token: &str) -> Routes {
        let service = CoordinatorServiceServer::new(Service(self.registry.clone()));
        Routes::new(InterceptedService::new(service, Token::new(token)))
    }

    /// [`Self::routes`] with reflection, and with health checks, which alone need no token.
    pub async fn public_routes(&self, token: &str) -> Routes {
        const VALID: &str = "the descriptors are compiled in";
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<CoordinatorServiceServer<Service>>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(krige_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        self.routes(token)
            .add_service(health)
            .add_service(InterceptedService::new(reflection().build_v1().expect(VALID), Token::new(token)))
            .add_service(InterceptedService::new(reflection().build_v1alpha().expect(VALID), Token::new(token)))
    }

    /// Finishes the commits under way and closes the store. Later calls are answered `UNAVAILABLE`.
    /// Returns how each study was left.
    pub async fn stop(&self) -> Vec<Summary> {
        self.registry.stop().await
    }
}

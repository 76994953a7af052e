//! Admits only callers that have the token.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use tonic::service::Interceptor;
use tonic::{Request, Status};

#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    pub fn new(token: &str) -> Self {
        Self(format!("Bearer {token}").into())
    }
}

impl Interceptor for Token {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        match request.metadata().get("authorization") {
            Some(given) if given.as_bytes().ct_eq(self.0.as_bytes()).into() => Ok(request),
            Some(_) => {
                Err(Status::unauthenticated("the token is wrong; the coordinator's connection.json has the right one"))
            }
            None => {
                Err(Status::unauthenticated("send `authorization: Bearer TOKEN`, with the token of connection.json"))
            }
        }
    }
}

use axum::{
    Router,
    extract::State,
    http::{
        HeaderMap,
        header::{CACHE_CONTROL, CONTENT_TYPE, HOST},
    },
    routing::get,
};

use crate::{
    Issuer,
    token::issuer::{DISCOVERY_PATH, JWKS_PATH},
};

impl Issuer {
    /// Routes that serve the two documents, always with the current keys. They belong at the root
    /// of a listener, whatever path the issuer's URL has.
    pub fn routes(&self) -> Router {
        const JSON: &str = "application/json";
        let discovery = |State(issuer): State<Self>, headers: HeaderMap| async move {
            let host = headers.get(HOST).and_then(|host| host.to_str().ok());
            (
                [(CONTENT_TYPE, JSON)],
                issuer.discovery_document_at(host.unwrap_or_default()),
            )
        };
        let jwks = |State(issuer): State<Self>| async move {
            (
                [(CONTENT_TYPE, JSON), (CACHE_CONTROL, "public, max-age=60")],
                issuer.jwks_document(),
            )
        };
        Router::new()
            .route(DISCOVERY_PATH, get(discovery))
            .route(JWKS_PATH, get(jwks))
            .with_state(self.clone())
    }
}

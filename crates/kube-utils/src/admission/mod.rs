//! An admission webhook, for any kind.
//!
//! A [`Validator`] judges a [`Request`] and needs no server. With the `runtime` feature, a
//! `Dispatcher` serves several of them over HTTP, each for its kind.

#[cfg(feature = "runtime")]
mod body;
#[cfg(feature = "runtime")]
mod dispatcher;
#[cfg(feature = "runtime")]
mod json_route;
mod review;

pub use self::review::{Decision, Operation, Request, ReviewError};
#[cfg(feature = "runtime")]
pub use self::{dispatcher::Dispatcher, json_route::json_route};

/// Judges the requests for one kind.
pub trait Validator: Send + Sync + 'static {
    /// Allows or denies `request`. The API server is waiting, so it should be quick.
    fn validate(&self, request: &Request<'_>) -> impl Future<Output = Decision> + Send;
}

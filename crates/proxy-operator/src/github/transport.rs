use std::{sync::OnceLock, time::Duration};

use futures::future::BoxFuture;
use http::{Request, Response};

const DEADLINE: Duration = Duration::from_secs(10);
/// A page of a hundred hooks is about a fortieth of this.
const BODY_LIMIT: usize = 4 << 20;

/// Carries requests to GitHub.
pub trait Transport: Send + Sync + 'static {
    /// Sends one request and reads the reply. It must follow no redirect, since the request holds a
    /// token, and its error must not quote the request.
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Vec<u8>>, String>>;
}

/// The client is made when it is first needed, since that reads every root certificate.
#[derive(Default)]
pub(super) struct Network(OnceLock<Result<reqwest::Client, String>>);

impl Transport for Network {
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Vec<u8>>, String>> {
        Box::pin(async move {
            let build = || {
                reqwest::Client::builder()
                    .timeout(DEADLINE)
                    .redirect(reqwest::redirect::Policy::none())
                    .build()
                    .map_err(cause)
            };
            let client = self.0.get_or_init(build).clone()?;
            let mut reply = client
                .execute(request.try_into().map_err(cause)?)
                .await
                .map_err(cause)?;
            let mut response = Response::new(Vec::new());
            (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
            while let Some(chunk) = reply.chunk().await.map_err(cause)? {
                response.body_mut().extend_from_slice(&chunk);
                if response.body().len() > BODY_LIMIT {
                    return Err("the reply is too large".to_owned());
                }
            }
            Ok(response)
        })
    }
}

fn cause(error: reqwest::Error) -> String {
    kube_utils::text::root_cause(&error.without_url())
}

//! Lets the API server decide who may read the metrics.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::api::PostParams;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    ApiError, Client, Object,
    client::{Kind, decode},
};

/// How long a yes stands.
const TRUST: Duration = Duration::from_mins(1);
/// Anyone who reaches the port can cause a review, so there are no more than this in a second.
const REVIEWS_PER_SECOND: u32 = 20;

type Refusal = (StatusCode, &'static str);

const UNKNOWN: Refusal = (
    StatusCode::UNAUTHORIZED,
    "send a bearer token that the API server knows\n",
);
const FORBIDDEN: Refusal = (
    StatusCode::FORBIDDEN,
    "this needs `get` on the non-resource URL /metrics\n",
);
const BUSY: Refusal = (StatusCode::TOO_MANY_REQUESTS, "too many tokens to review\n");
const UNREVIEWED: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "the token cannot be reviewed; see the log\n",
);

struct Guard {
    client: Client,
    allowed: Mutex<HashMap<String, Instant>>,
    /// When the current second began, and how many reviews it has had.
    reviews: Mutex<(Instant, u32)>,
}

pub(super) fn routes(client: Client, routes: Router) -> Router {
    let guard = Arc::new(Guard {
        client,
        allowed: Mutex::default(),
        reviews: Mutex::new((Instant::now(), 0)),
    });
    routes.route_layer(from_fn_with_state(guard, answer))
}

async fn answer(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    let token = match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim().to_owned(),
        _ => return UNKNOWN.into_response(),
    };
    match guard.admit(token).await {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    }
}

impl Guard {
    async fn admit(&self, token: String) -> Result<(), Refusal> {
        if self.allowed.lock().get(&token).is_some_and(|at| at.elapsed() < TRUST) {
            return Ok(());
        }
        self.take_turn()?;
        self.review(&token).await?;
        let mut allowed = self.allowed.lock();
        allowed.retain(|_, at| at.elapsed() < TRUST);
        allowed.insert(token, Instant::now());
        Ok(())
    }

    fn take_turn(&self) -> Result<(), Refusal> {
        let (since, count) = &mut *self.reviews.lock();
        if since.elapsed() >= Duration::from_secs(1) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        (*count <= REVIEWS_PER_SECOND).then_some(()).ok_or(BUSY)
    }

    async fn review(&self, token: &str) -> Result<(), Refusal> {
        let spec = TokenReviewSpec {
            token: token.to_owned(),
            audiences: None,
        };
        let review = TokenReview {
            spec,
            ..TokenReview::default()
        };
        let status = self
            .ask(&review)
            .await?
            .status
            .filter(|it| it.authenticated == Some(true));
        let user = status.and_then(|status| status.user).ok_or(UNKNOWN)?;
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some("/metrics".into()),
                verb: Some("get".into()),
            }),
            resource_attributes: None,
        };
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let is_allowed = self.ask(&review).await?.status.is_some_and(|status| status.allowed);
        is_allowed.then_some(()).ok_or(FORBIDDEN)
    }

    /// A review is created, but nothing is stored, so it is no write.
    async fn ask<K: Object>(&self, review: &K) -> Result<K, Refusal> {
        let reply = async {
            let body = serde_json::to_vec(review).map_err(ApiError::malformed)?;
            let request = Kind::of::<K>().collection(None).create(&PostParams::default(), body);
            decode(&self.client.call(request.map_err(ApiError::malformed)?).await?)
        };
        reply.await.map_err(|error: ApiError| {
            tracing::warn!("cannot review a request for the metrics: {}", error.with_remedy());
            UNREVIEWED
        })
    }
}

//! Reads request bodies in bounded time and memory.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
};
use futures::StreamExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

/// Two objects of the largest size that the API server takes, and some room.
const SIZE_LIMIT: usize = 7 << 20;
/// What all the bodies in flight may hold together, beyond their allowances.
const BUDGET: usize = 8 << 20;
/// A body of ordinary size draws nothing from the budget, so large ones cannot crowd it out.
const ALLOWANCE: usize = 32 << 10;
/// This bounds the allowances, since HTTP/2 lets one connection carry many requests.
const BODY_LIMIT: usize = 512;
const DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum BodyError {
    #[error("the request body is 7 MiB or more")]
    TooLarge,
    #[error("the request body was cut short")]
    Broken,
    #[error("the request body did not arrive within 5s")]
    Stalled,
    #[error("too many requests, or too many large ones, at once")]
    Busy,
}

impl BodyError {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Broken => StatusCode::BAD_REQUEST,
            Self::Stalled => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub(super) fn is_json(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next())
        == Some("application/json")
}

pub(super) struct Budget {
    bytes: Semaphore,
    bodies: Semaphore,
}

/// A whole body. Dropping it returns its share of the budget.
pub(super) struct Held<'a> {
    pub(super) bytes: Vec<u8>,
    share: SemaphorePermit<'a>,
    _place: SemaphorePermit<'a>,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self {
            bytes: Semaphore::new(BUDGET),
            bodies: Semaphore::new(BODY_LIMIT),
        }
    }

    pub(super) async fn read(&self, body: Body) -> Result<Held<'_>, BodyError> {
        timeout(DEADLINE, self.collect(body))
            .await
            .unwrap_or(Err(BodyError::Stalled))
    }

    async fn collect(&self, body: Body) -> Result<Held<'_>, BodyError> {
        let declared = usize::try_from(body.size_hint().lower())
            .ok()
            .filter(|size| *size < SIZE_LIMIT);
        let declared = declared.ok_or(BodyError::TooLarge)?;
        let place = self.bodies.try_acquire().map_err(|_| BodyError::Busy)?;
        // Drawn at once, or many large bodies would each get part of the way and then fail.
        let share = self.draw(declared.saturating_sub(ALLOWANCE))?;
        let mut held = Held {
            bytes: Vec::with_capacity(declared),
            share,
            _place: place,
        };
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| BodyError::Broken)?;
            let size = held.bytes.len() + chunk.len();
            if size >= SIZE_LIMIT {
                return Err(BodyError::TooLarge);
            }
            held.share
                .merge(self.draw(size.saturating_sub(ALLOWANCE + held.share.num_permits()))?);
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(held)
    }

    fn draw(&self, bytes: usize) -> Result<SemaphorePermit<'_>, BodyError> {
        u32::try_from(bytes)
            .ok()
            .and_then(|bytes| self.bytes.try_acquire_many(bytes).ok())
            .ok_or(BodyError::Busy)
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn a_body_without_a_length_is_cut_off_at_the_limit() {
        let endless = Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![0; 1 << 20])));
        assert_eq!(Budget::new().read(endless).await.err(), Some(BodyError::TooLarge));
    }

    #[tokio::test]
    async fn a_body_without_a_length_draws_as_it_grows() {
        let budget = Budget::new();
        let chunks = [ALLOWANCE, 1, 2].map(|size| io::Result::Ok(vec![0; size]));
        let held = budget.read(Body::from_stream(stream::iter(chunks))).await.unwrap();
        assert_eq!(
            (held.bytes.len(), budget.bytes.available_permits()),
            (ALLOWANCE + 3, BUDGET - 3)
        );
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_and_small_ones_still_pass() {
        let budget = Budget::new();
        let read = async |size| budget.read(vec![0; size].into()).await;
        let held = read(SIZE_LIMIT - 1).await.unwrap();
        let rest = read(budget.bytes.available_permits() + ALLOWANCE).await.unwrap();
        assert_eq!(read(ALLOWANCE + 1).await.err(), Some(BodyError::Busy));
        assert!(read(ALLOWANCE).await.is_ok());
        drop((held, rest));
        assert_eq!(budget.bytes.available_permits(), BUDGET);
    }

    #[tokio::test]
    async fn only_so_many_bodies_are_held_at_once() {
        let budget = Budget::new();
        let reads = futures::future::join_all((0..=BODY_LIMIT).map(|_| budget.read("{}".into()))).await;
        assert_eq!(
            reads.iter().filter(|read| matches!(read, Err(BodyError::Busy))).count(),
            1
        );
    }
}

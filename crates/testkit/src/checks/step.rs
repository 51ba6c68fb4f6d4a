use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::world::{POKE, World};
use crate::Api;

/// The wall clock, plus however far a test has moved it on.
#[derive(Clone, Default)]
pub struct TestClock(Arc<Mutex<Duration>>);

impl TestClock {
    /// The time.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + *self.0.lock()
    }

    /// Jumps ahead. Timers do not notice.
    pub fn advance(&self, by: Duration) {
        *self.0.lock() += by;
    }
}

type Action = Arc<dyn Fn(Api, TestClock) -> BoxFuture<'static, ()> + Send + Sync>;
type Goal = Arc<dyn Fn(&World) -> bool + Send + Sync>;

/// Something that a user does, and the state that it must lead to.
#[derive(Clone)]
pub struct Step {
    pub(super) action: Action,
    pub(super) goal: Goal,
    pub(super) is_passing: bool,
}

impl Step {
    /// Does anything.
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        action: impl Fn(Api, TestClock) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            action: Arc::new(move |api, clock| Box::pin(action(api, clock))),
            goal: Arc::new(|_| true),
            is_passing: false,
        }
    }

    /// Creates or updates an object.
    pub fn apply(object: Value) -> Self {
        Self::new(move |api, _| {
            let object = object.clone();
            async move { drop(api.apply(&object).await) }
        })
    }

    /// Applies a JSON merge patch.
    pub fn patch(kind: &'static str, key: &'static str, patch: Value) -> Self {
        Self::new(move |api, _| {
            let patch = patch.clone();
            async move { drop(api.patch(kind, key, patch).await) }
        })
    }

    /// Deletes an object.
    pub fn delete(kind: &'static str, key: &'static str) -> Self {
        Self::new(move |api, _| async move { api.delete(kind, key).await })
    }

    /// Moves the clock on, and touches the object whose timer would have fired meanwhile.
    pub fn advance(by: Duration, kind: &'static str, key: &'static str) -> Self {
        Self::new(move |api, clock| async move {
            clock.advance(by);
            api.patch(kind, key, json!({"metadata": {"annotations": {POKE: clock.now()}}}))
                .await;
        })
    }

    /// Says that a restore may rightly end the state that it leads to, so that no backup is taken of it.
    pub fn passing(self) -> Self {
        Self {
            is_passing: true,
            ..self
        }
    }

    /// The next step waits until `goal` holds.
    pub fn until(self, goal: impl Fn(&World) -> bool + Send + Sync + 'static) -> Self {
        Self {
            goal: Arc::new(goal),
            ..self
        }
    }
}

//! Finds the webhooks and APIServices that a switch leaves without a backend.
//!
//! One of those refuses writes, lets them through unchecked, or keeps every namespace from being deleted.

mod decide;
mod observe;

use crate::{Client, Key, Plan, plan::Weight};

/// What upstream's program answers for the API server, known by the end of its name.
///
/// The name is that of a webhook or its configuration, of an APIService, or of a CRD with a conversion webhook.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    suffix: &'static str,
    is_served: bool,
}

impl Backend {
    /// It keeps a backend as long as its Service leads to a running controller.
    pub const fn served(suffix: &'static str) -> Self {
        Self {
            suffix,
            is_served: true,
        }
    }

    /// [`served`](Self::served) or [`dropped`](Self::dropped), as the flags have it.
    pub const fn served_if(is_served: bool, suffix: &'static str) -> Self {
        Self { suffix, is_served }
    }

    /// Only upstream answers it, so it has to go before upstream does.
    pub const fn dropped(suffix: &'static str) -> Self {
        Self {
            suffix,
            is_served: false,
        }
    }
}

/// Adds a remark to `plan` for each of `backends` that has no backend, or is about to lose it.
pub(super) async fn check(client: &Client, backends: &[Backend], plan: &mut Plan) {
    if backends.is_empty() {
        return;
    }
    match observe::registrations(client, backends).await {
        Ok(registrations) => {
            for registration in registrations {
                if let Some((weight, text)) = decide::remark(&registration) {
                    plan.add_note(weight, registration.kind, &Key::cluster(&registration.name), &text);
                }
            }
        }
        // A controller's own role is enough for a plan, and need not allow this.
        Err(error) if error.is_unauthorized() => {
            tracing::warn!(
                error = error.to_string(),
                "cannot tell whether a webhook or APIService would lose its backend"
            );
        }
        Err(error) => plan.add_note(Weight::Problem, "Check", &Key::cluster("backends"), &error.to_string()),
    }
}

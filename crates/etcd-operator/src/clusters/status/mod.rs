//! What the status should say.

mod conditions;
mod fields;

pub(super) use self::conditions::{faults, refused, report};
pub(crate) use self::fields::updated;

//! What the status should say.

mod conditions;
mod data;
mod fields;

pub(crate) use self::fields::updated;
pub(super) use self::{
    conditions::{faults, refused, report},
    data::verification,
};

//! Children are declared, and one piece of code keeps them.
//!
//! A [`Child`] is a typed object, with rules for what may be adopted and which fields are ours. Its
//! [`step`](Child::step) is a pure function. With the `runtime` feature, `Children` takes those steps.

mod child;
#[cfg(feature = "runtime")]
mod error;
#[cfg(feature = "runtime")]
mod keep;
mod merge;
mod outline;
#[cfg(test)]
mod tests;

pub use self::child::{Adoption, Child, FIELDS_ANNOTATION, Relation, Step};
#[cfg(feature = "runtime")]
pub use self::{
    error::ChildError,
    keep::{Children, Kept},
};

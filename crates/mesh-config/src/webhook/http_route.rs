//! Aether sets no rule of its own for an HTTPRoute. By the time that we are asked, the API server has held it
//! to the schema of the Gateway API, so only its outline is read.

use super::verdict::SpecValidator;
use crate::protojson::{Fault, Field};

pub(super) const VALIDATOR: SpecValidator = SpecValidator {
    kind: "HTTPRoute",
    check,
};

fn check(spec: &Field<'_>) -> Result<(), Fault> {
    let count = spec.values(|key, value| match key {
        "hostnames" => value.nullable_items(|name| name.text().map(drop)).map(drop),
        "parentRefs" | "rules" => value
            .nullable_items(|object| object.values(|_, _| Ok(())).map(drop))
            .map(drop),
        _ => Ok(()),
    });
    count.map(drop)
}

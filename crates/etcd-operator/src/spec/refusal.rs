use std::{fmt::Display, time::Duration};

use jiff::{Span, SpanRelativeTo};
use kube_utils::{Quantity, text::excerpt};

/// Why a resource cannot be acted on. The text names the field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSpec(pub(super) String);

impl InvalidSpec {
    /// `field` is the part after `spec.`.
    pub(super) fn at(field: &str, cause: impl Display) -> Self {
        Self(format!("spec.{field}: {cause}"))
    }

    /// The field of the spec that is at fault, or holds the one that is.
    pub(crate) fn field(&self) -> Option<&str> {
        self.0.strip_prefix("spec.")?.split(['.', ':']).next()
    }
}

/// Fails unless `field` gives a quantity that a Pod or a claim can ask for.
pub(super) fn check_amount(field: &str, text: &str) -> Result<(), InvalidSpec> {
    if Quantity::parse(text.trim()).is_some_and(|amount| amount.nanos() >= 0) {
        return Ok(());
    }
    let cause = "is not an amount such as 500m, 2, 512Mi or 1G";
    Err(InvalidSpec::at(field, format!("\"{}\" {cause}", excerpt(text))))
}

/// The time that `field` gives, unless it is empty.
pub(super) fn duration(field: &str, text: &str) -> Result<Option<Duration>, InvalidSpec> {
    let read = |text: &str| {
        let span: Span = text.parse().ok()?;
        let signed = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        signed.try_into().ok()
    };
    match text.trim() {
        "" => Ok(None),
        "0" => Ok(Some(Duration::ZERO)),
        text => read(text).map(Some).ok_or_else(|| {
            let cause = "is not a number with a unit (ms, s, m, h, d, w)";
            InvalidSpec::at(field, format!("\"{}\" {cause}", excerpt(text)))
        }),
    }
}

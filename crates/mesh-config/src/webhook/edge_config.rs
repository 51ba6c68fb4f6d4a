//! An `EdgeConfig` holds the settings of an edge gateway. All are optional.

use super::verdict::SpecValidator;
use crate::protojson::{Fault, Field, seconds, whole};

pub(super) const VALIDATOR: SpecValidator = SpecValidator {
    kind: "EdgeConfig",
    check,
};

const UNDERSCORE_ACTIONS: [&str; 4] = [
    "HEADERS_WITH_UNDERSCORES_ACTION_UNSPECIFIED",
    "HEADERS_WITH_UNDERSCORES_ACTION_ALLOW",
    "HEADERS_WITH_UNDERSCORES_ACTION_REJECT_REQUEST",
    "HEADERS_WITH_UNDERSCORES_ACTION_DROP_HEADER",
];

fn check(spec: &Field<'_>) -> Result<(), Fault> {
    let [remote_address, hops, underscores, buffer, http2, http3, timeouts @ ..] = spec.fields([
        "useRemoteAddress",
        "xffNumTrustedHops",
        "headersWithUnderscoresAction",
        "perConnectionBufferLimitBytes",
        "http2",
        "http3",
        "streamIdleTimeout",
        "requestTimeout",
        "idleTimeout",
    ])?;
    let limits = http2.fields([
        "maxConcurrentStreams",
        "initialStreamWindowSize",
        "initialConnectionWindowSize",
    ])?;
    let [quic] = http3.fields(["enabled"])?;
    remote_address.switch()?;
    quic.switch()?;
    for number in [hops, buffer].iter().chain(&limits) {
        number.read("a whole number from 0 to 4294967295", whole::<u32>)?;
    }
    for timeout in timeouts {
        timeout.read("seconds with the suffix s, such as 90s", seconds)?;
    }
    // The edge drops a name that it does not know, but keeps a number.
    let is_usable = underscores.variant(&UNDERSCORE_ACTIONS)?.is_some() || underscores.is_string();
    underscores.require(is_usable, "a name, or a number from 0 to 3")
}

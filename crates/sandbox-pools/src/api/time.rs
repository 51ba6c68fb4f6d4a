use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Deserializer, de::Error};

/// The last day of 9999 is a common way to say "never", and past what a timestamp holds.
pub(super) fn or_never<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let parse = |text: String| match text.parse() {
        Err(_) if text.starts_with("9999-12-3") => Ok(Time(Timestamp::MAX)),
        time => time.map(Time).map_err(D::Error::custom),
    };
    Option::<String>::deserialize(deserializer)?.map(parse).transpose()
}

/// A field's seconds. Fewer than none count as none.
pub(crate) fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or_default())
}

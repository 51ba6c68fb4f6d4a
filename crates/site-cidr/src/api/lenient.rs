//! For `deserialize_with`, where a schema allows more than the field's type holds. An object that
//! does not decode would drop out of the network.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::{
    apis::meta::v1::{Condition, Time},
    util::intstr::IntOrString,
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

/// For a part of a status, such as a time in the last day of the year 9999.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(json: D) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(json)?).unwrap_or_default())
}

/// A write replaces the whole list, so none may be lost. A time past the end of our calendar becomes that end.
pub(super) fn conditions<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<Condition>, D::Error> {
    let read = |mut condition: Value| {
        let time = condition.get_mut("lastTransitionTime")?;
        if Time::deserialize(&*time).is_err() {
            *time = json!(Time(Timestamp::MAX));
        }
        serde_json::from_value(condition).ok()
    };
    let stored: Vec<Value> = or_default(json)?;
    Ok(stored.into_iter().filter_map(read).collect())
}

/// Not every API server enforces `format: int32`.
pub(super) fn saturating<'de, D: Deserializer<'de>>(json: D) -> Result<Option<i32>, D::Error> {
    let narrow = |number: i64| {
        number
            .try_into()
            .unwrap_or(if number < 0 { i32::MIN } else { i32::MAX })
    };
    Ok(Option::deserialize(json)?.map(narrow))
}

/// A number beyond 32 bits becomes its digits, which mean milliseconds too.
pub(super) fn interval<'de, D: Deserializer<'de>>(json: D) -> Result<Option<IntOrString>, D::Error> {
    let read = |value: Value| IntOrString::deserialize(&value).unwrap_or(IntOrString::String(value.to_string()));
    Ok(Option::deserialize(json)?.map(read))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::{patched, pool, site};

    #[test]
    fn numbers_beyond_32_bits_keep_their_sense() {
        let spec = |priorities: [i64; 2], interval| {
            let assignments = priorities.map(|priority| json!({"cidrBlocks": [], "priority": priority}));
            let settings = json!({"receiveInterval": interval, "transmitInterval": 300});
            json!({"nodeCidrs": [], "podCidrAssignments": assignments, "healthCheckSettings": settings})
        };
        let read = site("s", &spec([1 << 40, -1 << 40], json!(5_000_000_000_u64)));
        assert_eq!(
            json!(read.spec),
            spec([i32::MAX.into(), i32::MIN.into()], json!("5000000000"))
        );
    }

    #[test]
    fn an_impossible_port_is_none() {
        let entry = json!({"name": "n", "wireGuardPublicKey": "k", "gatewayWireguardPort": 1_u64 << 40});
        let read = patched(&pool("p", &json!({})), &json!({"status": {"nodes": [entry]}}));
        assert_eq!(read.status.unwrap().nodes[0].gateway_wireguard_port, None);
    }
}

//! Which faults refuse a write. No I/O.
//!
//! Only new ones do, so that whatever is stored can be edited, mended step by step, and let go by its finalizers.

use std::collections::{BTreeMap, HashMap};

use ipnet::IpNet;
use kube_utils::{
    Object,
    admission::Decision,
    text::{count_values, json_fault},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    loops::MOST_VALUES,
    validate::{Class, Invalid},
};

/// Of the faults, and of the warnings.
const MOST_TOLD: usize = 10;

/// A write that has to be checked.
pub(super) struct Change<K> {
    pub(super) new: K,
    /// Absent too if it does not decode.
    pub(super) old: Option<K>,
}

/// All that the checks look at, and could have changed.
#[derive(Deserialize)]
struct Outline<'a> {
    metadata: Labelled,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

#[derive(Deserialize, PartialEq)]
struct Labelled {
    labels: Option<BTreeMap<String, String>>,
}

impl<K: Object> Change<K> {
    /// The error is the decision on a write that needs no check, or can have none.
    pub(super) fn read(new: Option<&str>, old: Option<&str>) -> Result<Self, Decision> {
        let new = new.ok_or_else(Decision::allow)?;
        if old.is_some_and(|old| is_same(old, new)) {
            return Err(Decision::allow());
        }
        match (decode(new), old.map(decode)) {
            (Ok(new), old) => Ok(Self {
                new,
                old: old.and_then(Result::ok),
            }),
            (Err(fault), Some(Err(_))) => Err(Decision::allow().with_warnings([fault])),
            (Err(fault), _) => Err(Decision::deny(fault)),
        }
    }
}

fn is_same(old: &str, new: &str) -> bool {
    let [Ok(old), Ok(new)] = [old, new].map(serde_json::from_str::<Outline<'_>>) else {
        return false;
    };
    old.metadata == new.metadata && old.spec.map(RawValue::get) == new.spec.map(RawValue::get)
}

fn decode<K: Object>(json: &str) -> Result<K, String> {
    let undecodable = |error| format!("it does not decode: {}", json_fault(&error));
    let outline: Outline<'_> = serde_json::from_str(json).map_err(undecodable)?;
    match outline.spec.map_or(0, |spec| count_values(spec.get())) {
        count if count > MOST_VALUES => Err(format!(
            "its spec is too large: it has {count} fields and list items, and may have {MOST_VALUES}"
        )),
        _ => serde_json::from_str(json).map_err(undecodable),
    }
}

/// A name that does not exist only gets a warning: a restore brings objects back in any order.
pub(super) fn verdict(new: Option<&Invalid>, old: Option<&Invalid>) -> Decision {
    let mut known: HashMap<String, Vec<Option<IpNet>>> = HashMap::new();
    for (essence, range) in old.into_iter().flat_map(Invalid::faults).map(|fault| essence(fault)) {
        known.entry(essence).or_default().push(range);
    }
    let mut was_there = |fault: &str| {
        let (essence, range) = essence(fault);
        let ranges = known.entry(essence).or_default();
        let covers = |old: &Option<IpNet>| old.zip(range).is_none_or(|(old, new)| old.contains(&new));
        ranges
            .iter()
            .position(covers)
            .map(|index| ranges.swap_remove(index))
            .is_some()
    };
    let (mut refused, mut warned) = (Vec::new(), Vec::new());
    for (class, fault) in new.into_iter().flat_map(Invalid::classified) {
        if was_there(fault) || class == Class::NotFound {
            warned.push(fault.to_owned());
        } else {
            refused.push(fault.to_owned());
        }
    }
    if refused.is_empty() {
        Decision::allow().with_warnings(first_few(warned))
    } else {
        Decision::deny(first_few(refused).join("; "))
    }
}

/// A fault stays the same when its assignment moves, and an overlap when its range narrows. So this takes out
/// both, and gives that range.
fn essence(fault: &str) -> (String, Option<IpNet>) {
    let parts = fault.split("podCidrAssignments[");
    let text: String = parts.map(|part| part.trim_start_matches(char::is_numeric)).collect();
    let overlap = || {
        let (ours, theirs) = text.split_once(" overlaps ")?;
        let (field, range) = ours.rsplit_once(' ')?;
        Some((format!("{field} {theirs}"), Some(range.parse().ok()?)))
    };
    overlap().unwrap_or((text, None))
}

fn first_few(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_TOLD);
    lines.truncate(MOST_TOLD);
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::GatewayPool,
        fixtures::{object, pool},
        validate,
    };

    fn decide(new: &Value, old: Option<&Value>) -> Decision {
        let text = |spec: &Value| json!({"metadata": {"name": "p"}, "spec": spec}).to_string();
        let faults = |pool: &GatewayPool| validate::gateway_pool(pool).err();
        match Change::read(Some(&text(new)), old.map(text).as_deref()) {
            Ok(Change { new, old }) => verdict(faults(&new).as_ref(), old.as_ref().and_then(faults).as_ref()),
            Err(decision) => decision,
        }
    }

    fn routing(ranges: &[&str]) -> Value {
        json!(pool("p", &json!({"routedCidrs": ranges})).spec)
    }

    #[test]
    fn only_a_new_fault_refuses() {
        let stored = routing(&["x", "y"]);
        assert_eq!(decide(&stored, Some(&stored)), Decision::allow());
        let better = decide(&routing(&["10.0.0.0/8", "y"]), Some(&stored));
        assert!(better.denial().is_none() && better.warnings().len() == 1);
        for worse in [["x", "z"], ["x", "x"]] {
            let refusal = decide(&routing(&worse), Some(&stored));
            assert_eq!(refusal.denial().unwrap().matches("routedCidrs").count(), 1);
        }
        let many = decide(&routing(&["x"; 500]), None);
        assert!(many.denial().unwrap().ends_with("; and 490 more"));
    }

    #[test]
    fn what_does_not_decode_is_refused_unless_it_is_stored() {
        for (odd, fault) in [
            (json!({"routedCidrs": 1}), "does not decode"),
            (routing(&vec![""; MOST_VALUES]), "too large"),
        ] {
            for old in [None, Some(&routing(&[]))] {
                assert!(decide(&odd, old).denial().unwrap().contains(fault));
            }
            let still = decide(&odd, Some(&json!({"routedCidrs": 2})));
            assert!(still.denial().is_none() && still.warnings()[0].contains(fault));
            assert_eq!(decide(&routing(&[]), Some(&odd)), Decision::allow());
        }
    }

    #[test]
    fn an_overlap_may_be_narrowed_but_not_widened() {
        let site = |name, range| object(name, &json!({"spec": {"nodeCidrs": [range], "podCidrAssignments": []}}));
        let faults = |range| validate::site(&site("b", range), &[site("a", "10.1.0.0/16")]).err();
        let is_refused = |range| {
            verdict(faults(range).as_ref(), faults("10.1.0.0/16").as_ref())
                .denial()
                .is_some()
        };
        assert_eq!(["10.1.0.0/17", "10.0.0.0/8"].map(is_refused), [false, true]);
    }

    #[test]
    fn a_name_that_does_not_exist_is_a_warning() {
        let peering = object("x", &json!({"spec": {"sites": ["a", "b"]}}));
        let decision = verdict(validate::site_peering(&peering, []).err().as_ref(), None);
        assert!(decision.denial().is_none() && decision.warnings().len() == 2);
    }
}

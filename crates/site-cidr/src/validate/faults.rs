//! Collecting the faults of one object.

use std::{collections::BTreeSet, fmt, time::Duration};

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::Resource;
use kube_utils::{GoDuration, meta::name};

use crate::{
    api::LinkSettings,
    input::{cidr, text::quoted},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// The most whole milliseconds in 32 bits of microseconds.
const LONGEST_INTERVAL: Duration = Duration::from_millis(4_294_967);

/// Why an object should be refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Invalid(Vec<String>);

impl Invalid {
    /// Each fault, as `<field>: <what is wrong>`. There is at least one.
    pub fn faults(&self) -> &[String] {
        &self.0
    }
}

#[derive(Default)]
pub(super) struct Faults(Vec<String>);

impl Faults {
    pub(super) fn add(&mut self, field: &str, fault: impl fmt::Display) {
        self.0.push(format!("{field}: {fault}"));
    }

    pub(super) fn check<T>(&mut self, field: &str, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|fault| self.add(field, fault)).ok()
    }

    /// The ranges that parse. The others are faults.
    pub(super) fn ranges(&mut self, field: &str, texts: &[String]) -> Vec<IpNet> {
        texts
            .iter()
            .filter_map(|text| self.check(field, cidr::parse(text)))
            .collect()
    }

    pub(super) fn names<'a, K>(&mut self, field: &str, names: &[String], objects: impl IntoIterator<Item = &'a K>)
    where
        K: Resource<DynamicType = ()> + 'a,
    {
        let existing: BTreeSet<&str> = objects.into_iter().map(name).collect();
        let mut seen = BTreeSet::new();
        for name in names {
            if name.is_empty() {
                self.add(field, "a name is empty");
            } else if !seen.insert(name) {
                self.add(field, format!("{} is listed twice", quoted(name)));
            } else if !existing.contains(name.as_str()) {
                self.add(field, format!("there is no {} {}", K::kind(&()), quoted(name)));
            }
        }
    }

    pub(super) fn intervals(&mut self, link: &LinkSettings) {
        let Some(settings) = &link.health_check_settings else {
            return;
        };
        for (field, interval) in [
            ("receiveInterval", &settings.receive_interval),
            ("transmitInterval", &settings.transmit_interval),
        ] {
            self.check(
                &format!("spec.healthCheckSettings.{field}"),
                interval.as_ref().map_or(Ok(()), check_interval),
            );
        }
    }

    pub(super) fn verdict(self) -> Result<(), Invalid> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Invalid(self.0))
        }
    }
}

fn check_interval(interval: &IntOrString) -> Result<(), String> {
    let text = match interval {
        IntOrString::Int(milliseconds) => format!("{milliseconds}ms"),
        IntOrString::String(text) if text.parse::<u64>().is_ok() => format!("{text}ms"),
        IntOrString::String(text) => text.clone(),
    };
    let duration: GoDuration = text
        .parse()
        .map_err(|error| format!("{} is not a duration: {error}", quoted(&text)))?;
    match duration.positive() {
        Some(duration) if (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&duration) => Ok(()),
        _ => Err(format!(
            "{duration} is not between {}ms and {}ms",
            SHORTEST_INTERVAL.as_millis(),
            LONGEST_INTERVAL.as_millis()
        )),
    }
}

//! Collecting the faults of one object.

use std::{collections::BTreeSet, fmt, time::Duration};

use ipnet::IpNet;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube_utils::GoDuration;

use crate::{
    api::LinkSettings,
    input::{cidr, text::quoted},
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// The most whole milliseconds in 32 bits of microseconds.
const LONGEST_INTERVAL: Duration = Duration::from_millis(4_294_967);

/// Why an object should be refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.texts.join("; "))]
pub struct Invalid(Faults);

/// What a fault means for an object that is stored with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// The reconcilers work around it, and have a Warning of their own if anything is lost.
    Borne,
    /// Only the node agents read that part, and may fail on it.
    Malformed,
    /// Another Site has the same pod addresses, so a route to them is ambiguous.
    PodOverlap,
    /// It names an object that does not exist, or not yet.
    NotFound,
}

impl Invalid {
    /// Each fault, as `<field>: <what is wrong>`. There is at least one.
    pub fn faults(&self) -> &[String] {
        &self.0.texts
    }

    pub(crate) fn classified(&self) -> impl Iterator<Item = (Class, &str)> {
        self.0.classified()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Faults {
    texts: Vec<String>,
    classes: Vec<Class>,
}

impl Faults {
    pub(crate) fn of(&self, wanted: Class) -> impl Iterator<Item = String> {
        let matching = self.classified().filter(move |(class, _)| *class == wanted);
        matching.map(|(_, text)| text.to_owned())
    }

    fn classified(&self) -> impl Iterator<Item = (Class, &str)> {
        self.classes.iter().copied().zip(self.texts.iter().map(String::as_str))
    }

    pub(super) fn add(&mut self, field: &str, fault: impl fmt::Display) {
        self.add_as(Class::Borne, field, fault);
    }

    pub(super) fn add_as(&mut self, class: Class, field: &str, fault: impl fmt::Display) {
        self.texts.push(format!("{field}: {fault}"));
        self.classes.push(class);
    }

    pub(super) fn check<T>(&mut self, field: &str, result: Result<T, impl fmt::Display>) -> Option<T> {
        result.map_err(|fault| self.add(field, fault)).ok()
    }

    /// The ranges that parse. The others are faults.
    pub(super) fn ranges(&mut self, class: Class, field: &str, texts: &[String]) -> Vec<IpNet> {
        let parse = |text: &String| cidr::parse(text).map_err(|fault| self.add_as(class, field, fault)).ok();
        texts.iter().filter_map(parse).collect()
    }

    pub(super) fn names(&mut self, field: &str, names: &[String], kind: &str, exists: impl Fn(&str) -> bool) {
        let mut seen = BTreeSet::new();
        for name in names {
            if name.is_empty() {
                self.add_as(Class::Malformed, field, "a name is empty");
            } else if !seen.insert(name) {
                self.add_as(Class::Malformed, field, format!("{} is listed twice", quoted(name)));
            } else if !exists(name) {
                self.add_as(Class::NotFound, field, format!("there is no {kind} {}", quoted(name)));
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
            if let Some(Err(fault)) = interval.as_ref().map(check_interval) {
                self.add_as(Class::Malformed, &format!("spec.healthCheckSettings.{field}"), fault);
            }
        }
    }

    pub(crate) fn verdict(self) -> Result<(), Invalid> {
        if self.texts.is_empty() {
            Ok(())
        } else {
            Err(Invalid(self))
        }
    }
}

fn check_interval(interval: &IntOrString) -> Result<(), String> {
    let text = match interval {
        IntOrString::Int(milliseconds) => format!("{milliseconds}ms"),
        IntOrString::String(text) if text.trim().parse::<u64>().is_ok() => format!("{}ms", text.trim()),
        IntOrString::String(text) => text.trim().to_owned(),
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

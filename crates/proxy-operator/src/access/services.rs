//! Services, as far as they are read, and how a selector finds one.

use std::{collections::HashMap, sync::Arc};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::ObjectMeta;
use kube_utils::{
    meta::{name, namespace},
    owner,
    text::excerpt,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use super::{labels::Labels, limits::too_many};
use crate::api::{ALLOW_FROM_ANNOTATION, FIELDS_ANNOTATION, GROUP, Proxy, ServiceSelector, or, resource};

/// What is kept of a Service. It decodes from a whole one. Its metadata has labels, and others'
/// annotations, only if a Proxy controls it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Whole")]
pub struct Service {
    metadata: ObjectMeta,
    #[serde(skip)]
    summary: Summary,
    /// Sorted. A map would take more room than all the rest.
    #[serde(skip)]
    labels: Box<[(Box<str>, Box<str>)]>,
    /// Only of a Proxy's own Service, whose drift is repaired.
    #[serde(skip_serializing_if = "Value::is_null")]
    spec: Value,
    /// Likewise, where its load balancer is reached.
    #[serde(skip)]
    addresses: Box<[Address]>,
}

/// One address of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Address {
    pub(crate) ip: Option<String>,
    pub(crate) hostname: Option<String>,
}

resource! { Service, "", "v1", "Service", "services", NamespaceResourceScope }

#[derive(Deserialize)]
struct Whole {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    load_balancer: LoadBalancer,
}

#[derive(Default, Deserialize)]
struct LoadBalancer {
    ingress: Option<Box<[Address]>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Summary {
    #[serde(rename = "type")]
    type_: Box<str>,
    #[serde(rename = "clusterIP")]
    cluster_ip: Box<str>,
    external_name: Box<str>,
    selector: Option<IgnoredAny>,
    ports: Box<[Port]>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Port {
    name: String,
    #[serde(rename = "port")]
    pub(super) number: u16,
    #[serde(rename = "targetPort")]
    target: Option<IntOrString>,
    app_protocol: String,
}

impl From<Whole> for Service {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let labels = metadata
            .labels
            .iter()
            .flatten()
            .map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        let labels = labels.collect();
        let summary = Summary::deserialize(&spec).unwrap_or_default();
        let mut service = Self {
            metadata,
            summary,
            labels,
            spec,
            addresses: status.load_balancer.ingress.unwrap_or_default(),
        };
        if owner::controller_key::<Proxy>(&service).is_none() {
            if let Some(annotations) = &mut service.metadata.annotations {
                annotations.retain(|key, _| [ALLOW_FROM_ANNOTATION, FIELDS_ANNOTATION].contains(&key.as_str()));
            }
            service
                .metadata
                .annotations
                .take_if(|annotations| annotations.is_empty());
            (service.metadata.labels, service.spec) = (None, Value::Null);
            service.addresses = Box::default();
        }
        service
    }
}

impl Service {
    fn label(&self, key: &str) -> Option<&str> {
        let index = self.labels.binary_search_by_key(&key, |(key, _)| key).ok()?;
        Some(&self.labels[index].1)
    }

    /// Why it is too large to look a port up in, if it is.
    pub(super) fn excess(&self) -> Option<String> {
        too_many(self.summary.ports.len(), "ports")
    }

    /// Known only of a Proxy's own.
    pub(crate) fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// Known only of a Proxy's own.
    pub(crate) fn load_balancer_ip(&self) -> Option<&str> {
        self.spec["loadBalancerIP"].as_str()
    }

    /// Whether others have added what load balancers are made private with. Known only of a Proxy's own.
    pub(crate) fn may_be_restricted(&self) -> bool {
        let mut annotations = self.metadata.annotations.iter().flatten();
        let mut fields = ["loadBalancerClass", "loadBalancerSourceRanges"].into_iter();
        annotations.any(|(key, _)| !key.starts_with(GROUP)) || fields.any(|field| !self.spec[field].is_null())
    }

    /// The host that it is another name for, if it is an `ExternalName`.
    pub(super) fn external_name(&self) -> Option<&str> {
        (&*self.summary.type_ == "ExternalName").then_some(&self.summary.external_name)
    }

    /// Whether Kubernetes fills in its endpoints, with Pods of its namespace.
    pub(super) fn selects_pods(&self) -> bool {
        self.summary.selector.is_some()
    }

    pub(super) fn is_headless(&self) -> bool {
        &*self.summary.cluster_ip == "None"
    }

    /// Nothing maps the ports of a headless Service, whose name leads straight to the Pods. Fails with the name of
    /// their port, if it has no number.
    pub(super) fn number_to_dial<'a>(&self, port: &'a Port) -> Result<u16, &'a str> {
        let target = port
            .target
            .as_ref()
            .filter(|_| self.is_headless() && self.selects_pods());
        match target {
            Some(IntOrString::String(name)) => Err(name),
            Some(IntOrString::Int(number)) => Ok(or(u16::try_from(*number).unwrap_or_default(), port.number)),
            None => Ok(port.number),
        }
    }

    /// The port with this name, or else with this number. An `ExternalName` need list none.
    pub(super) fn port(&self, wanted: &str) -> Option<Port> {
        let ports = &self.summary.ports;
        let number = wanted.parse().ok().filter(|number| *number != 0);
        let listed = ports
            .iter()
            .find(|port| port.name == wanted)
            .or(ports.iter().find(|port| Some(port.number) == number));
        listed
            .cloned()
            .or(number.filter(|_| self.external_name().is_some()).map(|number| Port {
                number,
                ..Port::default()
            }))
    }
}

impl Port {
    pub(super) fn scheme(&self) -> &str {
        match (self.name.as_str(), self.app_protocol.as_str()) {
            (scheme @ ("http" | "https"), _) | (_, scheme @ "https") => scheme,
            _ => "http",
        }
    }
}

/// Indexed, so that finding one costs the same however many there are.
#[derive(Default)]
pub(super) struct ServiceIndex<'a> {
    named: HashMap<(&'a str, &'a str), &'a Service>,
    labelled: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Service>>,
    within: HashMap<&'a str, Vec<&'a Service>>,
}

impl<'a> ServiceIndex<'a> {
    pub(super) fn new(services: &'a [Arc<Service>]) -> Self {
        let mut directory = Self::default();
        for service in services.iter().map(Arc::as_ref) {
            directory.named.insert((namespace(service), name(service)), service);
            directory.within.entry(namespace(service)).or_default().push(service);
            for (key, value) in &service.labels {
                directory
                    .labelled
                    .entry((namespace(service), key, value))
                    .or_default()
                    .push(service);
            }
        }
        directory
    }

    pub(super) fn get(&self, namespace: &str, name: &str) -> Option<&'a Service> {
        self.named.get(&(namespace, name)).copied()
    }

    /// The one Service that `selector` means for a Backend in the namespace `home`.
    pub(super) fn find(&self, selector: &'a ServiceSelector, home: &'a str) -> Result<&'a Service, String> {
        let namespace = or(selector.namespace.as_str(), home);
        if !selector.name.is_empty() {
            let missing = || format!("there is no Service {}/{}", excerpt(namespace), excerpt(&selector.name));
            return self.get(namespace, &selector.name).ok_or_else(missing);
        }
        let labels = Labels::new(&selector.match_labels, &selector.match_expressions)?;
        let having = labels
            .equal
            .iter()
            .map(|(key, value)| self.labelled.get(&(namespace, key, value)));
        let narrowest = having.min_by_key(|services| services.map_or(0, Vec::len));
        let candidates = narrowest
            .unwrap_or_else(|| self.within.get(namespace))
            .into_iter()
            .flatten();
        let mut matching = candidates.filter(|service| labels.matches_by(|key| service.label(key)));
        match (matching.next(), matching.next()) {
            (Some(service), None) => Ok(service),
            (None, _) => Err(format!("no Service in {} has those labels", excerpt(namespace))),
            _ => Err(format!("several Services in {namespace} have those labels")),
        }
    }
}

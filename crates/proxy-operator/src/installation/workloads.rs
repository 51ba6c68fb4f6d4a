//! The objects of each component.

use k8s_openapi::{
    ByteString,
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret, Service, ServicePort, ServiceSpec},
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    },
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{Component, Installation, NotReady, foreign::ServiceMonitor, int, matching};
use crate::api::{
    CONFIG_FILE, DASHBOARD_PORT, INTERNAL_PORT, PROXY_HTTP_PORT, PROXY_PORT, RPC_METRICS_PORT, RPC_SERVER_PORT, or,
};

/// The objects of one component, in the order in which to write them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// What holds its `config.yaml`.
    pub config: Config,
    /// Its Services.
    pub services: Vec<Service>,
    /// Its Deployment.
    pub deployment: Deployment,
    /// Its PodDisruptionBudget.
    pub disruption_budget: PodDisruptionBudget,
    /// The rpcserver's ServiceMonitor, if monitoring is on.
    pub service_monitor: Option<ServiceMonitor>,
}

/// What holds a component's `config.yaml`. It serializes as that object.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Config {
    /// The usual place.
    ConfigMap(ConfigMap),
    /// The place of a file that holds a Vault token.
    Secret(Secret),
}

impl Installation {
    /// The objects of `component`. The proxy and the rpcserver also need the
    /// [ConfigMap with the access files](Self::access_config_map).
    pub fn workload(&self, component: Component) -> Result<Workload, NotReady> {
        let config = self.config(component)?;
        Ok(Workload {
            deployment: self.deployment(component, &config)?,
            config: self.config_object(component, config),
            services: self.services(component),
            disruption_budget: self.disruption_budget(component),
            service_monitor: self.service_monitor().filter(|_| component == Component::RpcServer),
        })
    }

    fn config_object(&self, component: Component, config: String) -> Config {
        let file = CONFIG_FILE.to_owned();
        if self.has_secret_config() {
            Config::Secret(Secret {
                metadata: self.metadata(self.config_secret_name(component)),
                data: Some([(file, ByteString(config.into()))].into()),
                ..Secret::default()
            })
        } else {
            Config::ConfigMap(ConfigMap {
                metadata: self.metadata(self.name_of(component)),
                data: Some([(file, config)].into()),
                ..ConfigMap::default()
            })
        }
    }

    fn disruption_budget(&self, component: Component) -> PodDisruptionBudget {
        let available = match component {
            Component::RpcServer => 1,
            _ => self.replicas(component) / 2,
        };
        PodDisruptionBudget {
            metadata: self.metadata(self.name_of(component)),
            spec: Some(PodDisruptionBudgetSpec {
                min_available: Some(IntOrString::Int(int(available))),
                selector: Some(matching(self.labels(component.as_str()))),
                ..Default::default()
            }),
            status: None,
        }
    }

    fn services(&self, component: Component) -> Vec<Service> {
        let spec = &self.proxy.spec;
        let labels = self.labels(component.as_str());
        let name = self.name_of(component);
        let direct = |name, number: u16| port(name, number.into(), number);
        let internal = |ports| ServiceSpec {
            type_: Some("ClusterIP".into()),
            selector: Some(labels.clone()),
            ports: Some(ports),
            ..ServiceSpec::default()
        };
        let service = |name, spec| Service {
            metadata: self.metadata(name),
            spec: Some(spec),
            status: None,
        };
        match component {
            Component::Proxy => {
                let mut ports = vec![port("https", or(spec.port, 443), PROXY_PORT)];
                ports.extend((spec.http_port != 0).then(|| port("http", spec.http_port, PROXY_HTTP_PORT)));
                let address = or(spec.load_balancer_ip.as_str(), &spec.old_load_balancer_ip);
                let public = ServiceSpec {
                    type_: Some("LoadBalancer".into()),
                    external_traffic_policy: Some("Local".into()),
                    load_balancer_ip: (!address.is_empty()).then(|| address.to_owned()),
                    ..internal(ports)
                };
                let probes = internal(vec![direct("http", INTERNAL_PORT)]);
                vec![service(name, public), service(self.internal_service_name(), probes)]
            }
            Component::RpcServer => {
                let mut ports = vec![direct("h2", RPC_SERVER_PORT)];
                if spec.monitor.prometheus_monitoring {
                    ports.push(direct("metrics", RPC_METRICS_PORT));
                }
                let mut service = service(name, internal(ports));
                // The ServiceMonitor selects it by these.
                service.metadata.labels = Some(labels);
                vec![service]
            }
            Component::Dashboard => vec![service(name, internal(vec![direct("http", DASHBOARD_PORT)]))],
        }
    }
}

fn port(name: &str, port: i64, target: u16) -> ServicePort {
    ServicePort {
        name: Some(name.into()),
        port: int(port),
        target_port: Some(IntOrString::Int(target.into())),
        protocol: Some("TCP".into()),
        ..ServicePort::default()
    }
}

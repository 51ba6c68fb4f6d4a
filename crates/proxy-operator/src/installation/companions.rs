//! The children that are not workloads: default resources, the Certificate and the monitors.

use etcd_operator::api as etcd;
use kube::core::ObjectMeta;
use kube_utils::meta::{name, namespace};

use super::{
    Component, Installation,
    foreign::{
        Certificate, CertificateSpec, Endpoint, NamespaceSelector, PodMonitor, PodMonitorSpec, ServiceMonitor,
        ServiceMonitorSpec,
    },
    labels, matching,
};
use crate::api::{
    Backend, DASHBOARD_PORT, HttpRoute, INSTANCE_LABEL, MANAGED_BY_LABEL, MANAGER, Permission, Role, RoleBinding,
    RpcPermission, Subject,
};

/// What lets administrators reach the dashboard. Each is created when absent, and never updated.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Defaults {
    /// The dashboard's Backend.
    pub backend: Backend,
    /// The administrators' Role.
    pub role: Role,
    /// What binds the two.
    pub role_binding: RoleBinding,
    /// The administrative RPCs, which are bound to no Role.
    pub rpc_permission: RpcPermission,
}

impl Installation {
    /// The default resources.
    pub fn defaults(&self) -> Defaults {
        let proxy = name(&*self.proxy);
        let namespace = namespace(&*self.proxy);
        let dashboard = self.name_of(Component::Dashboard);
        let metadata = |suffix| ObjectMeta {
            labels: Some(labels([(MANAGED_BY_LABEL, MANAGER), (INSTANCE_LABEL, proxy)])),
            ..self.metadata(self.named(suffix))
        };
        let mut defaults = Defaults::default();

        let backend = &mut defaults.backend;
        backend.metadata = metadata("-dashboard");
        backend.spec.allow_root_user = true;
        backend.spec.permissions = vec![Permission::all(["/"])];
        backend.spec.http = vec![HttpRoute {
            path: "/".into(),
            upstream: format!("http://{dashboard}:{DASHBOARD_PORT}"),
            ..HttpRoute::default()
        }];

        let role = &mut defaults.role;
        role.metadata = metadata("-admin");
        role.spec.title = "administrator".into();
        role.spec.description = format!("{proxy} administrators");
        role.spec.allow_dashboard = true;

        let binding = &mut defaults.role_binding;
        binding.metadata = metadata("-admin-dashboard");
        binding.role_ref.namespace = namespace.into();
        binding.role_ref.name = self.named("-admin");
        binding.subjects = vec![Subject {
            kind: "Backend".into(),
            namespace: namespace.into(),
            name: dashboard,
            permission: "all".into(),
        }];

        let permission = &mut defaults.rpc_permission;
        permission.metadata = metadata("-admin");
        permission.spec.allow = vec!["proxy.rpc.admin.*".into(), "proxy.rpc.certificateauthority.*".into()];
        defaults
    }

    /// The Certificate for [`dns_names`](crate::Access::dns_names).
    pub fn certificate(&self, dns_names: &[String]) -> Certificate {
        Certificate {
            metadata: self.metadata(self.named("")),
            spec: CertificateSpec {
                secret_name: self.certificate_secret_name(),
                issuer_ref: self.proxy.spec.issuer_ref.clone(),
                common_name: self.proxy.domain(),
                dns_names: dns_names.to_vec(),
            },
        }
    }

    /// The PodMonitor of the datastore, if monitoring is on.
    pub fn pod_monitor(&self) -> Option<PodMonitor> {
        let name = self.datastore_name();
        let members = labels([(etcd::NAME_LABEL, &name), (etcd::ROLE_LABEL, etcd::MEMBER_ROLE)]);
        Some(PodMonitor {
            metadata: self.monitor_metadata(name)?,
            spec: PodMonitorSpec {
                job_label: "proxy.f110.dev/name".into(),
                selector: matching(members),
                namespace_selector: self.own_namespace(),
                pod_metrics_endpoints: vec![Endpoint {
                    path: Some("/metrics".into()),
                    scheme: Some("http".into()),
                    ..endpoint(etcd::METRICS_PORT_NAME)
                }],
            },
        })
    }

    pub(super) fn service_monitor(&self) -> Option<ServiceMonitor> {
        Some(ServiceMonitor {
            metadata: self.monitor_metadata(self.name_of(Component::RpcServer))?,
            spec: ServiceMonitorSpec {
                job_label: "role".into(),
                selector: matching(self.labels(Component::RpcServer.as_str())),
                namespace_selector: self.own_namespace(),
                endpoints: vec![endpoint("metrics")],
            },
        })
    }

    /// `None` if monitoring is off.
    fn monitor_metadata(&self, name: String) -> Option<ObjectMeta> {
        let monitor = &self.proxy.spec.monitor;
        monitor.prometheus_monitoring.then(|| ObjectMeta {
            labels: Some(monitor.labels.clone()),
            ..self.metadata(name)
        })
    }

    fn own_namespace(&self) -> NamespaceSelector {
        NamespaceSelector {
            match_names: vec![namespace(&*self.proxy).to_owned()],
        }
    }
}

fn endpoint(port: &str) -> Endpoint {
    Endpoint {
        port: port.into(),
        path: None,
        scheme: None,
        interval: "30s".into(),
        honor_labels: true,
    }
}

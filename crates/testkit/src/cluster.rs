use std::{net::Ipv4Addr, ops::Deref, path::PathBuf, time::Duration};

use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::api::PostParams;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Api, ControlPlane, Process, Saved, Scratch, api::client_for, until};

/// Control planes that no test is using, each with the revision at which it was new.
static IDLE: Mutex<Vec<(ControlPlane, u64)>> = Mutex::new(Vec::new());

/// Long enough for a write that the previous test left in flight to land.
const SETTLE: Duration = Duration::from_millis(100);

/// A control plane that one test has to itself, with an administrator's [`Api`].
pub struct Cluster {
    api: Api,
    plane: Option<ControlPlane>,
    /// Set if it goes back to the pool.
    baseline: Option<u64>,
}

impl Cluster {
    /// An empty cluster. Starting one takes seconds, so it may be one that an earlier test has
    /// used: that test's CRDs and namespaces remain, and nothing else.
    pub async fn start() -> Self {
        let idle = IDLE.lock().pop();
        let (plane, baseline) = if let Some((plane, baseline)) = idle {
            tokio::time::sleep(SETTLE).await;
            plane.remove_since(baseline).await;
            (plane, baseline)
        } else {
            let plane = ControlPlane::start().await;
            let baseline = plane.revision().await;
            (plane, baseline)
        };
        let mut cluster = Self::on(plane).await;
        cluster.baseline = Some(baseline);
        cluster
    }

    /// A cluster that has never been used, and ends when dropped.
    pub async fn private() -> Self {
        Self::on(ControlPlane::start().await).await
    }

    /// A private cluster where setting an owner reference needs a permission.
    pub async fn with_guarded_owner_references() -> Self {
        let plugin = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";
        Self::on(
            ControlPlane::start_on(
                Ipv4Addr::LOCALHOST.into(),
                &[ControlPlane::STANDALONE, &[plugin]].concat(),
            )
            .await,
        )
        .await
    }

    /// The cluster of a control plane that the caller has started.
    pub async fn on(plane: ControlPlane) -> Self {
        Self {
            api: Api::from_kubeconfig(&plane.kubeconfig()).await,
            plane: Some(plane),
            baseline: None,
        }
    }

    /// A cluster of its own that takes [mutating admission policies](Self::mutate).
    pub async fn mutating() -> Self {
        let policies = [
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ];
        let flags = [ControlPlane::STANDALONE, &policies].concat();
        Self::on(ControlPlane::start_on(Ipv4Addr::LOCALHOST.into(), &flags).await).await
    }

    /// Has admission make this `mutation` to each write of a `resource`, as a webhook would. It takes a moment to begin.
    pub async fn mutate(&self, resource: &str, mutation: Value) {
        let operations = ["CREATE", "UPDATE"];
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]});
        let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "reinvocationPolicy": "Never", "mutations": [mutation]});
        for (kind, spec) in [
            ("MutatingAdmissionPolicy", policy),
            ("MutatingAdmissionPolicyBinding", json!({"policyName": resource})),
        ] {
            let version = "admissionregistration.k8s.io/v1beta1";
            self.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": resource}, "spec": spec}))
                .await;
        }
    }

    /// The processes underneath.
    pub fn control_plane(&self) -> &ControlPlane {
        self.plane.as_ref().unwrap()
    }

    /// Kills the API server, and waits until another is ready in its place.
    pub async fn restart_api_server(&mut self) {
        self.control_plane().restart_api_server().await;
    }

    /// Copies what etcd holds at this moment.
    pub async fn save(&self) -> Saved {
        self.control_plane().save().await
    }

    /// Restarts etcd and the API server on a copy, as after a restore from a backup.
    pub async fn rewind(&mut self, saved: &Saved) {
        self.control_plane().rewind(saved).await;
    }

    /// Collects garbage for as long as the result is kept. Install CRDs first.
    pub fn garbage_collector(&self) -> Process {
        self.control_plane()
            .controller_manager("garbagecollector", &["--kube-api-qps=500", "--kube-api-burst=500"])
    }

    /// The ServiceAccount `namespace/name`, once the roles and bindings in `rbac` are in force.
    pub async fn account(&self, key: &str, rbac: &[Value]) -> Account {
        let (namespace, name) = key.split_once('/').unwrap();
        let user = format!("system:serviceaccount:{namespace}:{name}");
        self.ensure_namespace(namespace).await;
        for object in rbac {
            self.apply(object).await;
        }
        let binds_us = |binding: &&Value| binding["subjects"][0]["name"] == name;
        for binding in rbac.iter().filter(binds_us) {
            let is_bound = |role: &&Value| {
                role["kind"] == binding["roleRef"]["kind"]
                    && role["metadata"]["name"] == binding["roleRef"]["name"]
                    && (role["kind"] == "ClusterRole"
                        || role["metadata"]["namespace"] == binding["metadata"]["namespace"])
            };
            if let Some(role) = rbac.iter().find(is_bound) {
                self.wait_until_allowed(&user, &binding["metadata"]["namespace"], &role["rules"][0])
                    .await;
            }
        }
        let scratch = Scratch::new();
        let kubeconfig = scratch.write(
            "kubeconfig",
            self.control_plane().kubeconfig_as(Some(&user)).to_string(),
        );
        Account {
            client: client_for(&kubeconfig).await,
            kubeconfig,
            _scratch: scratch,
        }
    }

    /// A ServiceAccount with the roles that [`rbac`] makes of `rules`.
    pub async fn account_with(&self, key: &str, rules: &[&str]) -> Account {
        self.account(key, &rbac(key, rules)).await
    }

    /// The authorizer learns of roles through a watch, a moment after they are stored.
    async fn wait_until_allowed(&self, user: &str, namespace: &Value, rule: &Value) {
        let attributes = json!({
            "namespace": namespace, "group": rule["apiGroups"][0], "resource": rule["resources"][0],
            "name": rule["resourceNames"][0], "verb": rule["verbs"][0],
        });
        let review: SubjectAccessReview =
            serde_json::from_value(json!({"spec": {"user": user, "resourceAttributes": attributes}})).unwrap();
        let reviews = kube::Api::<SubjectAccessReview>::all(self.client());
        until(&format!("{user} to be allowed {rule}"), async || {
            reviews
                .create(&PostParams::default(), &review)
                .await
                .unwrap()
                .status
                .is_some_and(|status| status.allowed)
        })
        .await;
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(baseline) = self.baseline {
            IDLE.lock().extend(self.plane.take().map(|plane| (plane, baseline)));
        }
    }
}

/// Roles and bindings for the ServiceAccount `namespace/name`. A rule is `group resource,... verb,...`,
/// with `core` for the core group. It holds cluster-wide, unless it ends in the word `locally`.
pub fn rbac(key: &str, rules: &[&str]) -> Vec<Value> {
    let (namespace, name) = key.split_once('/').unwrap();
    let rule = |rule: &&str| {
        let words: Vec<Vec<&str>> = rule.split(' ').map(|list| list.split(',').collect()).collect();
        let group = if words[0] == ["core"] { "" } else { words[0][0] };
        json!({"apiGroups": [group], "resources": words[1], "verbs": words[2]})
    };
    let group = "rbac.authorization.k8s.io";
    let api_version = format!("{group}/v1");
    let mut objects = Vec::new();
    for (kind, scope) in [("ClusterRole", None), ("Role", Some(namespace))] {
        let rules: Vec<Value> = rules
            .iter()
            .filter(|rule| rule.ends_with(" locally") == scope.is_some())
            .map(rule)
            .collect();
        if rules.is_empty() {
            continue;
        }
        let metadata = json!({"namespace": scope, "name": format!("test-{name}")});
        objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        }));
    }
    objects
}

/// The credentials of a ServiceAccount, limited by its RBAC.
pub struct Account {
    /// A client that acts as the account.
    pub client: kube::Client,
    /// A kubeconfig that acts as the account, straight to the API server over TLS.
    pub kubeconfig: PathBuf,
    _scratch: Scratch,
}

//! What a Sandbox has, and what confines it.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube_utils::{
    ApiError, Cache, Client, Failure, Index, Key, Pass, Runtime,
    confinement::is_waived_in,
    meta::{self, is_deleting},
    owner,
};

use super::{
    activity::Activity,
    ownership::{Ownership, is_sound, rival},
    privileges,
};
use crate::{
    Options, Sandbox,
    api::{
        OperatingMode, PodFailurePolicy, PolicyManagement, VolumeClaimTemplate, keys, metadata::label,
        reasons::INVALID_CONFIGURATION,
    },
    limits::MOST_VOLUMES,
    name_hash,
    policy::{Confinement, Policies, admit_unaided},
    trimmed::{Pod, Service, SizedPod, Volume},
    wake::Streak,
};

#[derive(Clone, Default)]
pub(super) struct Remembered {
    pub(super) has_been_ready: bool,
    pub(super) recoveries: Streak,
    /// The uid of a Pod, and the generation of the Sandbox whose resources it was seen to have.
    pub(super) resized: Option<(String, Option<i64>)>,
}

/// What a Sandbox is meant to be doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Running,
    Suspended,
    Expired,
}

impl Mode {
    pub(super) fn of(sandbox: &Sandbox, now: Timestamp) -> Self {
        match sandbox.spec.operating_mode {
            _ if sandbox.expiry().is_some_and(|time| time <= now) => Self::Expired,
            OperatingMode::Running => Self::Running,
            OperatingMode::Suspended => Self::Suspended,
        }
    }
}

/// Which Pod is a Sandbox's.
#[derive(Clone, Debug)]
pub(super) enum FoundPod {
    None,
    /// The one that it controls, or else the one that holds its name.
    One(Arc<Pod>),
    Several(usize),
    /// The Pods could not be read.
    Unknown(Failure),
}

impl FoundPod {
    /// `pods` are those that it has labelled, its namesake, and the one that its annotation names.
    pub(super) fn among(sandbox: &Sandbox, pods: &[Arc<Pod>]) -> Self {
        let ours: Vec<_> = pods.iter().filter(|pod| owner::controls(sandbox, &***pod)).collect();
        if ours.len() > 1 {
            return Self::Several(ours.len());
        }
        let named = |name: &str| pods.iter().find(|pod| meta::name(&***pod) == name);
        let inherited = named(sandbox.pod_name()).filter(|pod| Ownership::of(sandbox, &***pod) == Ownership::Adoptable);
        let pod = ours.first().copied().or(inherited).or(named(meta::name(sandbox)));
        pod.cloned().map_or(Self::None, Self::One)
    }

    pub(super) fn one(&self) -> Option<&Arc<Pod>> {
        if let Self::One(pod) = self { Some(pod) } else { None }
    }

    pub(super) fn controlled_by(&self, sandbox: &Sandbox) -> Option<&Pod> {
        let pod = &**self.one()?;
        owner::controls(sandbox, pod).then_some(pod)
    }

    /// Whether it cannot be told which Pod is the Sandbox's.
    pub(super) fn is_unclear(&self) -> bool {
        matches!(self, Self::Several(_) | Self::Unknown(_))
    }
}

/// One entry of `volumeClaimTemplates`, and what has its name.
pub(super) struct FoundVolume {
    pub(super) entry: VolumeClaimTemplate,
    pub(super) name: String,
    pub(super) volume: Option<Arc<Volume>>,
    /// The other Sandbox that the PVC belongs to.
    pub(super) rival: Option<String>,
}

pub(super) struct Observed {
    pub(super) sandbox: Arc<Sandbox>,
    pub(super) now: Timestamp,
    pub(super) mode: Mode,
    pub(super) activity: Activity,
    /// Whether only revocations are due. An expiry is one, so an expired Sandbox is never paused.
    pub(super) is_paused: bool,
    /// Whether a new Pod is due, if it may start.
    pub(super) is_starting: bool,
    pub(super) pod: FoundPod,
    /// The same with its resources, unless those are known to be right.
    pub(super) sized_pod: Result<Option<SizedPod>, Failure>,
    /// When a Pod that has failed may next be replaced.
    pub(super) next_recovery: Timestamp,
    pub(super) volumes: Result<Vec<FoundVolume>, Failure>,
    pub(super) service: Result<Option<Arc<Service>>, Failure>,
    /// What its template says, while there is one.
    pub(super) management: Option<PolicyManagement>,
    /// `Unmanaged` also where no Pod runs or is about to.
    pub(super) confinement: Result<Confinement, Failure>,
    /// Those of its next Pod, if that is about to start or this is a plan.
    pub(super) privileges: BTreeSet<&'static str>,
    /// Whether its namespace allows them.
    pub(super) are_privileges_allowed: Result<bool, ApiError>,
}

impl Observed {
    /// Whether it is suspended only for want of activity.
    pub(super) fn is_idle(&self) -> bool {
        self.mode == Mode::Suspended && self.sandbox.spec.operating_mode == OperatingMode::Running
    }

    /// Whether its Pod has ended in a way that calls for another. An evicted one may well exit with 0.
    pub(super) fn is_recovering(&self) -> bool {
        let has_failed = |pod: &Pod| {
            &*pod.status.phase == "Failed" || (pod.status.has_ended() && pod.status.holds("DisruptionTarget"))
        };
        self.sandbox.extras().pod_failure_policy == Some(PodFailurePolicy::Recreate)
            && self.mode == Mode::Running
            && (self.pod.controlled_by(&self.sandbox)).is_some_and(|pod| has_failed(pod) && !is_deleting(pod))
    }
}

pub(super) struct Caches {
    pub(super) sandboxes: Cache<Sandbox>,
    /// By the keys of the PVCs that they want.
    pub(super) by_volume: Index<Sandbox>,
    pub(super) pods: Cache<Pod>,
    renamed_pods: Index<Pod>,
    pub(super) services: Cache<Service>,
    pub(super) volumes: Cache<Volume>,
    /// Absent in a process that serves only Sandboxes.
    pub(super) policies: Option<Arc<Policies>>,
    client: Client,
}

impl Caches {
    pub(super) fn new(runtime: &mut Runtime, options: &Options, policies: Option<Arc<Policies>>) -> Self {
        let sandboxes = runtime.cache::<Sandbox>(options.sandbox_watch());
        let pods = runtime.cache::<Pod>(options.pod_watch());

        Self {
            by_volume: sandboxes.index(|sandbox| sandbox.volume_keys().map(|key| key.to_string()).collect()),
            renamed_pods: pods.index(|pod| renamed_pod_of(pod).iter().map(Key::to_string).collect()),
            services: runtime.cache(options.child_watch()),
            volumes: runtime.cache(options.labelled_watch()),
            client: runtime.client().clone(),
            sandboxes,
            pods,
            policies,
        }
    }

    pub(super) async fn observe(&self, pass: &Pass<Sandbox>, remembered: &Remembered, options: &Options) -> Observed {
        let sandbox = &**pass.object();
        let now = pass.now();
        let mut mode = Mode::of(sandbox, now);
        let is_paused = pass.is_paused() && mode != Mode::Expired;
        let unread = |kind: &str, error: ApiError| Failure::from(error).during(&format!("get {kind}"));
        let pod = self.pod(sandbox).await;
        let pod = pod.unwrap_or_else(|error| FoundPod::Unknown(unread("Pod", error)));
        let activity = Activity::of(sandbox, now);
        let is_idle = activity.idle_from().is_some_and(|time| time <= now);
        if mode == Mode::Running && is_idle && !(is_paused && pod.one().is_some()) {
            mode = Mode::Suspended;
        }
        let is_alive = |pod: &Arc<Pod>| !pod.status.has_ended() && !is_deleting(&**pod);
        let is_running = mode == Mode::Running && pod.one().is_some_and(is_alive);
        let is_starting = mode == Mode::Running && !is_paused && matches!(pod, FoundPod::None);
        let resizable = pod.controlled_by(sandbox).filter(|_| is_running && !is_paused);
        let sized_pod = self.sized_pod(sandbox, resizable, remembered).await;
        // No limit holds back an expiry.
        let volumes = if sandbox.spec.blueprint.volume_claim_templates.len() > MOST_VOLUMES && mode != Mode::Expired {
            let message = format!("a Sandbox may have at most {MOST_VOLUMES} volumeClaimTemplates");
            Err(Failure::stalled(INVALID_CONFIGURATION, message))
        } else {
            let volumes = self.volumes(sandbox, is_starting).await;
            volumes.map_err(|error| unread("PersistentVolumeClaim", error))
        };
        let service = self.service(sandbox).await.map_err(|error| unread("Service", error));

        let confinement = match &self.policies {
            Some(policies) if is_starting || is_running => policies.admit(sandbox, is_starting).await,
            None if is_starting => admit_unaided(&self.client, sandbox).await,
            _ => Ok(Confinement::Unmanaged),
        };
        let privileges = if is_starting || (pass.writer().is_dry_run() && mode != Mode::Expired) {
            privileges::asked_by(&sandbox.spec.blueprint.pod_template)
        } else {
            BTreeSet::new()
        };
        // Few Pods need this read, which agent-sandbox's role does not allow.
        let are_privileges_allowed = if privileges.is_empty() {
            Ok(true)
        } else {
            self.allows_privileges(meta::namespace(sandbox), options).await
        };
        Observed {
            sandbox: Arc::clone(pass.object()),
            management: self.management(sandbox),
            sized_pod: sized_pod.map_err(|error| unread("Pod", error)),
            next_recovery: remembered.recoveries.next(),
            now,
            mode,
            activity,
            is_paused,
            is_starting,
            pod,
            volumes,
            service,
            confinement,
            privileges,
            are_privileges_allowed,
        }
    }

    async fn pod(&self, sandbox: &Sandbox) -> Result<FoundPod, ApiError> {
        let key = Key::of(sandbox);
        let mut pods = self.renamed_pods.get(&key.to_string());
        for name in BTreeSet::from([sandbox.pod_name(), key.name()]) {
            if pods.iter().all(|pod| meta::name(&**pod) != name) {
                pods.extend(self.pods.find(&key.sibling(name)).await?);
            }
        }
        Ok(FoundPod::among(sandbox, &pods))
    }

    async fn sized_pod(
        &self,
        sandbox: &Sandbox,
        pod: Option<&Pod>,
        remembered: &Remembered,
    ) -> Result<Option<SizedPod>, ApiError> {
        let is_settled =
            |pod: &Pod| remembered.resized == Some((meta::uid(pod).to_owned(), sandbox.metadata.generation));
        let Some(pod) = pod.filter(|pod| sandbox.extras().resize_in_place && !is_settled(pod)) else {
            return Ok(None);
        };
        let live = self.client.get::<SizedPod>(&Key::of(pod)).await?;
        Ok(live.filter(|live| owner::controls(sandbox, live)))
    }

    /// The cache is believed only if it shows nothing amiss, and no Pod is about to start.
    async fn volumes(&self, sandbox: &Sandbox, is_starting: bool) -> Result<Vec<FoundVolume>, ApiError> {
        let mut found = Vec::new();
        for entry in &sandbox.spec.blueprint.volume_claim_templates {
            let name = sandbox.volume_name(&entry.metadata.name);
            let key = Key::of(sandbox).sibling(&name);
            let volume = match self.volumes.get(&key) {
                Some(volume) if !is_starting && is_sound(sandbox, &volume) => Some(volume),
                _ => self.volumes.fetch(&key).await?,
            };
            let contenders = self.by_volume.get(&key.to_string());
            let rival = volume.as_ref().and_then(|it| rival(sandbox, it, &contenders));
            found.push(FoundVolume {
                entry: entry.clone(),
                name,
                volume,
                rival,
            });
        }
        Ok(found)
    }

    /// One that lacks our label matters only if one is to be created.
    async fn service(&self, sandbox: &Sandbox) -> Result<Option<Arc<Service>>, ApiError> {
        let key = Key::of(sandbox);
        match sandbox.spec.blueprint.service {
            Some(true) => self.services.find(&key).await,
            _ => Ok(self.services.get(&key)),
        }
    }

    fn management(&self, sandbox: &Sandbox) -> Option<PolicyManagement> {
        let caches = &self.policies.as_ref()?.caches;
        let template = caches.templates.get(&caches.template_for(sandbox)?)?;
        Some(template.spec.network_policy_management)
    }

    async fn allows_privileges(&self, namespace: &str, options: &Options) -> Result<bool, ApiError> {
        let named = &options.sandboxes.privileged_namespaces;
        if named.iter().any(|name| name == namespace) {
            return Ok(true);
        }
        let namespace = self.client.get::<Namespace>(&Key::cluster(namespace)).await?;
        Ok(namespace.as_ref().is_some_and(is_waived_in))
    }
}

/// The Sandbox that controls and has labelled this Pod, unless the Pod can be found by its name.
fn renamed_pod_of(pod: &Pod) -> Option<Key> {
    let sandbox = owner::controller_key::<Sandbox>(pod).filter(|sandbox| sandbox.name() != meta::name(pod))?;
    (label(pod, keys::NAME_HASH)? == name_hash(sandbox.name())).then_some(sandbox)
}

#[cfg(test)]
impl Observed {
    pub(super) fn of(sandbox: &Sandbox, mode: Mode, pod: FoundPod) -> Self {
        Self {
            sandbox: Arc::new(sandbox.clone()),
            now: crate::fixtures::NOW,
            activity: Activity::of(sandbox, crate::fixtures::NOW),
            sized_pod: Ok(None),
            next_recovery: Timestamp::MIN,
            mode,
            is_paused: false,
            is_starting: mode == Mode::Running && matches!(pod, FoundPod::None),
            pod,
            volumes: Ok(Vec::new()),
            service: Ok(None),
            management: None,
            confinement: Ok(Confinement::Unmanaged),
            privileges: BTreeSet::new(),
            are_privileges_allowed: Ok(true),
        }
    }
}

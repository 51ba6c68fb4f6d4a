use k8s_openapi::api::{
    batch::v1::{CronJob, CronJobSpec, JobSpec, JobTemplateSpec},
    core::v1::{Container, PodSpec, PodTemplateSpec},
};
use kube::core::ObjectMeta;

use super::{
    containers::{CA_FOLDER, CA_VOLUME, CERT_VOLUME, ca_volume, image, mount, secret_volume},
    metadata::{labelled_metadata, labels},
    placement, security,
};
use crate::{Cluster, Version, api};

const CLIENT_FOLDER: &str = "/etc/etcd-client";

/// The CronJob that defragments each member in turn, if the spec has a schedule.
///
/// Suspend it unless all members are there: a learner fails its Job, and an absent member stalls it.
pub fn defragment_cron_job(cluster: &Cluster, version: &Version, suspend: bool) -> Option<CronJob> {
    cron_job_with(cluster.names().client_secret(), cluster, version, suspend)
}

/// The same with the client certificate in `secret`.
#[allow(clippy::useless_conversion, reason = "before Kubernetes 1.36, the spec is an option")]
pub(crate) fn cron_job_with(secret: String, cluster: &Cluster, version: &Version, suspend: bool) -> Option<CronJob> {
    let schedule = cluster.spec().defragment_schedule.trim();
    if schedule.is_empty() {
        return None;
    }
    let job_template = JobTemplateSpec {
        // On the Pods, these labels would put them into the cluster's Services.
        metadata: Some(ObjectMeta {
            labels: Some(labels(cluster, Some(api::DEFRAGMENT_ROLE))),
            ..ObjectMeta::default()
        }),
        spec: Some(JobSpec {
            template: PodTemplateSpec {
                metadata: None,
                spec: Some(pod(cluster, version, secret)),
            },
            ..JobSpec::default()
        }),
    };
    let spec = CronJobSpec {
        schedule: schedule.to_owned(),
        concurrency_policy: Some("Forbid".to_owned()),
        suspend: Some(suspend),
        job_template,
        ..CronJobSpec::default()
    };
    Some(CronJob {
        metadata: labelled_metadata(cluster, &cluster.names().defragment_cron_job()),
        spec: spec.into(),
        status: None,
    })
}

fn pod(cluster: &Cluster, version: &Version, secret: String) -> PodSpec {
    let names = cluster.names();
    let etcdctl = Container {
        name: "etcdctl".to_owned(),
        image: Some(image(cluster, version)),
        command: Some(vec![
            "/usr/local/bin/etcdctl".to_owned(),
            format!("--endpoints={}", names.client_endpoint()),
            format!("--cacert={CA_FOLDER}/{}", api::CA_CERT_FILE),
            format!("--cert={CLIENT_FOLDER}/{}", api::CLIENT_CERT_FILE),
            format!("--key={CLIENT_FOLDER}/{}", api::CLIENT_KEY_FILE),
            "defrag".to_owned(),
            "--cluster".to_owned(),
            "--command-timeout=10m".to_owned(),
        ]),
        volume_mounts: Some(vec![mount(CA_VOLUME, CA_FOLDER), mount(CERT_VOLUME, CLIENT_FOLDER)]),
        ..Container::default()
    };
    let mut spec = PodSpec {
        restart_policy: Some("Never".to_owned()),
        containers: vec![etcdctl],
        volumes: Some(vec![ca_volume(cluster), secret_volume(CERT_VOLUME, secret, None)]),
        ..placement::common(cluster)
    };
    security::confine(&mut spec, cluster, None);
    spec
}

//! Draws a report for people. No I/O.

mod controllers;
mod gauges;
mod objects;

use jiff::Timestamp;

use super::report::Report;
use crate::{
    cluster::Need,
    error::Outcome,
    terminal::{Line, Tone},
};

pub(super) fn report(report: &Report, now: Timestamp) -> Vec<Line> {
    let unread = report.unread.iter().map(|gap| {
        let tone = if gap.needed_for == Need::Objects {
            Tone::Warn
        } else {
            Tone::Faint
        };
        tone.of(&gap.message)
    });
    let mut sections: Vec<Vec<Line>> = report.trees.iter().map(|tree| objects::tree(tree, now)).collect();
    sections.extend([
        section("Controllers", controllers::table(report)),
        section("Objects", objects::tallies(&report.kinds)),
        section("CIDR pools", gauges::cidr_pools(&report.cidr_pools)),
        section("Warm pools", gauges::warm_pools(&report.warm_pools)),
        section(
            "etcd",
            report
                .etcd_clusters
                .iter()
                .flat_map(|cluster| gauges::etcd(cluster, now))
                .collect(),
        ),
        section("Attention", objects::findings(&report.attention, now)),
        section("Not read", unread.collect()),
        summary(report).into_iter().collect(),
    ]);
    sections.retain(|section| !section.is_empty());
    sections.join(&Line::default())
}

fn section(title: &str, lines: Vec<Line>) -> Vec<Line> {
    let title = (!lines.is_empty()).then(|| Tone::Strong.of(title));
    title.into_iter().chain(lines.into_iter().map(indented)).collect()
}

fn indented(line: Line) -> Line {
    Tone::Plain.of("  ").then(line)
}

fn headings(names: &[&str]) -> Vec<Line> {
    names.iter().map(|name| Tone::Faint.of(name)).collect()
}

fn summary(report: &Report) -> Option<Line> {
    if !report.trees.is_empty() {
        return None;
    }
    let judged = report
        .kinds
        .iter()
        .filter_map(|tally| Some((tally.ready?, tally.total)));
    let (ready, total) = judged.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    let place = report
        .namespace
        .as_ref()
        .map(|namespace| format!(" in namespace {namespace}"))
        .unwrap_or_default();
    let outcome = report.outcome();
    let count = match (total, outcome) {
        (0, _) if !report.kinds.is_empty() => return None,
        (0, Outcome::Failed) => format!("Found no objects{place} among those that could be read."),
        (0, _) if report.namespace.is_some() => format!("No objects{place}. Pass -A for all namespaces."),
        (0, _) => "No objects.".to_owned(),
        (_, Outcome::Failed) => format!("Ready{place}: {ready} of the {total} that could be read."),
        _ => format!("Ready{place}: {ready} of {total}."),
    };
    Some(
        if outcome == Outcome::Fine {
            Tone::Good
        } else {
            Tone::Warn
        }
        .of(count),
    )
}

#[cfg(test)]
mod tests {
    use etcd_operator::EtcdCluster;
    use k8s_openapi::api::core::v1::{Node, Pod, Service};
    use kube_utils::{ApiError, Key};
    use sandbox_pools::{Sandbox, SandboxWarmPool};
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        cluster::{Access, Gap},
        controller::{ETCD_OPERATOR, GRANT_ISSUER, MESH_CONFIG, SANDBOX_POOLS},
        fixtures::{condition, now, object, text},
        installations::{Activity, Deployed, Installation, Launch},
        kind::Kind,
        status::{
            cidrs::CidrPool,
            etcd::Etcd,
            report::{Entry, Tally, WarmPool},
        },
    };

    fn metadata(name: &str) -> Value {
        json!({"namespace": "shop", "name": name, "creationTimestamp": "2027-01-01T09:00:00Z"})
    }

    fn entry(kind: &Kind, name: &str, status: &Value, children: Vec<Entry>) -> Entry {
        Entry {
            children,
            ..Entry::of(kind, &object(&json!({"metadata": metadata(name), "status": status})))
        }
    }

    fn not_ready(beside: &str, reason: &str, message: &str) -> Value {
        let mut ready = condition("Ready", "False", reason);
        ready["message"] = message.into();
        json!({"conditions": [ready, condition(beside, "True", reason)]})
    }

    fn pool() -> Entry {
        let waiting = json!([{"name": "main", "image": "py:3", "state": {"waiting": {"reason": "ErrImagePull"}}}]);
        let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let member = |name, status: &Value, pod: &Value| {
            let children = vec![
                entry(&Kind::of::<Pod>(), name, pod, vec![]),
                entry(&Kind::of::<Service>(), name, &json!({}), vec![]),
            ];
            entry(&Kind::of::<Sandbox>(), name, status, children)
        };
        let members = vec![
            member(
                "py-a",
                &not_ready("Reconciling", "DependenciesNotReady", "the Pod is Pending"),
                &json!({"containerStatuses": waiting}),
            ),
            member(
                "py-b",
                &json!({"conditions": [condition("Ready", "True", "DependenciesReady")]}),
                &running,
            ),
        ];
        entry(
            &Kind::of::<SandboxWarmPool>(),
            "py",
            &not_ready("Reconciling", "Filling", "1 of 2 members are ready"),
            members,
        )
    }

    fn installation(
        controller: &'static crate::controller::Controller,
        namespace: &str,
        state: Activity,
    ) -> Installation {
        let key = Key::new(namespace, controller.name);
        let deployed = Deployed {
            problem: None,
            key: key.clone(),
            version: Some("0.1.0".into()),
            replicas: 2,
            ready_replicas: 2,
            launch: Launch::default(),
        };
        Installation {
            controller,
            state,
            lease: key,
            leader: (state == Activity::Running).then(|| "issuer-7d9-x2k_00ab34cd56ef7890".into()),
            deployment: Some(deployed),
            namespaces: [].into(),
            served_by: [].into(),
        }
    }

    fn overview() -> Report {
        let mut paused = entry(
            &Kind::of::<Sandbox>(),
            "held",
            &json!({"conditions": [condition("Ready", "True", "DependenciesReady")]}),
            vec![],
        );
        paused.health.paused = Some("moving volumes".into());
        let members = json!([
            {"name": "db-1", "id": -2, "leader": true, "version": "3.6.17", "dbSize": 3_145_728, "inUseSize": 1_572_864},
            {"name": "db-2", "id": 77, "version": "3.6.17", "dbSize": 20_480, "inUseSize": 20_480},
            {"name": "db-3"},
        ]);
        let status = json!({
            "members": members,
            "backup": {"lastSucceededTime": "2027-01-01T11:46:00Z"},
            "restorable": {"revision": 912, "time": "2027-01-01T11:59:00Z"},
        });
        let etcd =
            json!({"metadata": metadata("db"), "spec": {"members": 3, "backup": {"storage": {}}}, "status": status});
        let warm = json!({"metadata": metadata("py"), "spec": {"replicas": 2, "sandboxTemplateRef": {"name": "python"}}, "status": {"readyReplicas": 1}});
        let unanswered = Access::within("list", &Kind::of::<Node>(), None).failed(ApiError::Undecodable("why".into()));
        let tally = |kind, controller, ready, total| Tally {
            kind,
            controller,
            total,
            ready: Some(ready),
        };
        let block = |site: &str, range: &str, taken| CidrPool {
            site: Some(site.into()),
            ranges: vec![range.into()],
            block_length: 24,
            blocks: 256,
            taken,
        };
        Report {
            controllers: vec![
                Installation {
                    served_by: [("media".into(), "media/issuer".into())].into(),
                    ..installation(&GRANT_ISSUER, "system", Activity::Running)
                },
                Installation {
                    served_by: [("*".into(), "system/grant-issuer".into())].into(),
                    ..installation(&GRANT_ISSUER, "spare", Activity::Idle)
                },
                Installation {
                    deployment: None,
                    namespaces: ["shop".into()].into(),
                    ..installation(&ETCD_OPERATOR, "system", Activity::NoLeader)
                },
            ],
            not_installed: vec![&MESH_CONFIG],
            kinds: vec![
                tally("Sandbox", &SANDBOX_POOLS, 2, 4),
                tally("SandboxWarmPool", &SANDBOX_POOLS, 0, 1),
                tally("EtcdCluster", &ETCD_OPERATOR, 0, 1),
            ],
            attention: [
                entry(
                    &Kind::of::<EtcdCluster>(),
                    "db",
                    &not_ready("Stalled", "InvalidSpec", "spec.version:\n\x1b[2Jno tag"),
                    vec![],
                ),
                pool(),
                entry(
                    &Kind::of::<Sandbox>(),
                    "nap",
                    &not_ready("Suspended", "SandboxSuspended", ""),
                    vec![],
                ),
                paused,
            ]
            .map(Into::into)
            .into(),
            cidr_pools: vec![
                block("harbour", "100.80.0.0/16", 70),
                block("quay", "100.81.0.0/16", 256),
            ],
            warm_pools: WarmPool::of(&object(&warm)).into_iter().collect(),
            etcd_clusters: Etcd::of(&object(&etcd)).into_iter().collect(),
            unread: vec![Gap::new(unanswered, Need::Detail)],
            ..Report::default()
        }
    }

    #[test]
    fn an_overview() {
        insta::assert_snapshot!(text(&report(&overview(), now())));
        assert_eq!(overview().outcome(), Outcome::Found);
    }

    #[test]
    fn an_overview_for_programs() {
        insta::assert_json_snapshot!(overview());
    }

    #[test]
    fn a_tree() {
        insta::assert_snapshot!(text(&report(
            &Report {
                trees: vec![pool()],
                ..Report::default()
            },
            now()
        )));
    }
}

//! The restore check: objects come back from a backup, as Velero brings them.

use std::time::Duration;

use kube::api::PostParams;
use serde_json::{Value, json};

use super::{
    Checks, Subject, World, Worth,
    run::{CALM, Run, same},
};
use crate::{Api, key_of, until};

/// Between two objects, so that the controller acts on each part of the backup.
const PAUSE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Stripped,
    /// So that each two objects come in both orders.
    StrippedInReverse,
    Stale,
    /// Stripped, after the last step, and with every object paused that can be.
    Paused,
}

/// An object in a backup.
struct Saved {
    kind: &'static str,
    object: Value,
    worth: Worth,
    /// The uid that it comes back with; null if its name is taken by then.
    restored: Value,
}

impl<S: Subject> Checks<'_, S> {
    /// The restore check.
    pub async fn restore(&self) -> Result<usize, String> {
        let _collector = self.stage.cluster.garbage_collector();
        wait_for_collection(&self.stage.cluster).await;
        let ways = [Way::Stripped, Way::StrippedInReverse, Way::Stale, Way::Paused];
        for way in ways {
            let mut run = self.scenario.set_scene(&self.stage).await?;
            let outcome = self.play_with_restores(&mut run, way).await;
            run.end().await;
            outcome.map_err(|why| format!("with owners {way:?}, {why}"))?;
        }
        Ok(ways.len())
    }

    async fn play_with_restores(&self, run: &mut Run<'_, S>, way: Way) -> Result<(), String> {
        let scenario = self.scenario;
        let scene = scenario.given.last().filter(|_| !scenario.starts_late);
        for (number, step) in (0..).zip([scene].into_iter().chain(scenario.when.iter().map(Some))) {
            let Some(step) = step else { continue };
            if number > 0 {
                let played = run.play_step(step, true).await;
                played.map_err(|why| format!("step {number} {why}"))?;
            }
            if !step.is_passing && (way != Way::Paused || number == scenario.when.len()) {
                let is_whole = self.back_up_and_restore(run, way, number).await;
                if !is_whole.map_err(|why| format!("after step {number}: {why}"))? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns false after a pause, or a loss that the controller has reported, from which no story goes on.
    async fn back_up_and_restore(&self, run: &mut Run<'_, S>, way: Way, seed: usize) -> Result<bool, String> {
        let subject = &self.scenario.subject;
        come_to_rest(run).await?;
        run.verify().await?;
        run.stop().await;
        let before = World::read(&self.stage.cluster, S::KINDS).await;
        let mut backup = self.take_away(&before).await;
        fastrand::Rng::with_seed(seed as u64).shuffle(&mut backup);
        if way == Way::StrippedInReverse {
            backup.reverse();
        }

        for saved in backup.iter_mut().filter(|saved| saved.worth == Worth::Prerequisite) {
            self.bring_back(saved, way).await;
        }
        run.launch();
        until("the new controller to start", async || !run.link.requests().is_empty()).await;
        run.settle(CALM).await?;
        for saved in backup.iter_mut().filter(|saved| saved.worth != Worth::Prerequisite) {
            self.bring_back(saved, way).await;
            run.link.settle_writes(PAUSE).await;
        }

        let describe = |world: &World| {
            world.describe(|kind, object| {
                subject.normalize(kind, object);
                subject.normalize_restored(kind, object);
            })
        };
        let expected = describe(&before);
        let verdict = |world: &World| {
            let lost: Vec<&Saved> = backup.iter().filter(|saved| saved.is_lost(world)).collect();
            let is_collectable = |saved: &Saved| way == Way::Stale && owners(&saved.object).next().is_some();
            let is_reported = complaints::<S>(world).any(|new| complaints::<S>(&before).all(|old| old != new));
            match lost.iter().find(|saved| !is_collectable(saved) || !is_reported) {
                Some(saved) => Err(format!("{} {} was lost or replaced", saved.kind, key_of(&saved.object))),
                // Nothing is repaired, but a deletion would have to take the children along.
                None if way == Way::Paused => match backup.iter().find(|saved| saved.lacks_controller(world)) {
                    Some(saved) => Err(format!("{} {} has no owner", saved.kind, key_of(&saved.object))),
                    None => Ok(false),
                },
                None if lost.is_empty() => same(&expected, &describe(world)).map(|()| true),
                None => Ok(false),
            }
        };
        // Twice, since it may only have been on its way through that state.
        for _ in 0..2 {
            come_to_rest(run).await?;
            if !run.reaches(&|world| verdict(world).is_ok()).await {
                break;
            }
        }
        run.look_afresh().await;
        verdict(&run.world())
    }

    /// Removes the story's objects from the cluster, and returns those that a backup has.
    async fn take_away(&self, world: &World) -> Vec<Saved> {
        let plane = self.stage.cluster.control_plane();
        let stored = plane.created_since(self.stage.prepared.get()).await;
        let mut keys = Vec::new();
        let mut backup = Vec::new();
        for (kind, object) in world.objects() {
            let worth = self.scenario.subject.worth(kind, object, world);
            let key = stored.get(object["metadata"]["resourceVersion"].as_str().unwrap());
            let Some(key) = key.filter(|_| worth != Worth::LeftAlone) else {
                continue;
            };
            keys.push(key);
            if worth != Worth::LeftOut && object["metadata"]["deletionTimestamp"].is_null() {
                backup.push(Saved {
                    kind,
                    object: object.clone(),
                    worth,
                    restored: Value::Null,
                });
            }
        }
        plane.remove(keys).await;
        backup
    }

    async fn bring_back(&self, saved: &mut Saved, way: Way) {
        let cluster = &self.stage.cluster;
        let namespace = saved.object["metadata"]["namespace"].as_str();
        let objects = cluster.collection(saved.kind, namespace).await;
        let mut manifest = saved.manifest(way);
        if way == Way::Paused && S::REPORTED.contains(&saved.kind) {
            manifest["metadata"]["annotations"]["sextet/paused"] = "true".into();
        }
        let manifest = serde_json::from_value(manifest).unwrap();
        let created = match objects.create(&PostParams::default(), &manifest).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => return,
            created => created.unwrap(),
        };
        saved.restored = json!(created.metadata.uid);
        if self.scenario.subject.has_others_status(saved.kind) && saved.object["status"].is_object() {
            let status = kube::api::Patch::Merge(json!({"status": saved.object["status"]}));
            // The garbage collector may have been quicker.
            let name = created.metadata.name.unwrap();
            let _ = objects
                .patch_status(&name, &kube::api::PatchParams::default(), &status)
                .await;
        }
    }
}

impl Saved {
    fn manifest(&self, way: Way) -> Value {
        let mut manifest = self.object.clone();
        let mut dropped = json!({"status": null, "metadata": {
            "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null,
        }});
        if way != Way::Stale {
            dropped["metadata"]["ownerReferences"] = Value::Null;
        }
        if self.kind == "Service" && manifest["spec"]["clusterIP"] != "None" {
            dropped["spec"] = json!({"clusterIP": null, "clusterIPs": null, "healthCheckNodePort": null});
            for port in manifest["spec"]["ports"].as_array_mut().into_iter().flatten() {
                port["nodePort"].take();
            }
        }
        json_patch::merge(&mut manifest, &dropped);
        manifest
    }

    fn lacks_controller(&self, world: &World) -> bool {
        let has_one = |object| owners(object).any(|owner| owner["controller"] == true);
        let found = world.get(self.kind, &key_of(&self.object));
        has_one(&self.object) && !found.is_null() && !has_one(found)
    }

    fn is_lost(&self, world: &World) -> bool {
        let found = &world.get(self.kind, &key_of(&self.object))["metadata"];
        let is_there =
            found["uid"].is_string() && found["uid"] == self.restored && found["deletionTimestamp"].is_null();
        self.worth != Worth::Replaceable && !is_there
    }
}

/// Waits for the controller and the garbage collector.
async fn come_to_rest<S: Subject>(run: &mut Run<'_, S>) -> Result<(), String> {
    run.settle(CALM).await?;
    run.reaches(&|world| !has_garbage::<S>(world)).await;
    run.statuses_catch_up().await?;
    run.settle(CALM * 2).await
}

fn has_garbage<S: Subject>(world: &World) -> bool {
    let is_gone = |owner: &Value| {
        let is_watched = |kind: &&str| kind.split('.').next() == owner["kind"].as_str();
        S::KINDS.iter().any(is_watched) && world.objects().all(|(_, it)| it["metadata"]["uid"] != owner["uid"])
    };
    let is_garbage = |object: &Value| object["metadata"]["deletionTimestamp"].is_null() && owners(object).any(is_gone);
    world.objects().any(|(_, object)| is_garbage(object))
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

/// The objects that say they are not ready, each with its reason.
fn complaints<S: Subject>(world: &World) -> impl Iterator<Item = (String, &Value)> {
    S::REPORTED
        .iter()
        .flat_map(|kind| world.all(kind))
        .filter_map(|object| {
            let mut conditions = object["status"]["conditions"].as_array()?.iter();
            let ready = conditions.find(|it| it["type"] == "Ready" && it["status"] == "False")?;
            Some((key_of(object), &ready["reason"]))
        })
}

/// The garbage collector starts only once it has listed every kind.
async fn wait_for_collection(api: &Api) {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    let metadata = json!({"namespace": "default", "name": "garbage", "ownerReferences": [owner]});
    api.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .await;
    api.wait_gone("ConfigMap", "default/garbage").await;
}

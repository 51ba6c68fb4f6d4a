//! What objects cost that are as large as the API server takes.

use std::time::{Duration, Instant};

use e2e::{
    load::{Installed, Load, create_all, stop},
    mebibytes, print_table,
};
use serde_json::{Value, json};
use testkit::{Chart, Cluster, Kubelet, Program, checks::World, eventually_within, key_of, kind_of, status::condition};

const COUNTS: [usize; 2] = [2, 20];
const PATIENCE: Duration = Duration::from_mins(10);

/// Ends with an error if a controller has passed its chart's memory limit.
pub(crate) async fn measure(loads: &[&'static dyn Load]) {
    let mut rows = Vec::new();
    let mut excessive = Vec::new();
    for &load in loads {
        println!("{}: oversized objects beside a tenth of the usual work", load.name());
        let limit = memory_limit(load).await;
        for count in COUNTS {
            let (row, memory) = with_oversized(load, count).await;
            let [time, cpu, reasons] = row;
            rows.push([
                format!("{}, {count}", load.name()),
                time,
                cpu,
                mebibytes(memory),
                mebibytes(limit),
                reasons,
            ]);
            excessive.extend((memory > limit).then_some(load.name()));
        }
    }
    print_table(["", "TIME", "CPU", "MEMORY", "LIMIT", "REASONS"], &rows);
    assert!(excessive.is_empty(), "past the chart's limit: {excessive:?}");
}

/// The time, the CPU and the reasons until each has a status, and the peak memory, a restart included.
async fn with_oversized(load: &'static dyn Load, count: usize) -> ([String; 3], u64) {
    let cluster = Cluster::private().await;
    let installed = Installed::on(&cluster, load).await;
    let _kubelet = load.needs_kubelet().then(|| Kubelet::start(&cluster));
    create_all(&cluster, load.objects(load.usual().0 / 10)).await;
    let program = Program::start(&mut installed.command()).await;
    eventually_within(PATIENCE, "the usual work", async || {
        load.converged(&World::read(&cluster, load.kinds()).await).ok()
    })
    .await;

    let objects: Vec<Value> = (0..count).map(|number| oversized(load, number)).collect();
    // As under upstream's CRDs, which let them in.
    cluster.drop_rules(&kind_of(&objects[0])).await;
    let started = Instant::now();
    let cpu_before = program.cpu_time();
    let mut reasons = Vec::new();
    // One at a time, since the API server needs seconds for each.
    for object in &objects {
        create_all(&cluster, vec![object.clone()]).await;
        reasons.push(eventually_within(PATIENCE, "a status", async || reason(&cluster, object).await).await);
    }
    reasons.sort();
    reasons.dedup();
    let time = format!("{:.1} s", started.elapsed().as_secs_f64());
    let cpu = format!("{:.2} s", program.cpu_time().saturating_sub(cpu_before).as_secs_f64());
    let memory = program.peak_memory();

    stop(program).await;
    let program = Program::start(&mut installed.command()).await;
    let mut used = Duration::ZERO;
    while program.cpu_time().saturating_sub(used) > load.calm() / 4 || used.is_zero() {
        used = program.cpu_time().max(Duration::from_nanos(1));
        tokio::time::sleep(load.calm()).await;
    }
    ([time, cpu, reasons.join(", ")], memory.max(program.peak_memory()))
}

async fn reason(cluster: &Cluster, object: &Value) -> Option<String> {
    // Each read costs the API server a megabyte.
    tokio::time::sleep(Duration::from_millis(200)).await;
    let stored = cluster.get(&kind_of(object), &key_of(object)).await.unwrap();
    Some(condition(&stored, "Ready")["reason"].as_str()?.to_owned())
}

async fn memory_limit(load: &dyn Load) -> u64 {
    let objects = Chart::new(load.name(), load.namespace()).render().await;
    let pointer = "/spec/template/spec/containers/0/resources/limits/memory";
    let limit = objects
        .iter()
        .find_map(|object| object.pointer(pointer)?.as_str())
        .unwrap();
    limit.strip_suffix("Mi").unwrap().parse::<u64>().unwrap() << 10
}

/// Most have about 1 MiB of small items, which cost the most to hold.
fn oversized(load: &dyn Load, number: usize) -> Value {
    let many = |count: usize, item: &dyn Fn(usize) -> Value| (0..count).map(item).collect::<Value>();
    let entries = || {
        (0..15_000)
            .map(|key| (format!("k{key}"), "v".repeat(50)))
            .collect::<Value>()
    };
    let arguments = || many(250_000, &|_| json!("a"));
    let first = |size| load.objects(size).remove(0);
    let last = || load.objects(2).pop().unwrap();
    let (mut object, spec) = match (load.name(), number % 2) {
        ("grant-issuer", 0) => (first(1), json!({"pod": {"args": arguments()}})),
        ("grant-issuer", _) => (first(1), json!({"pod": {"labels": entries()}})),
        ("sandbox-pools", 0) => (last(), json!({"replicas": i32::MAX})),
        ("sandbox-pools", _) => {
            let sandbox =
                json!({"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "metadata": last()["metadata"]});
            let container = json!({"name": "main", "image": "localhost/unused", "args": arguments()});
            (sandbox, json!({"podTemplate": {"spec": {"containers": [container]}}}))
        }
        ("site-cidr", variant) => {
            let assignment = if variant == 0 {
                let patterns = many(1_000, &|name| json!(format!(r"(?i)^\p{{Any}}{{1,20}}-{name}$")));
                json!({"cidrBlocks": [format!("172.16.{number}.0/24")], "nodeRegex": patterns})
            } else {
                json!({"cidrBlocks": many(50_000, &|it| json!(format!("{}.{}.{}.0/24", 11 + number, it >> 8, it & 255)))})
            };
            let spec = json!({"nodeCidrs": [format!("192.168.{number}.0/24")], "podCidrAssignments": [assignment]});
            (last(), spec)
        }
        ("mesh-config", _) => (first(2), json!({"proxy": entries()})),
        ("etcd-operator", 0) => (first(1), json!({"members": i32::MAX})),
        ("etcd-operator", _) => (first(1), json!({"template": {"metadata": {"labels": entries()}}})),
        _ => {
            let locations = many(70_000, &|_| json!({"any": "/"}));
            let backend = load.objects(1).remove(1);
            (
                backend,
                json!({"permissions": [{"name": "all", "locations": locations}]}),
            )
        }
    };
    // A MeshConfig counts only under one name.
    let field = if load.name() == "mesh-config" {
        "namespace"
    } else {
        "name"
    };
    object["metadata"][field] = format!("large-{number}").into();
    json_patch::merge(&mut object["spec"], &spec);
    object
}

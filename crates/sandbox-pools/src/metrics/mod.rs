//! The metrics, under agent-sandbox's names.

mod series;

use std::sync::Arc;

use jiff::Timestamp;
use kube_utils::{
    Cache, Clock, Key, Object,
    meta::{self, created_at, is_deleting, namespace},
    metrics::{on_scrape, register},
    names::is_subdomain,
    owner::controller_key,
};
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, Result};

use self::series::{OTHER, Series, Subjects};
use crate::{
    Sandbox, SandboxClaim, SandboxTemplate, SandboxWarmPool,
    api::{
        keys,
        metadata::{annotation, known_creator, label},
        reasons,
    },
    member::inventory::Inventory,
};

const CLAIM_BUCKETS: [u32; 15] = [
    100, 250, 500, 750, 1000, 1250, 1500, 2000, 2500, 5000, 10_000, 30_000, 60_000, 120_000, 240_000,
];
const CREATION_BUCKETS: [u32; 14] = [
    50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 120_000, 240_000, 300_000, 600_000,
];

type Counter = Arc<Series<IntCounterVec>>;
type Histogram = Arc<Series<HistogramVec>>;

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(format!("agent_sandbox_{name}"), help)
}

fn histogram(opts: Opts, buckets: &[u32], labels: &[&str]) -> Result<HistogramVec> {
    let opts = HistogramOpts::from(opts).buckets(buckets.iter().copied().map(f64::from).collect());
    HistogramVec::new(opts, labels)
}

/// A start in the future is skipped.
fn observe(histogram: &Histogram, subject: Key, labels: &[&str], start: Option<Timestamp>, now: Timestamp) {
    if let Some(start) = start.filter(|start| *start <= now) {
        histogram
            .of(subject, labels)
            .observe(now.duration_since(start).as_millis_f64());
    }
}

fn all_in<K: Object>(cache: &Cache<K>) -> Subjects {
    let cache = cache.clone();
    Arc::new(move || cache.keys().into_iter().collect())
}

/// The templates that exist, and those that Sandboxes still name.
fn templates_in_use(sandboxes: &Cache<Sandbox>, templates: Option<&Cache<SandboxTemplate>>) -> Subjects {
    let (sandboxes, templates) = (sandboxes.clone(), templates.cloned());
    Arc::new(move || {
        let named = sandboxes.each().map(|sandbox| template_key(&sandbox));
        named.chain(templates.iter().flat_map(Cache::keys)).collect()
    })
}

fn template_key(sandbox: &Sandbox) -> Key {
    Key::of(sandbox).sibling(template(sandbox, "unknown"))
}

fn launch_type(sandbox: &Sandbox) -> &'static str {
    if label(sandbox, keys::LAUNCH_TYPE) == Some("warm") {
        "warm"
    } else {
        "cold"
    }
}

fn template<'a>(sandbox: &'a Sandbox, unknown: &'a str) -> &'a str {
    annotation(sandbox, keys::TEMPLATE_REF)
        .filter(|name| is_subdomain(name))
        .unwrap_or(unknown)
}

fn creator(object: &impl kube::Resource) -> &str {
    known_creator(label(object, keys::CREATED_BY).unwrap_or_default())
}

pub(crate) fn count_blocked_templates(
    registry: &Registry,
    templates: &Cache<SandboxTemplate>,
    is_blocked: impl Fn(&Key) -> bool + Send + Sync + 'static,
) -> Result<()> {
    let opts = opts(
        "template_blocked",
        "1 while a template's NetworkPolicy is not in place.",
    );
    let gauge = IntGaugeVec::new(opts, &["namespace", "sandbox_template"]);
    let templates = templates.clone();
    on_scrape(registry, gauge, move |gauge| {
        gauge.reset();
        for key in templates.keys() {
            let series = gauge.with_label_values(&[key.namespace().unwrap_or_default(), key.name()]);
            series.set(is_blocked(&key).into());
        }
    })
}

fn describe_build(registry: &Registry) -> Result<()> {
    let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let build = [
        ("git_version", env!("CARGO_PKG_VERSION")),
        ("git_commit", "unknown"),
        ("build_date", "unknown"),
        ("go_version", "none"),
        ("compiler", "rustc"),
        ("platform", &platform),
    ];
    let info = IntGaugeVec::new(opts("build_info", "Always 1."), &build.map(|(name, _)| name));
    let info = register(registry, info)?;
    info.with_label_values(&build.map(|(_, value)| value)).set(1);
    Ok(())
}

fn count_sandboxes(registry: &Registry, sandboxes: Cache<Sandbox>) -> Result<()> {
    let labels = [
        "namespace",
        "ready_condition",
        "expired",
        "launch_type",
        "sandbox_template",
        "owned_by",
        "created_by",
    ];
    let gauge = IntGaugeVec::new(Opts::new("agent_sandboxes", "Sandboxes."), &labels);
    on_scrape(registry, gauge, move |gauge| {
        gauge.reset();
        for sandbox in sandboxes.list().iter().map(|sandbox| &**sandbox) {
            let owner = match controller_key::<SandboxClaim>(sandbox) {
                Some(_) => "SandboxClaim",
                None if sandbox.is_member() => "SandboxWarmPool",
                None => "None",
            };
            let ready = sandbox.is_ready().to_string();
            let expired = (sandbox.reason() == reasons::SANDBOX_EXPIRED).to_string();
            let template = template(sandbox, "unknown");
            let values = [
                namespace(sandbox),
                &ready,
                &expired,
                launch_type(sandbox),
                template,
                owner,
                creator(sandbox),
            ];
            gauge.with_label_values(&values).inc();
        }
    })
}

pub(crate) struct SandboxMetrics {
    latency: Histogram,
}

impl SandboxMetrics {
    pub(crate) fn new(
        registry: &Registry,
        clock: &Clock,
        sandboxes: &Cache<Sandbox>,
        templates: Option<&Cache<SandboxTemplate>>,
    ) -> Result<Self> {
        describe_build(registry)?;
        count_sandboxes(registry, sandboxes.clone())?;
        let opts = opts(
            "creation_latency_ms",
            "From a Sandbox's creation until it is first Ready.",
        );
        let labels = ["namespace", "launch_type", "sandbox_template"];
        let latency = histogram(opts, &CREATION_BUCKETS, &labels);
        Ok(Self {
            latency: Series::register(registry, latency, clock, &templates_in_use(sandboxes, templates))?,
        })
    }

    pub(crate) fn first_ready(&self, sandbox: &Sandbox, now: Timestamp) {
        let labels = [namespace(sandbox), launch_type(sandbox), template(sandbox, "unknown")];
        observe(
            &self.latency,
            template_key(sandbox),
            &labels,
            Some(created_at(sandbox)),
            now,
        );
    }
}

pub(crate) struct PoolMetrics {
    created: Counter,
}

impl PoolMetrics {
    pub(crate) fn new(
        registry: &Registry,
        clock: &Clock,
        pools: &Cache<SandboxWarmPool>,
        members_of: impl Fn(&SandboxWarmPool) -> Vec<Arc<Sandbox>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let labels = ["namespace", "warmpool_name", "sandbox_template", "sandbox_status"];
        let size = IntGaugeVec::new(opts("warmpool_size", "Members of a pool."), &labels);
        let subjects = all_in(pools);
        let pools = pools.clone();
        on_scrape(registry, size, move |gauge| {
            gauge.reset();
            for pool in pools.list().iter().map(|pool| &**pool) {
                let template = &pool.spec.sandbox_template_ref.name;
                let series = |status| gauge.with_label_values(&[namespace(pool), meta::name(pool), template, status]);
                let [ready, pending, succeeded, failed] = ["ready", "pending", "succeeded", "failed"].map(series);
                for member in members_of(pool).iter().filter(|member| !is_deleting(&***member)) {
                    match member.reason() {
                        _ if member.is_ready() => ready.inc(),
                        reasons::POD_SUCCEEDED => succeeded.inc(),
                        reasons::POD_FAILED => failed.inc(),
                        _ => pending.inc(),
                    }
                }
            }
        })?;
        let created = IntCounterVec::new(opts("warm_created_total", "Pool members created."), &labels[..2]);
        Ok(Self {
            created: Series::register(registry, created, clock, &subjects)?,
        })
    }

    pub(crate) fn created(&self, pool: &SandboxWarmPool) {
        self.created
            .of(Key::of(pool), &[namespace(pool), meta::name(pool)])
            .inc();
    }
}

pub(crate) struct ClaimMetrics {
    /// Since the controller, the webhook and the client first knew of the claim.
    latencies: [Histogram; 3],
    served: Counter,
}

impl ClaimMetrics {
    pub(crate) fn new(registry: &Registry, inventory: &Inventory) -> Result<Self> {
        let clock = &inventory.options.clock;
        let templates = templates_in_use(&inventory.sandboxes, Some(&inventory.templates));
        let latency = |name, since| {
            let help = format!("From when {since} a claim until it is first Ready.");
            let latency = histogram(opts(name, &help), &CLAIM_BUCKETS, &["launch_type", "sandbox_template"]);
            Series::register(registry, latency, clock, &templates)
        };
        let labels = [
            "namespace",
            "sandbox_template",
            "launch_type",
            "warmpool_name",
            "pod_condition",
            "created_by",
        ];
        Ok(Self {
            latencies: [
                latency("claim_controller_startup_latency_ms", "the controller saw")?,
                latency("claim_startup_latency_ms", "a webhook saw")?,
                latency("client_claim_startup_latency_ms", "a client asked for")?,
            ],
            served: Series::register(
                registry,
                IntCounterVec::new(opts("claim_creation_total", "Sandboxes given to claims."), &labels),
                clock,
                &all_in(&inventory.pools),
            )?,
        })
    }

    pub(crate) fn served(&self, claim: &SandboxClaim, sandbox: &Sandbox) {
        let pool = Some(&*claim.spec.warm_pool_ref.name)
            .filter(|name| is_subdomain(name))
            .unwrap_or(OTHER);
        let condition = if sandbox.is_ready() { "ready" } else { "not_ready" };
        self.served
            .of(
                Key::of(claim).sibling(pool),
                &[
                    namespace(claim),
                    template(sandbox, "__unknown__"),
                    launch_type(sandbox),
                    pool,
                    condition,
                    creator(claim),
                ],
            )
            .inc();
    }

    pub(crate) fn first_ready(&self, claim: &SandboxClaim, sandbox: &Sandbox, first_seen: Timestamp, now: Timestamp) {
        let stamped = |key| annotation(claim, key).map(|time| time.parse().ok());
        let starts = [
            stamped(keys::FIRST_OBSERVED_AT).unwrap_or(Some(first_seen)),
            stamped(keys::WEBHOOK_OBSERVED_AT).flatten(),
            stamped(keys::CLIENT_REQUESTED_AT).flatten(),
        ];
        let labels = [launch_type(sandbox), template(sandbox, "__unknown__")];
        for (histogram, start) in self.latencies.iter().zip(starts) {
            observe(histogram, template_key(sandbox), &labels, start, now);
        }
    }
}

//! etcd's quota, compaction and timing.

use std::{ops::RangeInclusive, time::Duration};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube_utils::{GoDuration, Quantity};

use super::{InvalidSpec, refusal::duration};
use crate::api::{CompactionMode, EtcdSettings};

pub(crate) const DEFAULT_QUOTA: i64 = 2 << 30;
/// A snapshot of the largest still fits in one upload.
const QUOTAS: RangeInclusive<i64> = 16 << 20..=32 << 30;
/// History then stays for five to ten minutes, as under the Kubernetes API server.
const RETENTION: Duration = Duration::from_mins(5);
const HEARTBEAT: Duration = Duration::from_millis(100);
const ELECTION: Duration = Duration::from_secs(1);
const LONGEST_ELECTION: Duration = Duration::from_secs(50);

/// Settings that every supported version starts with.
#[derive(Clone, Debug)]
pub(crate) struct Tuning {
    /// In bytes.
    pub(crate) quota: i64,
    pub(crate) flags: Vec<String>,
}

impl Tuning {
    pub(crate) const QUOTA_FLAG: &str = "--quota-backend-bytes=";
    pub(crate) const COMPACTION_FLAG: &str = "--auto-compaction-mode=";

    pub(super) fn new(settings: &EtcdSettings) -> Result<Self, InvalidSpec> {
        let quota = quota(settings)?;
        let mut flags = compaction(settings)?.to_vec();
        flags.extend((quota != DEFAULT_QUOTA).then(|| format!("{}{quota}", Self::QUOTA_FLAG)));
        flags.extend(timing(settings)?);
        Ok(Self { quota, flags })
    }
}

fn quota(settings: &EtcdSettings) -> Result<i64, InvalidSpec> {
    let Some(given) = &settings.quota_backend_bytes else {
        return Ok(DEFAULT_QUOTA);
    };
    let bytes = Quantity::parse(given.0.trim()).map(Quantity::whole);
    bytes.filter(|bytes| QUOTAS.contains(bytes)).ok_or_else(|| {
        InvalidSpec::at(
            "etcd.quotaBackendBytes",
            "must be from 16Mi to 32Gi, with a unit such as Gi or G",
        )
    })
}

fn compaction(settings: &EtcdSettings) -> Result<[String; 2], InvalidSpec> {
    const FIELD: &str = "etcd.autoCompactionRetention";
    let given = match &settings.auto_compaction_retention {
        Some(IntOrString::Int(number)) => number.to_string(),
        Some(IntOrString::String(text)) => text.trim().to_owned(),
        None => String::new(),
    };
    let (mode, retention) = match settings.auto_compaction_mode {
        CompactionMode::Periodic => match duration(FIELD, &given)?.unwrap_or(RETENTION) {
            time if time.is_zero() || time.as_secs() > 0 => ("periodic", GoDuration::from(time).to_string()),
            _ => return Err(InvalidSpec::at(FIELD, "must be zero, or at least 1s")),
        },
        CompactionMode::Revision => match given.parse::<u32>() {
            Ok(count) => ("revision", count.to_string()),
            Err(_) => return Err(InvalidSpec::at(FIELD, "in this mode it must be a number of revisions")),
        },
    };
    Ok([
        format!("{}{mode}", Tuning::COMPACTION_FLAG),
        format!("--auto-compaction-retention={retention}"),
    ])
}

/// etcd does not start unless these limits hold.
fn timing(settings: &EtcdSettings) -> Result<Vec<String>, InvalidSpec> {
    let heartbeat = duration("etcd.heartbeatInterval", &settings.heartbeat_interval)?.unwrap_or(HEARTBEAT);
    let election = duration("etcd.electionTimeout", &settings.election_timeout)?.unwrap_or(ELECTION);
    if heartbeat.as_millis() == 0 {
        return Err(InvalidSpec::at("etcd.heartbeatInterval", "must be at least 1ms"));
    }
    if !(heartbeat.saturating_mul(5)..=LONGEST_ELECTION).contains(&election) {
        let cause = format!("must be from five heartbeats of {} to 50s", GoDuration::from(heartbeat));
        return Err(InvalidSpec::at("etcd.electionTimeout", cause));
    }
    let flags = [
        (heartbeat != HEARTBEAT).then(|| format!("--heartbeat-interval={}", heartbeat.as_millis())),
        (election != ELECTION).then(|| format!("--election-timeout={}", election.as_millis())),
    ];
    Ok(flags.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn flags(settings: Value) -> Result<String, String> {
        let tuning = Tuning::new(&serde_json::from_value(settings).unwrap());
        Ok(tuning.map_err(|refusal| refusal.to_string())?.flags.join(" "))
    }

    #[test]
    fn settings_become_flags_in_etcds_units() {
        let all = json!({
            "quotaBackendBytes": "8Gi", "autoCompactionRetention": "1d", "heartbeatInterval": "0.25s",
            "electionTimeout": " 2500ms",
        });
        assert_eq!(
            flags(all).unwrap(),
            "--auto-compaction-mode=periodic --auto-compaction-retention=24h0m0s --quota-backend-bytes=8589934592 \
             --heartbeat-interval=250 --election-timeout=2500"
        );
        let by_count = json!({"autoCompactionMode": "revision", "autoCompactionRetention": 1000});
        assert_eq!(
            flags(by_count).unwrap(),
            "--auto-compaction-mode=revision --auto-compaction-retention=1000"
        );
    }

    #[test]
    fn what_etcd_would_refuse_or_misread_is_refused() {
        for (settings, field) in [
            (json!({"quotaBackendBytes": 8}), "quotaBackendBytes"),
            (json!({"quotaBackendBytes": "8GB"}), "quotaBackendBytes"),
            (json!({"autoCompactionRetention": 1000}), "autoCompactionRetention"),
            (json!({"autoCompactionRetention": "-1h"}), "autoCompactionRetention"),
            (json!({"autoCompactionMode": "revision"}), "autoCompactionRetention"),
            (json!({"heartbeatInterval": "100"}), "heartbeatInterval"),
            (json!({"heartbeatInterval": "0"}), "heartbeatInterval"),
            (json!({"heartbeatInterval": "201ms"}), "electionTimeout"),
            (json!({"electionTimeout": "51s"}), "electionTimeout"),
        ] {
            let refusal = flags(settings).unwrap_err();
            assert!(refusal.starts_with(&format!("spec.etcd.{field}: ")), "{refusal}");
        }
    }
}

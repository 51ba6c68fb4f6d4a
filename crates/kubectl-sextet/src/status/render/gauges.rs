//! The bars of pools, and the table of etcd members.

use jiff::Timestamp;

use super::{headings, indented};
use crate::{
    status::{
        cidrs::CidrPool,
        etcd::{Backups, Etcd, Member, Role},
        report::WarmPool,
    },
    terminal::{
        Line, Tone, table,
        units::{age, bar, size},
    },
};

pub(super) fn cidr_pools(pools: &[CidrPool]) -> Vec<Line> {
    let row = |pool: &CidrPool| {
        let tone = match pool.blocks.saturating_sub(pool.taken) {
            0 => Tone::Bad,
            free if free <= pool.blocks / 10 => Tone::Warn,
            _ => Tone::Good,
        };
        let ranges = match &pool.ranges[..] {
            [first, rest @ ..] if rest.len() > 1 => format!("{first} and {} more", rest.len()),
            few => few.join(" "),
        };
        vec![
            Tone::Plain.of(pool.site.as_deref().unwrap_or_default()),
            Tone::Plain.of(ranges),
            bar(pool.taken, pool.blocks, tone),
            Tone::Plain.of(format!(
                "{} of {} /{} blocks taken",
                pool.taken, pool.blocks, pool.block_length
            )),
        ]
    };
    table(pools.iter().map(row).collect())
}

pub(super) fn warm_pools(pools: &[WarmPool]) -> Vec<Line> {
    let row = |pool: &WarmPool| {
        vec![
            Tone::Plain.of(pool.id.key()),
            bar(
                pool.ready,
                pool.desired,
                if pool.ready < pool.desired {
                    Tone::Warn
                } else {
                    Tone::Good
                },
            ),
            Tone::Plain.of(format!("{} of {} ready", pool.ready, pool.desired)),
        ]
    };
    table(pools.iter().map(row).collect())
}

pub(super) fn etcd(cluster: &Etcd, now: Timestamp) -> Vec<Line> {
    let heading = Tone::Plain
        .of(format!("{}  ", cluster.id.key()))
        .then(backups(cluster.backups.as_ref(), now));
    let members = if cluster.members.is_empty() {
        vec![Tone::Faint.of("its status lists no members")]
    } else {
        let headings = headings(&["MEMBER", "ROLE", "ID", "VERSION", "SIZE", "IN USE"]);
        table(
            [headings]
                .into_iter()
                .chain(cluster.members.iter().map(member))
                .collect(),
        )
    };
    [heading].into_iter().chain(members.into_iter().map(indented)).collect()
}

fn backups(backups: Option<&Backups>, now: Timestamp) -> Line {
    let Some(backups) = backups else {
        return Tone::Warn.of("no store for backups");
    };
    let mut line = match backups.last {
        Some(last) => Tone::Plain.of(format!("last backup {} ago", age(last, now))),
        None => Tone::Warn.of("no backup yet"),
    };
    if let Some(revision) = backups.restorable_revision {
        line = line.and(Tone::Plain, format!(", restorable to revision {revision}"));
    }
    backups
        .failure
        .iter()
        .fold(line, |line, failure| line.and(Tone::Bad, format!("  {failure}")))
}

fn member(member: &Member) -> Vec<Line> {
    let role = match member.role {
        Role::Leader => Tone::Good.of("leader"),
        Role::Follower => Tone::Plain.of("follower"),
        Role::Learner => Tone::Warn.of("learner"),
        Role::Silent => Tone::Bad.of("no answer"),
    };
    let bytes = |count: i64| Tone::Plain.of(if count > 0 { size(count) } else { String::new() });
    vec![
        Tone::Plain.of(&member.name),
        role,
        Tone::Plain.of(&member.id),
        Tone::Plain.of(&member.version),
        bytes(member.db_size),
        bytes(member.in_use_size),
    ]
}

//! Which hosts a Backend may have, and the names of the certificate that they all share.

use std::collections::{BTreeSet, HashMap, HashSet};

use kube_utils::text::excerpt;

use super::{
    Reason,
    compiler::Compiler,
    entry::{Entry, Standing},
    trust::covers,
};
use crate::{
    api::{ALLOW_HOSTS_ANNOTATION, Backend},
    formats::syntax::{host_name, is_certifiable, is_dns_name},
};

/// Let's Encrypt takes 100 names in an order. The rest are left to the Proxy's owner.
const TENANTS_NAME_LIMIT: usize = 90;
const NAME_SHARE: usize = TENANTS_NAME_LIMIT / 2;
pub(super) const OWN_HOST: &str = "its host is the Proxy's domain, where Heimdallr answers all requests itself";

impl Compiler<'_> {
    /// Suspends `entry` unless it may have its host. A bad name would block the certificate of all the others.
    pub(super) fn check_host(&self, backend: &Backend, entry: &mut Entry) {
        let spec = &backend.spec;
        // A fault in the domain is the Proxy's, and must not cost any Backend its entry.
        let has_domain = is_dns_name(&self.domain);
        let domain = if has_domain { self.domain.as_str() } else { "invalid" };
        if !spec.fqdn.is_empty() && !is_dns_name(&host_name(&spec.fqdn)) {
            return entry.leave_out(
                Reason::InvalidSpec,
                &format!("fqdn \"{}\" is not a DNS name", excerpt(&spec.fqdn)),
            );
        }
        if !spec.layer.is_empty() && !is_dns_name(&format!("a.{}.{domain}", host_name(&spec.layer))) {
            entry.suspend(
                Reason::InvalidSpec,
                &format!("layer \"{}\" is not part of a DNS name", excerpt(&spec.layer)),
            );
            entry.dns_names.retain(|name| !name.starts_with('*'));
            if !entry.is_in() {
                return;
            }
        }
        if self.is_reserved(entry, "-dashboard") {
            return entry.leave_out(Reason::Conflict, "its name or host is that of the Proxy's dashboard");
        }
        let host = entry.host.clone().unwrap_or_default();
        // A tunnel does not pass through the HTTP server.
        if host == domain && spec.socket.is_none() {
            return entry.leave_out(Reason::Conflict, OWN_HOST);
        }
        let from = entry.namespace();
        let is_default = covers(&format!("*.{domain}"), &host);
        let is_allowed = match &self.hosts {
            _ if from == kube_utils::meta::namespace(self.proxy) => true,
            _ if !has_domain && (entry.holds_all() || spec.fqdn.is_empty()) => true,
            Some(list) => list.gives(from, &host),
            None => is_default || entry.standing != Standing::Tenant,
        };
        if !is_allowed {
            let why = match self.hosts {
                Some(_) => format!("the Proxy's annotation {ALLOW_HOSTS_ANNOTATION} needs the entry {from}={host}"),
                None => format!(
                    "its host is outside the domain, so the Proxy needs the annotation \
                     {ALLOW_HOSTS_ANNOTATION}: \"*=*.{domain}, {from}={host}\""
                ),
            };
            entry.is_barred = true;
            return entry.suspend(Reason::HostNotPermitted, &why);
        }
        let is_checked = entry.standing == Standing::Tenant && has_domain;
        let is_refused = |name: &String| is_checked && !is_certifiable(name.strip_suffix(domain).unwrap_or(name));
        if let Some(why) = entry
            .dns_names
            .iter()
            .find(|name| is_refused(name))
            .map(|name| reserved_label(name, domain))
        {
            entry.dns_names.retain(|name| !is_refused(name));
            entry.suspend(Reason::InvalidSpec, &why);
        }
    }

    /// Let's Encrypt refuses an order with a name that a wildcard in it covers.
    pub(super) fn dns_names(&self, entries: &[Entry]) -> Vec<String> {
        let mut names = BTreeSet::from([self.domain.clone(), format!("*.{}", self.domain)]);
        let certified = entries
            .iter()
            .filter(|entry| entry.is_in() && !entry.is_barred && !entry.is_withheld);
        names.extend(certified.flat_map(|entry| entry.dns_names.iter().cloned()));
        let is_covered = |name: &str| {
            name.split_once('.')
                .is_some_and(|(label, parent)| label != "*" && names.contains(&format!("*.{parent}")))
        };
        names.iter().filter(|name| !is_covered(name)).cloned().collect()
    }

    /// What the certificate needs for `backend`, besides the domain's wildcard.
    pub(super) fn added_names(&self, backend: &Backend) -> Vec<String> {
        let spec = &backend.spec;
        let layer = (!spec.layer.is_empty()).then(|| format!("*.{}.{}", host_name(&spec.layer), self.domain));
        let fqdn = host_name(&spec.fqdn);
        let has_wildcard = |parent: &str| parent == self.domain || layer == Some(format!("*.{parent}"));
        let is_covered = fqdn.is_empty() || fqdn.split_once('.').is_some_and(|(_, parent)| has_wildcard(parent));
        layer.into_iter().chain((!is_covered).then_some(fqdn)).collect()
    }
}

/// Says why the certificate cannot have `name`, and what to do.
fn reserved_label(name: &str, domain: &str) -> String {
    let layer = name
        .split_once('.')
        .and_then(|(_, parent)| parent.strip_suffix(domain)?.strip_suffix('.'));
    let remedy = layer.filter(|layer| is_certifiable(layer));
    let remedy = remedy.map(|layer| format!(", or give a Backend layer: {layer}, whose wildcard covers it"));
    format!(
        "{name} has a label with -- as its third and fourth characters, for which an authority may refuse the whole \
         certificate; rename it{}",
        remedy.unwrap_or_default()
    )
}

/// Leaves out each that may not have the host that it holds, if one that may have it asks for it.
pub(super) fn hand_over(entries: &mut [Entry]) {
    let permitted = entries.iter().filter(|entry| entry.is_in() && !entry.is_barred);
    let asked: HashSet<&String> = permitted.filter_map(|entry| entry.host.as_ref()).collect();
    let is_given_away = |entry: &Entry| entry.is_barred && entry.host.as_ref().is_some_and(|host| asked.contains(host));
    let losers: Vec<usize> = (0..entries.len())
        .filter(|index| is_given_away(&entries[*index]))
        .collect();
    for index in losers {
        entries[index].give_up();
    }
}

/// Suspends the tenants' newcomers for whose names the certificate has no room.
pub(super) fn limit_names(entries: &mut [Entry]) {
    let present = entries.iter_mut().filter(|entry| entry.is_in());
    let (assured, new): (Vec<_>, Vec<_>) =
        present.partition(|entry| entry.holds_all() || entry.standing != Standing::Tenant);
    let mut names: HashSet<String> = HashSet::new();
    let mut shares: HashMap<String, HashSet<String>> = HashMap::new();
    for entry in assured {
        names.extend(entry.dns_names.iter().cloned());
        shares
            .entry(entry.namespace().to_owned())
            .or_default()
            .extend(entry.dns_names.iter().cloned());
    }
    for entry in new {
        let share = shares.entry(entry.namespace().to_owned()).or_default();
        let added = entry.dns_names.iter().filter(|name| !names.contains(*name)).count();
        if added > 0 && share.len() + added > NAME_SHARE {
            let why = format!(
                "namespace {} would have over {NAME_SHARE} names in the certificate",
                entry.namespace()
            );
            entry.suspend(Reason::ConfigTooLarge, &why);
        } else if added > 0 && names.len() + added > TENANTS_NAME_LIMIT {
            let why = format!("the certificate would have over {TENANTS_NAME_LIMIT} names besides the domain's");
            entry.suspend(Reason::ConfigTooLarge, &why);
        }
        if entry.is_in() {
            names.extend(entry.dns_names.iter().cloned());
            share.extend(entry.dns_names.iter().cloned());
        }
    }
}

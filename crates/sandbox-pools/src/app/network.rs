//! The flags that shape the default NetworkPolicy.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use kube_utils::{
    names::{is_dns_label, is_label_value, is_qualified_name},
    shell::Fatal,
};

use crate::TemplateOptions;

/// A Pod's `dnsConfig` takes no more.
const MOST_NAME_SERVERS: usize = 3;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Default NetworkPolicy")]
pub(super) struct NetworkFlags {
    /// Public ranges to block too, such as those of the cluster's nodes, Pods and Services
    #[arg(long, value_name = "CIDR,...", value_delimiter = ',', value_parser = range)]
    blocked_cidrs: Vec<IpNet>,
    /// Ranges to let out although they are blocked
    #[arg(long, value_name = "CIDR,...", value_delimiter = ',', value_parser = range)]
    allowed_cidrs: Vec<IpNet>,
    /// Up to three name servers in place of 8.8.8.8 and 1.1.1.1; port 53 of each is let out
    #[arg(long, value_name = "ADDRESS,...", value_delimiter = ',', value_parser = address)]
    name_servers: Vec<IpAddr>,
    /// The Pods behind a name server that is a Service, such as kube-system/k8s-app=kube-dns
    #[arg(long, value_name = "NAMESPACE/LABEL=VALUE", value_parser = pods, requires = "name_servers")]
    name_server_pods: Option<(String, BTreeMap<String, String>)>,
}

impl NetworkFlags {
    pub(super) fn apply(&self, options: &mut TemplateOptions) -> Result<(), Fatal> {
        if self.name_servers.len() > MOST_NAME_SERVERS {
            return Err(format!("--name-servers: a Pod takes at most {MOST_NAME_SERVERS}").into());
        }
        options.blocked_cidrs.clone_from(&self.blocked_cidrs);
        options.allowed_cidrs.clone_from(&self.allowed_cidrs);
        options.name_servers.clone_from(&self.name_servers);
        options.name_server_pods.clone_from(&self.name_server_pods);
        Ok(())
    }
}

fn range(text: &str) -> Result<IpNet, String> {
    let range: IpNet = text.trim().parse().map_err(|_| "want a range such as 203.0.113.0/24")?;
    plain(range.addr())?;
    if range == range.trunc() {
        Ok(range)
    } else {
        Err(format!("want the start of the range, {}", range.trunc()))
    }
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    plain(text.trim().parse().map_err(|_| "want an IP address")?)
}

fn plain(address: IpAddr) -> Result<IpAddr, &'static str> {
    if address == address.to_canonical() {
        Ok(address)
    } else {
        Err("write an IPv4-mapped address as IPv4")
    }
}

fn pods(text: &str) -> Result<(String, BTreeMap<String, String>), &'static str> {
    match text
        .split_once('/')
        .and_then(|(namespace, label)| Some((namespace, label.split_once('=')?)))
    {
        Some((namespace, (key, value)))
            if is_dns_label(namespace) && is_qualified_name(key) && is_label_value(value) =>
        {
            Ok((namespace.to_owned(), [(key.to_owned(), value.to_owned())].into()))
        }
        _ => Err("want NAMESPACE/LABEL=VALUE"),
    }
}

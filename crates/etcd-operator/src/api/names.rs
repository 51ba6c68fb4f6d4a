use super::{CLIENT_PORT, PEER_PORT};

/// The names of one cluster's objects, hosts and URLs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    namespace: String,
    name: String,
    domain: String,
}

impl Names {
    /// The names for the cluster `name`, where cluster DNS serves `domain`, such as `cluster.local`.
    pub fn new(namespace: &str, name: &str, domain: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            domain: domain.to_owned(),
        }
    }

    /// The namespace of the cluster and of all its objects.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name of the resource.
    pub fn cluster(&self) -> &str {
        &self.name
    }

    /// The Secret with the certificate authority.
    pub fn ca_secret(&self) -> String {
        format!("etcd-{}-ca", self.name)
    }

    /// The Secret with the certificate that members show to clients and to each other.
    pub fn server_secret(&self) -> String {
        format!("etcd-{}-server-cert", self.name)
    }

    /// The Secret that clients mount.
    pub fn client_secret(&self) -> String {
        format!("etcd-{}-client-cert", self.name)
    }

    /// The Secret with a certificate of etcd's user `root`, for the defragmentation under etcd's authentication.
    pub fn root_secret(&self) -> String {
        format!("etcd-{}-root-cert", self.name)
    }

    /// The Pod in which a backup is verified.
    pub fn trial_pod(&self) -> String {
        format!("{}-verify", self.name)
    }

    /// The headless Service that gives members their host names.
    pub fn discovery_service(&self) -> String {
        format!("{}-discovery", self.name)
    }

    /// The Service that clients connect to.
    pub fn client_service(&self) -> String {
        format!("{}-client", self.name)
    }

    /// The members' ServiceAccount, and its Role and RoleBinding.
    pub fn service_account(&self) -> String {
        format!("{}-etcd", self.name)
    }

    /// The PodDisruptionBudget.
    pub fn disruption_budget(&self) -> String {
        self.service_account()
    }

    /// The CronJob that defragments the members.
    pub fn defragment_cron_job(&self) -> String {
        format!("etcd-{}-defragment", self.name)
    }

    /// The ConfigMap with what the operator has to remember of the cluster.
    pub fn record_config_map(&self) -> String {
        format!("{}-record", self.name)
    }

    /// The etcd member, Pod and PersistentVolumeClaim with this index, counted from 1.
    pub fn member(&self, index: usize) -> String {
        format!("{}-{index}", self.name)
    }

    /// The index in a member's name, if it has one.
    pub(crate) fn member_index(&self, member: &str) -> Option<usize> {
        let index = member.rsplit_once('-')?.1.parse().ok()?;
        (index > 0 && self.member(index) == member).then_some(index)
    }

    /// The ConfigMap that tells a member which cluster to join.
    pub fn bootstrap_config_map(member: &str) -> String {
        format!("{member}-bootstrap")
    }

    /// The host name of the client Service, which is also the TLS server name of every member.
    pub fn client_host(&self) -> String {
        self.service_host(&self.client_service())
    }

    /// The URL for clients.
    pub fn client_endpoint(&self) -> String {
        format!("https://{}:{CLIENT_PORT}", self.client_host())
    }

    /// The host name of a member.
    pub fn member_host(&self, member: &str) -> String {
        format!("{member}.{}", self.service_host(&self.discovery_service()))
    }

    /// The URL at which the other members reach a member.
    pub fn peer_url(&self, member: &str) -> String {
        format!("https://{}:{PEER_PORT}", self.member_host(member))
    }

    /// Whether a peer URL of either form is in the cluster's namespace.
    pub(crate) fn is_at_home(&self, peer_url: &str) -> bool {
        ["svc", "pod"]
            .iter()
            .any(|form| peer_url.contains(&format!(".{}.{form}.", self.namespace)))
    }

    /// The host name that stands for a Pod's address, such as `10-0-0-1.shop.pod.cluster.local`.
    pub(crate) fn address_host(&self, address: &str) -> String {
        format!(
            "{}.{}.pod.{}",
            address.replace(['.', ':'], "-"),
            self.namespace,
            self.domain
        )
    }

    /// The DNS names of the server certificate, in order.
    pub fn server_dns_names(&self) -> Vec<String> {
        vec![
            self.service_host(&self.discovery_service()),
            self.client_host(),
            format!("{}.{}.svc", self.client_service(), self.namespace),
            self.address_host("*"),
            self.member_host("*"),
        ]
    }

    /// The one DNS name of the client certificate.
    pub(crate) fn client_dns_name(&self) -> String {
        self.member_host(&self.name)
    }

    fn service_host(&self, service: &str) -> String {
        format!("{service}.{}.svc.{}", self.namespace, self.domain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_has_five_names_in_a_fixed_order() {
        assert_eq!(
            Names::new("shop", "db", "cluster.local").server_dns_names(),
            [
                "db-discovery.shop.svc.cluster.local",
                "db-client.shop.svc.cluster.local",
                "db-client.shop.svc",
                "*.shop.pod.cluster.local",
                "*.db-discovery.shop.svc.cluster.local",
            ]
        );
    }

    #[test]
    fn only_an_exact_name_has_an_index() {
        let names = Names::new("shop", "db", "cluster.local");
        assert_eq!(names.member_index("db-12"), Some(12));
        for other in ["db-0", "db-01", "db-+1", "db-x7k2p", "db-1-1", "dbx-1", "db"] {
            assert_eq!(names.member_index(other), None, "{other}");
        }
    }
}

//! The binary against a real SPIRE server and agent, on loopback.

use std::process::Command;

use serde_json::{Value, json};
use testkit::{Process, Scratch, eventually, free_port, run, tool, until};

use crate::{
    support::{CONFIGURATION, MUTATING, Mesh, Replica, VALIDATING, idle_configuration, spire_chart},
    webhook::{Traffic, assert_kubectl_is_answered, bundle},
};

const NODE: &str = "spiffe://example.org/node";

struct Spire<'a> {
    scratch: &'a Scratch,
    processes: Vec<Process>,
}

impl<'a> Spire<'a> {
    /// Starts both, with the Workload API at `agent.sock` and an entry for this user's processes.
    async fn start(scratch: &'a Scratch) -> Self {
        let mut spire = Self {
            scratch,
            processes: Vec::new(),
        };
        let port = free_port();
        let path = |name| json!(scratch.join(name));
        spire.launch(
            "spire-server",
            &format!(
                r#"server {{
                    bind_address = "127.0.0.1"
                    bind_port = {port}
                    socket_path = {}
                    data_dir = {}
                    trust_domain = "example.org"
                }}
                plugins {{
                    DataStore "sql" {{ plugin_data {{
                        database_type = "sqlite3"
                        connection_string = {}
                    }} }}
                    KeyManager "memory" {{ plugin_data {{}} }}
                    NodeAttestor "join_token" {{ plugin_data {{}} }}
                }}"#,
                path("server.sock"),
                path("server"),
                path("server.sqlite3"),
            ),
        );
        until("the SPIRE server", async || {
            run(&mut spire.command("healthcheck")).await.0 == 0
        })
        .await;
        scratch.write("bootstrap.pem", spire.bundle().await);
        let token = spire.call(&format!("token generate -spiffeID {NODE}")).await["value"].take();
        let uid = rustix::process::getuid().as_raw();
        let id = "spiffe://example.org/mesh-config";
        spire
            .call(&format!(
                "entry create -parentID {NODE} -spiffeID {id} -selector unix:uid:{uid} -dns localhost"
            ))
            .await;
        spire.launch(
            "spire-agent",
            &format!(
                r#"agent {{
                    server_address = "127.0.0.1"
                    server_port = {port}
                    socket_path = {}
                    data_dir = {}
                    trust_bundle_path = {}
                    trust_domain = "example.org"
                    join_token = {token}
                    experimental {{ sync_interval = "500ms" }}
                }}
                plugins {{
                    KeyManager "memory" {{ plugin_data {{}} }}
                    NodeAttestor "join_token" {{ plugin_data {{}} }}
                    WorkloadAttestor "unix" {{ plugin_data {{}} }}
                }}"#,
                path("agent.sock"),
                path("agent"),
                path("bootstrap.pem"),
            ),
        );
        spire
    }

    fn launch(&mut self, program: &str, config: &str) {
        let config = self.scratch.write(&format!("{program}.conf"), config);
        self.processes.push(Process::spawn(
            Command::new(tool(program)).args(["run", "-config"]).arg(config),
        ));
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(tool("spire-server"));
        command
            .args(words.split(' '))
            .arg("-socketPath")
            .arg(self.scratch.join("server.sock"));
        command
    }

    async fn call(&self, words: &str) -> Value {
        Process::output(self.command(words).args(["-output", "json"]))
            .await
            .parse()
            .unwrap()
    }

    async fn bundle(&self) -> String {
        Process::output(&mut self.command("bundle show")).await
    }

    /// Does something to an X.509 authority.
    async fn authority(&self, verb: &str, id: &Value) {
        self.call(&format!(
            "localauthority x509 {verb} -authorityID {}",
            id.as_str().unwrap()
        ))
        .await;
    }
}

#[tokio::test]
#[ignore = "needs SPIRE: hack/tools spire-server spire-agent"]
async fn it_starts_before_spire_and_follows_a_rotation_of_its_authority() {
    let mesh = Mesh::with(&spire_chart()).await;
    let scratch = Scratch::new();
    let more = "admissionregistration.k8s.io mutatingwebhookconfigurations get,update";
    mesh.account_with("aether-system/mesh-config", &[more]).await;
    idle_configuration(&mesh, MUTATING, "pods").await;
    let socket = format!(
        "--spire-workload-socket=unix://{}",
        scratch.join("agent.sock").display()
    );
    let flags = [
        "--spire-enabled",
        &socket,
        "--webhook-config-name",
        CONFIGURATION,
        "--mutating-webhook-config-name=pods",
    ];
    let replica = Replica::spawn(mesh.link().await, &flags);
    replica.webhook.register(&mesh, None).await;
    replica
        .wait_for_log("waiting for the SPIRE Workload API", |_| true)
        .await;

    let spire = Spire::start(&scratch).await;
    let both_follow = async |authorities: usize| {
        let has_them = |pem: &String| pem.matches("BEGIN").count() == authorities;
        let pem = eventually("SPIRE's bundle", async || Some(spire.bundle().await).filter(has_them)).await;
        for (kind, name) in [(VALIDATING, CONFIGURATION), (MUTATING, "pods")] {
            mesh.wait_for(kind, name, |configuration| bundle(configuration) == pem)
                .await;
        }
        pem
    };
    let first = both_follow(1).await;
    replica.wait_until_ready(true).await;
    assert_kubectl_is_answered(&mesh).await;

    let traffic = Traffic::start(&mesh, replica.webhook);
    let old = spire.call("localauthority x509 show").await["active"]["authority_id"].take();
    let new = spire.call("localauthority x509 prepare").await["prepared_authority"]["authority_id"].take();
    let second = both_follow(2).await.replace(&first, "");
    spire.authority("activate", &new).await;
    spire.authority("taint", &old).await;
    replica.webhook.wait_until_trusted_by(&second).await;
    spire.authority("revoke", &old).await;
    assert_eq!(both_follow(1).await, second);
    traffic.assert_none_failed().await;
    assert_eq!(
        replica
            .logged("injected SPIRE trust bundle into mutating webhook caBundle")
            .len(),
        3
    );
}

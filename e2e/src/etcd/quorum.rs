//! Watches a cluster's quorum from outside, without the operator's word for it.

use std::{cell::Cell, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use testkit::until;

use super::Etcd;

const SAMPLING: Duration = Duration::from_millis(500);
const READ_DEADLINE: Duration = Duration::from_secs(3);
const ANSWER_DEADLINE: Duration = Duration::from_secs(20);

impl Etcd<'_> {
    /// Runs `work`, and fails if meanwhile fewer than a majority of the voters answer. They need no
    /// leader for that, so an election does no harm, unless it brings none for long.
    pub async fn keeping_quorum<T>(&self, work: impl Future<Output = T>) -> T {
        let samples = Cell::new(0);
        let client = self.client().await;
        let watch = async {
            loop {
                let before = self.addresses().await;
                // Answers from before and after a change do not add up to one moment.
                let is_fine = self.majority_answers(&before).await || self.addresses().await != before;
                assert!(is_fine, "no majority of {} answers at {before:?}", self.name);
                let read = async || {
                    client
                        .try_call("kv/range", &json!({"key": "AA=="}), READ_DEADLINE)
                        .await
                        .is_ok()
                };
                until("a leader to serve a read", read).await;
                samples.set(samples.get() + 1);
                tokio::time::sleep(SAMPLING).await;
            }
        };
        let outcome = tokio::select! {
            outcome = Box::pin(work) => outcome,
            never = watch => never,
        };
        assert!(samples.get() > 0, "the quorum was never looked at");
        outcome
    }

    async fn addresses(&self) -> Vec<Value> {
        self.pods()
            .await
            .into_iter()
            .map(|mut pod| pod["status"]["podIP"].take())
            .collect()
    }

    async fn majority_answers(&self, addresses: &[Value]) -> bool {
        let ask = async |address| {
            self.client_at(address)
                .await
                .try_call("cluster/member/list", &json!({}), ANSWER_DEADLINE)
                .await
        };
        let mut replies: FuturesUnordered<_> = addresses
            .iter()
            .filter(|address| address.is_string())
            .map(ask)
            .collect();
        let mut answering = Vec::new();
        while let Some(reply) = replies.next().await {
            let Ok(reply) = reply else { continue };
            answering.push(reply["header"]["member_id"].clone());
            let voters = reply["members"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|member| member["isLearner"] != true);
            if voters.clone().filter(|voter| answering.contains(&voter["ID"])).count() > voters.count() / 2 {
                return true;
            }
        }
        false
    }
}

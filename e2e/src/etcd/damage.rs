//! Harm to a member's data, from beside the node of `hack/node`.

use std::{fs, os::unix::fs::FileExt, process::Command, time::Duration};

use testkit::{Process, eventually};

use super::{Etcd, Writes};

const VALUE: &[u8] = b"a value that is about to rot";

impl Etcd<'_> {
    /// Writes a value, and then changes one byte of it on the volume of `victim`.
    pub async fn rot(&self, victim: &str, writes: &Writes) {
        self.client()
            .await
            .put("marker", VALUE, Duration::from_secs(30))
            .await
            .unwrap();
        let claim = self
            .site
            .get("PersistentVolumeClaim", &self.key_of(victim))
            .await
            .unwrap();
        let volume = self
            .site
            .get("PersistentVolume", claim["spec"]["volumeName"].as_str().unwrap())
            .await
            .unwrap();
        let path = format!(
            "{}/{victim}.etcd/member/snap/db",
            volume["spec"]["hostPath"]["path"].as_str().unwrap()
        );
        // Until later writes have filled its page, etcd keeps moving the value.
        for _ in 0..40 {
            writes.flow().await;
        }
        let find = async || {
            let bytes = fs::read(&path).unwrap();
            let places = bytes
                .windows(VALUE.len())
                .enumerate()
                .filter(|(_, window)| *window == VALUE);
            Some(places.map(|(place, _)| place as u64).collect::<Vec<_>>()).filter(|places| !places.is_empty())
        };
        let file = fs::File::options().write(true).open(&path).unwrap();
        for place in eventually("the value to be on disk", find).await {
            file.write_all_at(b"A", place).unwrap();
        }
    }
}

/// Restarts a member in the same Pod, since peers turn a new address away until DNS has it, and then
/// nothing is compared.
pub async fn restart_in_place(member: &str) {
    let flag = format!("--data-dir=/data/{member}.etcd");
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    let etcd =
        processes.find(|entry| fs::read_to_string(entry.path().join("cmdline")).is_ok_and(|line| line.contains(&flag)));
    Process::output(
        Command::new("sh")
            .args(["-c", "kill $0"])
            .arg(etcd.unwrap().file_name()),
    )
    .await;
}

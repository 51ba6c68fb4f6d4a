use fastrand::Rng;
use grant_issuer::{Issuer, Keys};
use jiff::Timestamp;
use serde_json::{Value, json};
use testkit::{Scratch, checks::World, free_port, key_of, secret_entry};

use super::{Action, Change, Load, example, name, require};

const ISSUER: &str = "http://127.0.0.1";
const KEY_SECRET: &str = "system/grant-issuer-key";
const RUBBISH: &str = "rubbish";

/// grant-issuer's work: grants, each with a Pod and a token.
pub struct Grants;

impl Grants {
    /// `count` grants whose tokens last for `lease`.
    pub fn lasting(count: usize, lease: &str) -> Vec<Value> {
        let mut grant = example("grant-issuer", "trusted.yaml").remove(0);
        grant["spec"]["lease"] = lease.into();
        let numbered = |number| {
            grant["metadata"]["name"] = format!("app-{number}").into();
            grant.clone()
        };
        (0..count).map(numbered).collect()
    }
}

impl Load for Grants {
    fn name(&self) -> &'static str {
        "grant-issuer"
    }

    fn usual(&self) -> (usize, &'static str) {
        (500, "grants")
    }

    fn kinds(&self) -> &'static [&'static str] {
        &["CapacityGrant", "Secret", "Pod"]
    }

    fn needs_kubelet(&self) -> bool {
        true
    }

    /// It does not start without its key.
    fn may_end(&self, log: &str) -> bool {
        log.lines()
            .last()
            .is_some_and(|line| line.contains(&format!("secret {KEY_SECRET}: ")))
    }

    fn flags(&self, _scratch: &Scratch) -> Vec<String> {
        vec![
            format!("--addr=127.0.0.1:{}", free_port()),
            format!("--issuer={ISSUER}"),
            "--allowed-namespaces=media".into(),
        ]
    }

    fn objects(&self, size: usize) -> Vec<Value> {
        Self::lasting(size, "1h")
    }

    fn edit(&self, round: usize) -> Action {
        Action::Patch(
            "CapacityGrant",
            format!("media/app-{round}"),
            json!({"spec": {"lease": "2h"}}),
        )
    }

    fn churn(&self, rng: &mut Rng) -> Action {
        let number = rng.usize(..30);
        let grant = format!("media/app-{number}");
        let child = format!("media/app-{number}-grant");
        match rng.u8(..8) {
            0 => Action::Delete("CapacityGrant", grant),
            1 => Action::Delete("Pod", child),
            2 => Action::Delete("Secret", child),
            3 => Action::Patch("Secret", child, json!({"stringData": {"grant.jwt": RUBBISH}})),
            _ => {
                let mut grant = Self::lasting(number + 1, &format!("{}s", rng.u8(40..90))).remove(number);
                grant["spec"]["pod"]["labels"] = json!({"release": rng.u16(..).to_string()});
                Action::Apply(grant)
            }
        }
    }

    fn converged(&self, world: &World) -> Result<(), String> {
        let issuer = issuer(world.get("Secret", KEY_SECRET))?;
        world.all("CapacityGrant").try_for_each(|grant| {
            let key = format!("{}-grant", key_of(grant));
            let audience = format!("{}-grant.media", name(grant));
            let token = secret_entry(world.get("Secret", &key), "grant.jwt").unwrap_or_default();
            let token = issuer
                .verify(&token, &audience)
                .map_err(|error| format!("{key}: {error}"))?;
            require(token.expires_at() > Some(Timestamp::now()), || {
                format!("{key} has expired")
            })?;
            let pod = &world.get("Pod", &key)["metadata"];
            let is_current = pod["ownerReferences"][0]["uid"] == grant["metadata"]["uid"]
                && pod["labels"]["release"] == grant["spec"]["pod"]["labels"]["release"];
            require(is_current && grant["status"]["ready"] == true, || {
                format!("{key} is {}", grant["status"])
            })
        })
    }

    fn invariant(
        &self,
        Change {
            kind,
            before,
            first,
            after,
            all,
        }: &Change<'_>,
    ) -> Result<(), String> {
        if *kind != "Secret" || before["data"] == after["data"] {
            return Ok(());
        }
        require(key_of(after) != KEY_SECRET || first["data"] == after["data"], || {
            "the signing key has changed".to_owned()
        })?;
        let Some(token) = secret_entry(after, "grant.jwt").filter(|token| token != RUBBISH) else {
            return Ok(());
        };
        issuer(&all[KEY_SECRET])?
            .verify(&token, &format!("{}.media", name(after)))
            .map(drop)
            .map_err(|error| error.to_string())
    }
}

fn issuer(secret: &Value) -> Result<Issuer, String> {
    let key = secret_entry(secret, "key.json").ok_or("there is no signing key")?;
    Ok(Issuer::new(
        Keys::from_jwks(format!(r#"{{"keys": [{key}]}}"#).as_bytes()).unwrap(),
        ISSUER,
    ))
}

//! Checks of a definition's rules, and objects from before there were any.

use serde_json::{Value, json};

use crate::{Cluster, eventually, key_of, kind_of, until};

impl Cluster {
    /// Takes every CEL rule and pattern out of the definition of `kind`, which is then like an earlier release's or
    /// upstream's. It suits a test of what the controller makes of bad objects.
    pub async fn drop_rules(&self, kind: &str) {
        let definition = self.definition(kind).await;
        let mut lax = definition["spec"]["versions"].clone();
        strip(&mut lax);
        self.set_versions(kind, &definition, lax).await;
    }

    /// [Drops the rules](Self::drop_rules) only while `writes` runs.
    pub async fn without_rules<T>(&self, kind: &str, writes: impl AsyncFnOnce() -> T) -> T {
        let definition = self.definition(kind).await;
        self.drop_rules(kind).await;
        let outcome = writes().await;
        self.set_versions(kind, &definition, definition["spec"]["versions"].clone())
            .await;
        outcome
    }

    /// Stores an object that the rules may refuse, to see what the controller makes of it.
    pub async fn apply_unchecked(&self, object: &Value) -> Value {
        match self.try_apply(object).await {
            Ok(stored) => stored,
            Err(_) => {
                self.without_rules(&kind_of(object), async || self.apply(object).await)
                    .await
            }
        }
    }

    /// Fails unless each object is refused with a message that has its text in it. Once stored all the same, each must
    /// still take `elsewhere`, a merge patch, and a status and a finalizer, and must be deletable. They are of one kind.
    pub async fn assert_refuses_and_spares(&self, cases: &[(Value, &str)], elsewhere: &Value) {
        let kind = &kind_of(&cases[0].0);
        // The cluster may have come from a test that dropped them.
        let definition = self.definition(kind).await;
        self.set_versions(kind, &definition, definition["spec"]["versions"].clone())
            .await;
        for (object, text) in cases {
            let refusal = self.try_apply(object).await.err().map(|error| error.to_string());
            assert!(
                refusal.as_ref().is_some_and(|it| it.contains(text)
                    && !it.contains("for rule:")
                    && !it.contains("evaluating rule")),
                "{object}: {refusal:?} lacks {text:?}"
            );
        }
        let mut keys = Vec::new();
        self.without_rules(kind, async || {
            for (number, (object, _)) in cases.iter().enumerate() {
                let mut object = object.clone();
                object["metadata"]["name"] =
                    format!("{}-{number}", object["metadata"]["name"].as_str().unwrap()).into();
                keys.push(key_of(&self.apply(&object).await));
            }
        })
        .await;
        for key in &keys {
            self.patch(kind, key, elsewhere.clone()).await;
            self.patch(kind, key, json!({"metadata": {"finalizers": ["example.test/hold"]}}))
                .await;
            if self.get(kind, key).await.unwrap()["status"].is_object() {
                self.patch_status(kind, key, json!({"observedGeneration": 1})).await;
            }
            self.delete(kind, key).await;
            self.patch(kind, key, json!({"metadata": {"finalizers": null}})).await;
            self.wait_gone(kind, key).await;
        }
    }

    async fn definition(&self, kind: &str) -> Value {
        let objects = self.collection(kind, None).await;
        let path: Vec<&str> = objects.resource_url().split('/').collect();
        self.get("CustomResourceDefinition", &format!("{}.{}", path[4], path[2]))
            .await
            .unwrap()
    }

    /// A table of the kind shows the columns of the definition that is in force, so one of those tells when it is.
    async fn set_versions(&self, kind: &str, definition: &Value, versions: Value) {
        let mark = format!("Mark{:08x}", fastrand::u32(..));
        let mut marked = versions.clone();
        for version in marked.as_array_mut().unwrap() {
            version["additionalPrinterColumns"] = json!([{"name": mark, "type": "string", "jsonPath": ".kind"}]);
        }
        let objects = self.collection(kind, None).await;
        let table = async || {
            let request = http::Request::get(format!("{}?limit=1", objects.resource_url()))
                .header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
            self.client().request_text(request.body(Vec::new()).unwrap()).await.ok()
        };
        for (versions, is_marked) in [(marked, true), (versions, false)] {
            self.patch(
                "CustomResourceDefinition",
                &key_of(definition),
                json!({"spec": {"versions": versions}}),
            )
            .await;
            until("the definition to be in force", async || {
                eventually("a table", table).await.contains(&mark) == is_marked
            })
            .await;
        }
    }
}

fn strip(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields
                .retain(|name, field| name != "x-kubernetes-validations" && !(name == "pattern" && field.is_string()));
            fields.values_mut().for_each(strip);
        }
        Value::Array(items) => items.iter_mut().for_each(strip),
        _ => {}
    }
}

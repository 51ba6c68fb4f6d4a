//! A whole controller: a Greeting keeps one ConfigMap for each guest.

use k8s_openapi::{api::core::v1::ConfigMap, apiextensions_apiserver::pkg::apis::apiextensions::v1 as definitions};
use kube::{CustomResource, core::Expression};
use kube_utils::{
    Cache, Failure, Loop, Next, ObjectReconciler, Pass, Runtime, Watch,
    children::Child,
    crd, meta,
    rbac::{EVENTS, Rule, RuleSet},
    shell::{self, App, Fatal, Settings},
    status::{State, Summary},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LABEL: &str = "example.com/greeting";

/// Whom to greet.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Greeting")]
#[kube(namespaced, status = "Summary")]
struct GreetingSpec {
    guests: Vec<String>,
}

fn build(greeting: &Greeting, word: &str, guest: &str) -> Child {
    let map = ConfigMap {
        data: Some([("text".to_owned(), format!("{word}, {guest}!"))].into()),
        ..ConfigMap::default()
    };
    let name = format!("{}-{guest}", meta::name(greeting));
    Child::new(&map).named(&name).label(LABEL, "true")
}

struct Greeter {
    word: String,
    maps: Cache<ConfigMap>,
}

impl ObjectReconciler for Greeter {
    type Object = Greeting;

    async fn reconcile(&self, pass: &mut Pass<Greeting>) -> Result<Next, Failure> {
        let greeting = pass.object();
        let guests = greeting.spec.guests.iter();
        let wanted: Vec<Child> = guests.map(|guest| build(greeting, &self.word, guest)).collect();
        let kept = pass.keep_only(&self.maps, &wanted).await?;
        pass.report(State::ready("Greeted", format!("guests greeted: {}", kept.len())));
        Ok(Next::OnChange)
    }
}

/// Writes a ConfigMap for each guest of each Greeting.
#[derive(clap::Args)]
struct Flags {
    /// What to say
    #[arg(long, default_value = "Hello")]
    word: String,
}

impl App for Flags {
    const NAME: &'static str = "greeter";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const RBAC: &'static [RuleSet] = &[RuleSet {
        name: "base",
        rules: &[
            Rule::new("example.com", &["greetings"], &["get", "list", "watch"]),
            Rule::new("example.com", &["greetings/status"], &["patch"]),
            Rule::new(
                "",
                &["configmaps"],
                &["get", "list", "watch", "create", "patch", "delete"],
            ),
            EVENTS,
        ],
    }];

    fn crds() -> Vec<definitions::CustomResourceDefinition> {
        vec![crd::with_status(crd::of::<Greeting>())]
    }

    async fn install(self, runtime: &mut Runtime, _: &Settings) -> Result<(), Fatal> {
        let greetings = runtime.cache(Watch::all());
        let maps = runtime.cache(Watch::all().labelled(Expression::Exists(LABEL.into())));
        let events = runtime.events(Self::NAME);
        let wakes = Loop::new("greetings").of(&greetings).owns(&maps).events(events);
        let greeter = Greeter { word: self.word, maps };
        runtime.reconcile(wakes, runtime.passes(&greetings, Self::NAME).by(greeter));
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    shell::main::<Flags>()
}

//! Accepts our GatewayClasses and their Gateways.

mod listeners;

use kube_utils::{
    Cache, Clock, Failure, Key, Next, Object, Reconciler, Runtime, Watch, Write, Writer,
    conditions::{self, Verdict},
};

pub(crate) use self::listeners::admits;
use crate::{
    api::{ACCEPTED, GATEWAY_MANAGER},
    kinds::gateway::{self, Conditions, Gateway, GatewayClass},
    options::Options,
};

struct GatewayClassReconciler {
    classes: Cache<GatewayClass>,
    acceptor: Acceptor,
}

struct GatewayReconciler {
    gateways: Cache<Gateway>,
    classes: Cache<GatewayClass>,
    acceptor: Acceptor,
}

#[derive(Clone)]
struct Acceptor {
    writer: Writer,
    clock: Clock,
}

pub(crate) fn install(runtime: &mut Runtime, options: &Options) {
    let classes: Cache<GatewayClass> = runtime.cache(Watch::all().dispensable());
    let gateways: Cache<Gateway> = runtime.cache(Watch::all().dispensable());
    let acceptor = Acceptor {
        writer: runtime.writer(GATEWAY_MANAGER),
        clock: options.clock.clone(),
    };
    let reconciler = GatewayClassReconciler {
        classes: classes.clone(),
        acceptor: acceptor.clone(),
    };
    runtime.reconcile(options.worker_loop("gateway-classes").of(&classes), reconciler);

    let all = gateways.clone();
    let wakes = options.worker_loop("gateways").of(&gateways);
    let wakes = wakes.on(&classes, move |_| all.keys());
    runtime.reconcile(
        wakes,
        GatewayReconciler {
            gateways,
            classes,
            acceptor,
        },
    );
}

impl Reconciler for GatewayClassReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        match self.classes.get(key) {
            Some(class) if class.is_ours() => self.acceptor.accept(&*class).await,
            _ => Ok(Next::OnChange),
        }
    }
}

impl Reconciler for GatewayReconciler {
    async fn reconcile(&self, key: &Key) -> Result<Next, Failure> {
        let is_ours = |gateway: &Gateway| self.classes.get(&gateway.class()).is_some_and(|it| it.is_ours());
        let Some(gateway) = self.gateways.get(key).filter(|gateway| is_ours(gateway)) else {
            return Ok(Next::OnChange);
        };
        for listener in &gateway.spec.listeners {
            if let Some(why) = listeners::fault(listener) {
                let text = format!("listener {} takes no routes: {why}", listener.name);
                self.acceptor.writer.problem::<Gateway>(key, &text);
            }
        }
        self.acceptor.accept(&*gateway).await
    }
}

impl Acceptor {
    async fn accept<S>(&self, object: &gateway::Object<S, Conditions>) -> Result<Next, Failure>
    where
        gateway::Object<S, Conditions>: Object,
    {
        let mut status = object.status.clone();
        let verdict = Verdict::yes(ACCEPTED, "its HTTPRoutes become Backends");
        let generation = object.metadata.generation;
        conditions::set(&mut status.conditions, ACCEPTED, verdict, generation, self.clock.now());
        self.writer.send(Write::status(object, &status)).await?;
        Ok(Next::OnChange)
    }
}

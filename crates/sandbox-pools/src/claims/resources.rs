//! A Pod's spec with the CPU and memory that a claim asks for. It allows only what Kubernetes can do in place.

use serde_json::{Value, json};

use crate::{
    ClaimError,
    api::{Amounts, ContainerResources, RawJson, ResizeBounds, SandboxSpec},
    blueprint::spec::{LIMITS, REQUESTS, RESOURCES, amount, container_index, items, request_and_limit},
};

/// The spec that the Sandbox is to have, unless it has that. What it has stays, whatever the bounds say by now.
pub(super) fn resized(
    sandbox: &SandboxSpec,
    wanted: &[ContainerResources],
    bounds: &[ResizeBounds],
) -> Result<Option<RawJson>, ClaimError> {
    let base = sandbox
        .sextet
        .as_ref()
        .map(|extras| &extras.base_resources)
        .filter(|base| !base.is_empty());
    if wanted.is_empty() && base.is_none() {
        return Ok(None);
    }
    let present = sandbox.blueprint.pod_template.spec.to_value();
    let mut unraised = present.clone();
    for (name, resources) in base.into_iter().flatten() {
        if let Some(index) = container_index(&present, name) {
            unraised["containers"][index]["resources"] = resources.to_value();
        }
    }
    if raised(&unraised, wanted, None).is_ok_and(|spec| spec == present) {
        return Ok(None);
    }
    raised(&unraised, wanted, Some(bounds)).map(|spec| Some(spec.into()))
}

fn raised(before: &Value, wanted: &[ContainerResources], bounds: Option<&[ResizeBounds]>) -> Result<Value, ClaimError> {
    let mut after = before.clone();
    let mut seen = Vec::new();
    for entry in wanted {
        let refusal =
            |fault: &str| ClaimError::InvalidResources(format!("container {:?} {fault}", entry.container_name));
        let index = container_index(before, &entry.container_name).ok_or_else(|| refusal("is not in the template"))?;
        if seen.contains(&index) {
            return Err(refusal("is listed twice"));
        }
        seen.push(index);
        let is_for_it = |it: &&ResizeBounds| container_index(before, &it.container_name) == Some(index);
        for resource in RESOURCES {
            let field = |amounts: Option<&Amounts>| json!(amounts)[resource].take();
            let asked = [entry.requests.as_ref(), entry.limits.as_ref()].map(field);
            let most = bounds.map(|all| field(all.iter().find(is_for_it).map(|it| &it.max_allowed)));
            raise(&mut after["containers"][index], resource, asked, most.as_ref()).map_err(|fault| {
                let name = &before["containers"][index]["name"];
                ClaimError::InvalidResources(format!("{resource} of container {name}: {fault}"))
            })?;
        }
    }
    if is_guaranteed(&after) != is_guaranteed(before) {
        let fault = "they would change the Pod's QoS class, which depends on whether all requests equal their limits";
        return Err(ClaimError::InvalidResources(fault.into()));
    }
    Ok(after)
}

fn raise(container: &mut Value, resource: &str, mut asked: [Value; 2], most: Option<&Value>) -> Result<(), String> {
    let has = request_and_limit(container, resource);
    if let Some(given) = asked.iter().find(|it| !it.is_null()).cloned()
        && amount(&has[0]) == amount(&has[1])
    {
        asked = asked.map(|it| if it.is_null() { given.clone() } else { it });
    }
    let mut result = has.clone();
    for ((noun, asked), result) in ["request", "limit"].into_iter().zip(asked).zip(&mut result) {
        match (amount(&asked), amount(result)) {
            _ if asked.is_null() => {}
            (None, _) => return Err(format!("the {noun} is not a quantity")),
            (_, None | Some(0)) => return Err(format!("the template sets no {noun} that could be raised")),
            (new, old) if new == old => {}
            (new, old) if new < old => {
                return Err(format!("the template's {noun} is {result}, and can only be raised"));
            }
            (new, _) => match most.map(|most| (most, amount(most))) {
                Some((_, None)) => return Err("the template's sextet.resize has no maxAllowed for it".into()),
                Some((most, limit)) if new > limit => return Err(format!("the template allows at most {most}")),
                _ => *result = asked,
            },
        }
    }
    let [request, limit] = &result;
    if !limit.is_null() && amount(request) > amount(limit) {
        return Err(format!("the request {request} is above the limit {limit}"));
    }
    if result != has {
        for (kind, quantity) in [REQUESTS, LIMITS]
            .into_iter()
            .zip(result)
            .filter(|(_, it)| !it.is_null())
        {
            container["resources"][kind][resource] = quantity;
        }
    }
    Ok(())
}

fn is_guaranteed(spec: &Value) -> bool {
    let mut containers = items(&spec["containers"]).chain(items(&spec["initContainers"]));
    containers.all(|container| {
        RESOURCES.iter().all(|resource| {
            let [request, limit] = request_and_limit(container, resource);
            !limit.is_null() && amount(&request) == amount(&limit)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::parse;

    fn run(has: &Value, wanted: Value) -> Result<Value, String> {
        let spec = parse(json!({"podTemplate": {"spec": {"containers": [{"name": "main", "resources": has}]}}}));
        let bounds = [parse(json!({"maxAllowed": {"cpu": 2, "memory": "1Gi"}}))];
        let raised = resized(&spec, &[parse(wanted)], &bounds).map_err(|error| error.to_string())?;
        Ok(raised.map_or(Value::Null, |spec| spec.to_value()["containers"][0]["resources"].take()))
    }

    #[test]
    fn equal_requests_and_limits_rise_together() {
        let guaranteed = json!({"limits": {"cpu": "100m", "memory": "64Mi"}});
        assert_eq!(
            run(&guaranteed, json!({"requests": {"cpu": "2"}})),
            Ok(json!({"requests": {"cpu": "2"}, "limits": {"cpu": "2", "memory": "64Mi"}}))
        );
        assert_eq!(run(&guaranteed, json!({"limits": {"cpu": "0.1"}})), Ok(Value::Null));
        let apart = json!({"requests": {"cpu": 1}, "limits": {"cpu": 2}});
        assert!(run(&guaranteed, apart).unwrap_err().contains("QoS"));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        let has = json!({"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}});
        let cases = [
            (json!({"requests": {"cpu": "2001m"}}), "at most 2"),
            (json!({"requests": {"cpu": "50m"}}), "only be raised"),
            (json!({"requests": {"cpu": "two"}}), "not a quantity"),
            (json!({"limits": {"cpu": 1}}), "no limit"),
            (json!({"requests": {"memory": "256Mi"}}), "above the limit"),
            (json!({"containerName": "side"}), "not in the template"),
        ];
        for (wanted, cause) in cases {
            assert!(run(&has, wanted).unwrap_err().contains(cause), "{cause}");
        }
        assert!(
            run(
                &has,
                json!({"requests": {"memory": "256Mi"}, "limits": {"memory": "1Gi"}})
            )
            .is_ok()
        );
    }
}

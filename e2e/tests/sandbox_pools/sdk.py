"""Uses the Python SDK on real Pods, and prints what it saw as JSON."""

import json
import statistics
import time
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import Any

from k8s_agent_sandbox import SandboxClient
from k8s_agent_sandbox.models import SandboxInClusterConnectionConfig
from kubernetes.client import CustomObjectsApi

NAMESPACE = "agents"
EXTENSIONS = ("extensions.agents.x-k8s.io", "v1beta1", NAMESPACE)
SANDBOXES = ("agents.x-k8s.io", "v1beta1", NAMESPACE, "sandboxes")

client = SandboxClient(connection_config=SandboxInClusterConnectionConfig())
objects = CustomObjectsApi()


def wait_for(holds: Callable[[], object], pause: float = 0.1) -> None:
    deadline = time.monotonic() + 45
    while not holds():
        assert time.monotonic() < deadline, holds
        time.sleep(pause)


def condition(api: tuple[str, ...], name: str, type_: str) -> bool:
    conditions = objects.get_namespaced_custom_object(*api, name)["status"].get("conditions", [])
    return any(it["type"] == type_ and it["status"] == "True" for it in conditions)


def by_env(name: str) -> Any:
    return client.create_sandbox("workspace", NAMESPACE, claim_name=name, env={"API_KEY": "replace-me"})


def by_reference(name: str) -> Any:
    files = [{"name": "API_KEY", "secretKeyRef": {"name": "model-api", "key": "key"}}]
    spec = {"warmPoolRef": {"name": "workspace"}, "sextet": {"files": files}}
    claim = {"apiVersion": "/".join(EXTENSIONS[:2]), "kind": "SandboxClaim", "metadata": {"name": name}, "spec": spec}
    objects.create_namespaced_custom_object(*EXTENSIONS, "sandboxclaims", claim)
    return client.get_sandbox(name, NAMESPACE)


def seconds_until_read(claim: Callable[[str], Any], name: str) -> float:
    wait_for(lambda: condition((*EXTENSIONS, "sandboxwarmpools"), "workspace", "Ready"))
    started = time.monotonic()
    sandbox = claim(name)
    wait_for(lambda: sandbox.commands.run("cat /run/claim/API_KEY").stdout == "replace-me", pause=0.02)
    seconds = time.monotonic() - started
    assert sandbox.get_pod_name() != name, "a cold start"
    client.delete_sandbox(name, NAMESPACE)
    return seconds


def mark(name: str, age: timedelta) -> None:
    annotations = {"sextet/last-activity": (datetime.now(timezone.utc) - age).isoformat()}
    objects.patch_namespaced_custom_object(*SANDBOXES, name, {"metadata": {"annotations": annotations}})


seen: dict[str, object] = {}
for claim in (by_env, by_reference):
    times = [seconds_until_read(claim, f"{claim.__name__.replace('_', '-')}-{number}") for number in range(7)]
    seen[claim.__name__] = {"median": round(statistics.median(times), 2), "slowest": round(max(times), 2)}

LIMITS = "cd /sys/fs/cgroup; cat cpu.max memory.max 2>/dev/null || cat cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes"
sandbox = client.get_sandbox("session-2", NAMESPACE)
name = sandbox.get_pod_name()
seen["limits"] = [lines.split()[0] for lines in sandbox.commands.run(LIMITS).stdout.splitlines()]
sandbox.commands.run("echo kept > /home/agent/note")
mark(name, timedelta(seconds=899))
wait_for(lambda: condition(SANDBOXES, name, "Suspended"))
mark(name, timedelta())
wait_for(lambda: condition(SANDBOXES, name, "Ready"))
sandbox = SandboxClient(connection_config=SandboxInClusterConnectionConfig()).get_sandbox("session-2", NAMESPACE)
seen["woken"] = sandbox.commands.run("cat /home/agent/note /run/claim/REGION").stdout
print(json.dumps(seen))

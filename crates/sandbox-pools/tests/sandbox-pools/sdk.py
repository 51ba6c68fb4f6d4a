"""Uses the Python SDK as an agent platform would, and prints what it saw as JSON."""

import json

from k8s_agent_sandbox import SandboxClient
from k8s_agent_sandbox.exceptions import SandboxError
from k8s_agent_sandbox.models import SandboxDirectConnectionConfig

# Nothing here talks to a Sandbox, so this address is never dialled.
client = SandboxClient(connection_config=SandboxDirectConnectionConfig(api_url="http://127.0.0.1:1"))


def refusal(pool: str, **more: dict[str, str]) -> str:
    try:
        client.create_sandbox(pool, "lab", sandbox_ready_timeout=60, **more)
    except SandboxError as error:
        return f"{type(error).__name__}: {error}"
    return "accepted"


sandbox = client.create_sandbox("warm", "lab", sandbox_ready_timeout=60)
seen = {"pod": sandbox.get_pod_name(), "listed": client.list_all_sandboxes("lab") == [sandbox.claim_name]}
client.delete_sandbox(sandbox.claim_name, "lab")
seen["left"] = client.list_all_sandboxes("lab")
seen["refusals"] = [refusal("absent"), refusal("warm", env={"A": "b"}), refusal("warm", pod_labels={"corp.example/app": "x"})]
print(json.dumps(seen))

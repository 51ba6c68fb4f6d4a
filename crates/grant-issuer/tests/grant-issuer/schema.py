"""Reads `grant` claims strictly with fiberd's protobuf schema, and prints each as protobuf writes it."""

import json
import sys
from importlib.metadata import distribution
from runpy import run_path

from google.protobuf import json_format


def main(claims: list[str]) -> None:
    # Only the schema: the rest of the package needs a newer Python, and gRPC.
    schema = run_path(str(distribution("fiberd").locate_file("fiberd/client/_api/grant_pb2.py")))
    grants = [json_format.Parse(claim, schema["CapacityGrant"]()) for claim in claims]
    print(json.dumps([json_format.MessageToDict(grant) for grant in grants]))


if __name__ == "__main__":
    main(sys.argv[1:])

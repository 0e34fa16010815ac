"""Oracle's SDK as a witness: `oci_sdk.py ENDPOINT JOB.json`.

It makes the job's calls to the endpoint, and prints the Authorization that it would give each of the job's requests.
"""

import json
import sys
from typing import Any

import oci
from oci._vendor import requests
from oci.core import models


def build(model: type, values: dict) -> Any:
    """Fills a model by its Python names, so that the names on the wire are the SDK's own choice."""
    if "source_type" in values:
        model = models.InstanceSourceViaImageDetails
    if "numa_nodes_per_socket" in values:
        model = models.GenericBmLaunchInstancePlatformConfig
    built = model()
    for name, value in values.items():
        inner = getattr(models, built.swagger_types[name], None)
        setattr(built, name, build(inner, value) if inner else value)
    return built


def main(endpoint: str, job: dict) -> None:
    config = oci.config.from_file(".oci/config", "work")
    client = oci.core.ComputeClient(config, service_endpoint=endpoint, retry_strategy=oci.retry.DEFAULT_RETRY_STRATEGY)
    launch = job["launch"]
    oci.pagination.list_call_get_all_results(
        client.list_instances, launch["compartment_id"], display_name=launch["display_name"]
    )
    instance = client.launch_instance(build(models.LaunchInstanceDetails, launch)).data
    client.get_instance(instance.id)
    client.list_vnic_attachments(launch["compartment_id"], instance_id=instance.id)
    oci.core.VirtualNetworkClient(config, service_endpoint=endpoint).get_vnic("v")
    client.update_instance(instance.id, build(models.UpdateInstanceDetails, job["update"]))
    client.terminate_instance(instance.id, preserve_boot_volume=True)

    signatures = []
    for sent in job["requests"]:
        request = requests.Request(sent["method"], sent["url"], {"date": sent["date"]}, data=sent["body"] or None)
        signatures.append(client.base_client.signer(request.prepare()).headers["authorization"])
    print(json.dumps(signatures))


if __name__ == "__main__":
    with open(sys.argv[2]) as file:
        main(sys.argv[1], json.load(file))

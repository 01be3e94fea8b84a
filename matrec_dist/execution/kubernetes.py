"""Kubernetes, through the Dask operator and the current kubeconfig."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, cast

from matrec_dist.errors import MatrecError
from matrec_dist.execution import manifests
from matrec_dist.execution.manifests import DASK, Object
from matrec_dist.execution.spec import Kubernetes, needs_extra

if TYPE_CHECKING:
    from distributed import Client
    from kr8s.objects import APIObject, Pod

START_TIMEOUT = 900  # seconds, for an image to be pulled and a node to come
OPERATOR_TIMEOUT = 120  # seconds, for the operator to make a job's cluster and pod


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the API's failures into messages."""
    try:
        import kr8s
    except ImportError:
        raise needs_extra("kubernetes") from None
    try:
        yield
    except (kr8s.ServerError, kr8s.APITimeoutError, ValueError, OSError) as error:
        raise MatrecError(f"Kubernetes: {error}; see docs/kubernetes.md for the set-up") from None
    except Exception as error:
        if not type(error).__module__.startswith("http"):
            raise
        raise MatrecError(f"cannot reach Kubernetes ({error}); check your kubeconfig") from None


def _resource(manifest: Object) -> APIObject:
    from kr8s.objects import get_class, new_class

    if manifest["apiVersion"] == DASK:
        return new_class(manifest["kind"], DASK, asyncio=False)(manifest)
    return get_class(manifest["kind"], manifest["apiVersion"])(manifest)


def _find(kind: str, namespace: str, name: str) -> APIObject | None:
    from kr8s import NotFoundError

    version = "v1" if kind == "Pod" else DASK
    resource = _resource({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
    try:
        resource.refresh()
    except NotFoundError:
        return None
    return resource


def _wait_for_operator(kind: str, namespace: str, name: str) -> APIObject:
    deadline = time.monotonic() + OPERATOR_TIMEOUT
    while time.monotonic() < deadline:
        resource = _find(kind, namespace, name)
        if resource is not None:
            return resource
        time.sleep(0.2)
    raise MatrecError(f"the Dask operator made no {kind} in {OPERATOR_TIMEOUT} s; see its log, and the quotas")


def _set_owner(resource: APIObject, owner: APIObject) -> None:
    """Kubernetes deletes an object when its owner goes."""
    reference = {"apiVersion": owner.version, "kind": owner.kind, "name": owner.name, "uid": owner.metadata.uid}
    resource.patch({"metadata": {"ownerReferences": [reference]}})


def submit(objects: Sequence[Object]) -> None:
    """Create a DaskJob and the objects beside it, or none of them.

    The job owns the others. Its driver's pod owns its cluster, since the operator frees the workers only when
    that pod ends, and not when it is evicted.
    """
    with _explained():
        made = []
        try:
            for manifest in objects:
                resource = _resource(manifest)
                resource.create()
                made.append(resource)
            [job] = [resource for resource in made if resource.kind == "DaskJob"]
            for resource in made:
                if resource is not job:
                    _set_owner(resource, job)
            namespace = str(job.namespace)
            driver = _wait_for_operator("Pod", namespace, f"{job.name}-runner")
            cluster = _find("DaskCluster", namespace, job.name)
            if cluster is not None:  # or else the driver has ended already
                _set_owner(cluster, driver)
        except BaseException:
            for resource in reversed(made):
                resource.delete()
            raise


def state(namespace: str, name: str) -> str:
    """``queued``, ``running``, ``finished`` or ``dead``. The operator does not notice a driver's pod vanish."""
    with _explained():
        job = _find("DaskJob", namespace, name)
        driver = _find("Pod", namespace, f"{name}-runner")
    if job is None:
        return "dead"
    said = job.raw.get("status", {}).get("jobStatus")
    if said == "Successful":
        return "finished"
    if driver is None:
        return "queued" if said in (None, "JobCreated") else "dead"
    phases = {"Running": "running", "Succeeded": "finished", "Failed": "dead"}
    return phases.get(driver.raw["status"]["phase"], "queued")


def logs(namespace: str, name: str) -> str:
    """What a job's driver has printed."""
    with _explained():
        driver = _find("Pod", namespace, f"{name}-runner")
        if driver is None or driver.raw["status"]["phase"] == "Pending":
            return ""
        return "".join(f"{line}\n" for line in cast("Pod", driver).logs())


def cancel(namespace: str, name: str) -> None:
    """Delete a job and all that it owns, if it is still there."""
    with _explained():
        from kr8s import NotFoundError

        job = _find("DaskJob", namespace, name)
        if job is not None:
            with suppress(NotFoundError):
                job.delete(propagation_policy="Background")


@contextmanager
def kubernetes_client(spec: Kubernetes, name: str) -> Iterator[Client]:
    """A cluster for this process. From outside Kubernetes, it is reached through the API server."""
    from distributed import Client

    with _explained():
        from dask_kubernetes.operator import KubeCluster

        policy = _resource(manifests.network_policy(spec, name))
        policy.create()
    try:
        with _explained():
            cluster = KubeCluster(
                custom_cluster_spec=manifests.dask_cluster(spec, name),
                namespace=spec.namespace,
                resource_timeout=START_TIMEOUT,
                quiet=True,
            )
        with cluster, Client(cluster, set_as_default=False) as client:
            if spec.min_workers is not None:
                cluster.adapt(minimum=max(1, spec.min_workers), maximum=spec.workers)
            yield client
    finally:
        with _explained():
            policy.delete()

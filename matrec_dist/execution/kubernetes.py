"""Kubernetes, through the Dask operator and the current kubeconfig."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from matrec_dist.errors import MatrecError
from matrec_dist.execution import manifests
from matrec_dist.execution.manifests import DASK, Object
from matrec_dist.execution.spec import Kubernetes, needs_extra

START_TIMEOUT = 900  # seconds, for an image to be pulled and a node to come


@contextmanager
def _api() -> Iterator[Any]:
    try:
        import kr8s.objects
    except ImportError:
        raise needs_extra("kubernetes") from None
    try:
        yield kr8s
    except (kr8s.ServerError, kr8s.APITimeoutError, ValueError, OSError) as error:
        raise MatrecError(f"Kubernetes: {error}; see docs/kubernetes.md for the set-up") from None
    except Exception as error:
        if not type(error).__module__.startswith("http"):
            raise
        raise MatrecError(f"cannot reach Kubernetes ({error}); check your kubeconfig") from None


def _resource(kr8s: Any, manifest: Object) -> Any:
    if manifest["apiVersion"] != DASK:
        return kr8s.objects.get_class(manifest["kind"], manifest["apiVersion"])(manifest)
    return kr8s.objects.new_class(manifest["kind"], DASK, asyncio=False)(manifest)


def _named(kr8s: Any, kind: str, namespace: str, name: str) -> Any:
    metadata = {"name": name, "namespace": namespace}
    return _resource(kr8s, {"apiVersion": "v1" if kind == "Pod" else DASK, "kind": kind, "metadata": metadata})


def submit(objects: Sequence[Object]) -> None:
    """The DaskJob owns the others, so they go when it does."""
    with _api() as kr8s:
        made = []
        try:
            for manifest in objects:
                (resource := _resource(kr8s, manifest)).create()
                made.append(resource)
            [job] = (resource for resource in made if resource.kind == "DaskJob")
            for resource in made:
                if resource is not job:
                    owner = {"apiVersion": DASK, "kind": job.kind, "name": job.name, "uid": job.metadata.uid}
                    resource.patch({"metadata": {"ownerReferences": [owner]}})
        except BaseException:
            for resource in made[::-1]:
                resource.delete()
            raise


def state(namespace: str, name: str) -> str:
    with _api() as kr8s:
        try:
            (job := _named(kr8s, "DaskJob", namespace, name)).refresh()
        except kr8s.NotFoundError:
            return "ended"
    status = job.raw.get("status", {}).get("jobStatus")
    return {"Running": "running", "Successful": "succeeded", "Failed": "ended"}.get(status, "queued")


def logs(namespace: str, name: str) -> str:
    with _api() as kr8s:
        with suppress(kr8s.NotFoundError):
            (pod := _named(kr8s, "Pod", namespace, f"{name}-runner")).refresh()
            if pod.raw["status"]["phase"] != "Pending":
                return "".join(f"{line}\n" for line in pod.logs())
        return ""


def cancel(namespace: str, name: str) -> None:
    with _api() as kr8s, suppress(kr8s.NotFoundError):
        _named(kr8s, "DaskJob", namespace, name).delete(propagation_policy="Background")


@contextmanager
def kubernetes_client(spec: Kubernetes, name: str) -> Iterator[Any]:
    """A cluster for this process. From outside Kubernetes, it is reached through the API server."""
    from distributed import Client

    with _api() as kr8s:
        from dask_kubernetes.operator import KubeCluster

        (policy := _resource(kr8s, manifests.network_policy(spec, name))).create()
    try:
        with _api():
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
        with _api():
            policy.delete()

"""The Kubernetes objects of one cluster or job, for the Dask operator."""

import os
from collections.abc import Sequence
from typing import Any

from matrec_dist.execution.cluster import WORKER_ENVIRONMENT
from matrec_dist.execution.spec import Kubernetes, in_bytes

DASK = "kubernetes.dask.org/v1"
PORTS = {"tcp-comm": 8786, "http-dashboard": 8787}
USER = 10001  # as in deploy/Dockerfile
Object = dict[str, Any]  #: as the API takes it


def mounted(spec: Kubernetes, path: str) -> bool:
    """Whether a path is on one of the pods' volumes."""
    return any(f"{path}/".startswith(f"{point.rstrip('/')}/") for point in spec.volumes.values())


def _literal(text: str) -> str:
    """Kubernetes expands ``$(NAME)`` in commands and variables."""
    return text.replace("$", "$$")


def _pod(spec: Kubernetes, role: str, command: Sequence[str], memory: str, env: dict[str, str]) -> Object:
    size = str(in_bytes(memory))
    trusted = role != "scheduler"  # the scheduler needs no data and no keys
    mounts = [{"name": "scratch", "mountPath": "/tmp"}]
    volumes: list[Object] = [{"name": "scratch", "emptyDir": {}}]
    if trusted:
        for number, (claim, point) in enumerate(spec.volumes.items()):
            mounts.append({"name": f"volume-{number}", "mountPath": point})
            volumes.append({"name": f"volume-{number}", "persistentVolumeClaim": {"claimName": claim}})
    container = {
        "name": role,
        "image": spec.image,
        "command": list(command),
        "workingDir": os.getcwd() if trusted and mounted(spec, os.getcwd()) else "/tmp",
        "env": [{"name": name, "value": _literal(value)} for name, value in (env | spec.env).items()],
        "envFrom": [{"secretRef": {"name": spec.secret}}] if spec.secret and trusted else [],
        "resources": {"requests": {"cpu": "1", "memory": size}, "limits": {"memory": size}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": mounts,
    }
    return {
        "serviceAccountName": spec.service_account,
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": USER,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": volumes,
    }


def _cluster_spec(spec: Kubernetes, name: str) -> Object:
    bind = {"MATREC_BIND": "0.0.0.0"}  # the pod's own interfaces, which the network policy guards
    command = ["dask", "scheduler", "--host", "$(MATREC_BIND)", "--dashboard-address", "$(MATREC_BIND):8787"]
    scheduler = _pod(spec, "scheduler", command, spec.driver_memory, bind)
    scheduler["containers"][0] |= {
        "ports": [{"name": port, "containerPort": number, "protocol": "TCP"} for port, number in PORTS.items()],
        "readinessProbe": {"httpGet": {"port": "http-dashboard", "path": "/health"}, "periodSeconds": 2},
    }
    command = ["dask", "worker", "$(DASK_SCHEDULER_ADDRESS)", "--name", "$(DASK_WORKER_NAME)", "--nthreads", "1"]
    command += ["--memory-limit", str(in_bytes(spec.memory)), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return {
        "worker": {
            "replicas": spec.workers if spec.min_workers is None else max(1, spec.min_workers),
            "spec": _pod(spec, "worker", command, spec.memory, WORKER_ENVIRONMENT),
        },
        "scheduler": {
            "spec": scheduler,
            "service": {
                "type": "ClusterIP",
                "selector": {"dask.org/cluster-name": name, "dask.org/component": "scheduler"},
                "ports": [{"name": n, "protocol": "TCP", "port": p, "targetPort": n} for n, p in PORTS.items()],
            },
        },
    }


def _object(version: str, kind: str, name: str, spec: Kubernetes, body: Object) -> Object:
    metadata = {"name": name, "namespace": spec.namespace, "labels": {"app.kubernetes.io/name": "matrec"}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": body}


def network_policy(spec: Kubernetes, name: str) -> Object:
    """Only the cluster's own pods, the operator, and pods labelled as clients may reach any of them."""
    own = {"matchLabels": {"dask.org/cluster-name": name}}
    operator = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": spec.operator_namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "dask-kubernetes-operator"}},
    }
    senders = [{"podSelector": own}, {"podSelector": {"matchLabels": {"matrec-client": "true"}}}, operator]
    body = {"podSelector": own, "policyTypes": ["Ingress"], "ingress": [{"from": senders}]}
    return _object("networking.k8s.io/v1", "NetworkPolicy", name, spec, body)


def dask_cluster(spec: Kubernetes, name: str) -> Object:
    """It removes itself after an idle hour, in case the command that made it is killed."""
    return _object(DASK, "DaskCluster", name, spec, _cluster_spec(spec, name) | {"idleTimeout": 3600})


def job_objects(spec: Kubernetes, name: str, arguments: Sequence[str], env: dict[str, str]) -> list[Object]:
    """In the order of creation, so that the scheduler is never unguarded."""
    command = ["matrec", *map(_literal, arguments), "--scheduler", "$(DASK_SCHEDULER_ADDRESS)"]
    runner = _pod(spec, "driver", command, spec.driver_memory, env) | {"restartPolicy": "Never"}
    body = {"job": {"spec": runner}, "cluster": {"spec": _cluster_spec(spec, name)}}
    objects = [network_policy(spec, name), _object(DASK, "DaskJob", name, spec, body)]
    if spec.min_workers is not None:
        limits = {"cluster": name, "minimum": max(1, spec.min_workers), "maximum": spec.workers}
        objects.append(_object(DASK, "DaskAutoscaler", name, spec, limits))
    return objects

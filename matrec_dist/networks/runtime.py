"""Opening a tower's graph in ONNX Runtime, on the processor or a GPU."""

import os
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

import cv2

from matrec_dist.errors import MatrecError
from matrec_dist.networks import cache
from matrec_dist.networks.architecture import Architecture

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

GRAPH_VERSION = 3  #: raise it when a graph changes, so that cached ones are not used
GRAPH_FILE = "graph.onnx"
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
ERRORS_ONLY = 3
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"


@lru_cache(maxsize=1)
def import_runtime() -> ModuleType:
    """ONNX Runtime, without the reports to its maker that its builds send by default.

    It reads the variable once, as it is imported, so the caller's environment is then put back.
    """
    chosen = NO_TELEMETRY in os.environ
    os.environ.setdefault(NO_TELEMETRY, "1")
    try:
        import onnxruntime
    finally:
        if not chosen:
            os.environ.pop(NO_TELEMETRY, None)
    return onnxruntime


def uses_gpu(device: str) -> bool:
    """Whether ``device`` (``auto``, ``cpu`` or ``cuda``) means the GPU here."""
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return False
    onnxruntime = import_runtime()
    available = CUDA in onnxruntime.get_available_providers()
    if device == "cuda" and not available:
        raise MatrecError(
            "--device cuda needs ONNX Runtime's GPU build in place of the usual one: "
            "pip uninstall onnxruntime, and then pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return available and (device == "cuda" or free_gpu_bytes() is not None)


def free_gpu_bytes() -> int | None:
    """The first GPU's free memory, or None if no GPU answers."""
    command = ["nvidia-smi", "--id=0", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    try:
        return int(subprocess.run(command, capture_output=True, check=True).stdout) * 2**20
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def allowed_threads() -> int:
    """As many as OpenCV may use: one inside a worker's task, and otherwise every core."""
    return max(1, cv2.getNumThreads())


def open_session(
    tower: Architecture, kind: Literal["image", "text"], precision: str, device: str, threads: int
) -> "InferenceSession":
    """Load the tower's graph, which is built from the weights the first time and cached."""
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = ERRORS_ONLY
    # The graphs are fused as they are written, so the optimiser would only delay the start.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")
    gpu = uses_gpu(device) and precision == "float32"  # the 8-bit operators exist for processors only
    if gpu:
        onnxruntime.preload_dlls()
    file = _prepared(tower, kind, precision)
    try:
        session = onnxruntime.InferenceSession(file, options, providers=[CUDA, CPU] if gpu else [CPU])
    except Exception as error:  # the runtime's own errors share no narrower class
        reason = str(error).partition("\n")[0]
        raise MatrecError(f"{file} does not load ({reason}); delete its folder, and it is made again") from None
    if gpu and device == "cuda" and CUDA not in session.get_providers():
        raise MatrecError("--device cuda was asked for, but ONNX Runtime cannot use a GPU here; check nvidia-smi")
    return session


def _prepared(tower: Architecture, kind: str, precision: str) -> Path:
    def write(folder: Path) -> None:
        from matrec_dist.networks.graph import Graph
        from matrec_dist.networks.tower_graphs import write_image_graph, write_text_graph

        graph = Graph(folder)
        write_graph = write_image_graph if kind == "image" else write_text_graph
        write_graph(graph, tower, precision)
        (folder / GRAPH_FILE).write_bytes(graph.model().SerializeToString())

    return cache.entry("graphs", f"{GRAPH_VERSION} {tower.network.checksum} {kind} {precision}", write) / GRAPH_FILE

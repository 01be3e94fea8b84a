"""SigLIP 2 and a linear head, on OpenVINO or plain ONNX Runtime, each set for its best throughput.

python -m benchmarks.peers.network convert FOLDER                     once, and not timed; needs PyTorch
python -m benchmarks.peers.network train FOLDER ENGINE SPLITS.csv
python -m benchmarks.peers.network predict FOLDER ENGINE PHOTO...
"""

import csv
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import local

import numpy as np
from PIL import Image

NETWORK, SIDE = "google/siglip2-base-patch16-224", 224
CORES = len(os.sched_getaffinity(0))
Engine = Callable[[np.ndarray], np.ndarray]

# Both engines report to their makers unless they are kept from it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None


def convert(folder: Path) -> None:
    import openvino
    import torch
    from transformers import SiglipVisionModel

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tower = SiglipVisionModel.from_pretrained(NETWORK)

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize(self.tower(pixel_values=pixels).pooler_output)

    model, example = Pooled().eval(), torch.zeros(1, 3, SIDE, SIDE)
    torch.onnx.export(model, example, folder / "network.onnx", input_names=["pixels"], dynamo=False)
    converted = openvino.convert_model(model, example_input=example, input=list(example.shape))
    openvino.save_model(converted, folder / "network.xml", compress_to_fp16=False)


def openvino_engine(folder: Path, photos: int) -> Engine:
    """It takes bfloat16 by itself where the processor has it."""
    import openvino

    hint = "THROUGHPUT" if photos > 1 else "LATENCY"
    streams = {"NUM_STREAMS": min(photos, CORES)}
    model, own = openvino.compile_model(folder / "network.xml", "CPU", {"PERFORMANCE_HINT": hint} | streams), local()

    def run(pixels: np.ndarray) -> np.ndarray:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        own.request.start_async([pixels])
        own.request.wait()
        return own.request.get_output_tensor().data.copy()

    return run


def onnxruntime_engine(folder: Path, photos: int) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if photos > 1 else CORES
    session = onnxruntime.InferenceSession(folder / "network.onnx", options)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def embed(folder: Path, engine: str, paths: list[str]) -> np.ndarray:
    """Each core reads and runs a photo of its own."""
    run = {"openvino": openvino_engine, "onnxruntime": onnxruntime_engine}[engine](folder, len(paths))

    def one(path: str) -> np.ndarray:
        with Image.open(path) as photo:
            photo.draft("RGB", (SIDE, SIDE))
            pixels = np.asarray(photo.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
        return run(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None]) / 127.5 - 1)

    with ThreadPoolExecutor(CORES) as pool:
        return np.concatenate(list(pool.map(one, paths)))


def train(folder: Path, engine: str, splits: str) -> None:
    from sklearn.svm import LinearSVC

    with open(splits) as stream:
        rows = list(csv.DictReader(stream))
    x = embed(folder, engine, [os.path.join(os.path.dirname(splits), row["path"]) for row in rows])
    y = np.array([row["truth"] for row in rows])
    training = np.array([row["side"] == "train" for row in rows])
    head = LinearSVC(C=3).fit(x[training], y[training])
    np.savez(folder / "head.npz", weights=head.coef_, bias=head.intercept_, classes=head.classes_)
    print(json.dumps({"accuracy": head.score(x[~training], y[~training])}))


def predict(folder: Path, engine: str, *paths: str) -> None:
    head = np.load(folder / "head.npz")
    scores = embed(folder, engine, list(paths)) @ head["weights"].T + head["bias"]
    csv.writer(sys.stdout).writerows(zip(paths, head["classes"][scores.argmax(axis=1)], strict=True))


if __name__ == "__main__":
    {"convert": convert, "train": train, "predict": predict}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])

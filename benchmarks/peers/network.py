"""A plain batched float32 transformers loop and a linear classifier, on a GPU if there is one.

python -m benchmarks.peers.network SPLITS.csv
"""

import csv
import json
import os
import sys

import numpy as np
import torch
from PIL import Image
from sklearn.svm import LinearSVC
from torch.utils.data import DataLoader
from transformers import SiglipVisionModel


def read(rows: list[dict[str, str]]) -> torch.Tensor:
    return torch.from_numpy(np.stack([Image.open(row["path"]).convert("RGB").resize((224, 224), 2) for row in rows]))


def main(splits: str) -> None:
    with open(splits) as stream:
        rows = list(csv.DictReader(stream))
    device, batch, readers = ("cuda", 64, len(os.sched_getaffinity(0))) if torch.cuda.is_available() else ("cpu", 16, 0)
    model, vectors = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224").eval().to(device), []
    for photos in DataLoader(rows, batch, num_workers=readers, collate_fn=read):
        with torch.inference_mode():
            pixels = photos.to(device).permute(0, 3, 1, 2) / 127.5 - 1
            vectors.append(torch.nn.functional.normalize(model(pixel_values=pixels).pooler_output))
    x, y = torch.cat(vectors).cpu().numpy(), np.array([row["truth"] for row in rows])
    train = np.array([row["side"] == "train" for row in rows])
    print(json.dumps({"accuracy": LinearSVC(C=3).fit(x[train], y[train]).score(x[~train], y[~train])}))


if __name__ == "__main__":
    main(sys.argv[1])

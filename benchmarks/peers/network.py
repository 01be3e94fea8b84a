"""A plain batched float32 transformers loop and a linear classifier: python -m benchmarks.peers.network SPLITS.csv"""

import csv
import json
import sys

import numpy as np
import torch
from PIL import Image
from sklearn.svm import LinearSVC
from transformers import SiglipVisionModel


def main() -> None:
    with open(sys.argv[1]) as stream:
        rows = list(csv.DictReader(stream))
    model, vectors = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224").eval(), []
    for start in range(0, len(rows), 16):
        photos = [Image.open(row["path"]).convert("RGB").resize((224, 224), 2) for row in rows[start : start + 16]]
        with torch.inference_mode():
            pixels = torch.from_numpy(np.stack(photos)).permute(0, 3, 1, 2) / 127.5 - 1
            vectors.append(torch.nn.functional.normalize(model(pixel_values=pixels).pooler_output))
    x, y = torch.cat(vectors).numpy(), np.array([row["truth"] for row in rows])
    train = np.array([row["side"] == "train" for row in rows])
    print(json.dumps({"accuracy": LinearSVC(C=3).fit(x[train], y[train]).score(x[~train], y[~train])}))


if __name__ == "__main__":
    main()

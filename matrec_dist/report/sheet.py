"""Pictures that the product writes as PNG files."""

import io

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps, PngImagePlugin

from matrec_dist.data.formats import SOFTWARE
from matrec_dist.features import strips
from matrec_dist.features.image import Image
from matrec_dist.report.pages import dimmed

WIDTH, HEIGHT, CAPTION, GAP = 512, 384, 28, 8
STRIP_ROWS, STRIP_COLUMNS = 16, 4


def png(picture: Pillow.Image) -> bytes:
    """Marked as ours, so that a later run never takes it for a photo."""
    out, text = io.BytesIO(), PngImagePlugin.PngInfo()
    text.add_text("Software", SOFTWARE)
    picture.save(out, "png", pnginfo=text, compress_level=1)
    return out.getvalue()


def contact_sheet(image: Image) -> bytes:
    """A PNG of the pictures that the features are computed from, side by side."""
    edges = np.full(image.shape, 255, np.uint8)
    edges[tuple(image.edges.chains.T)] = 0
    panels = {
        "photo, dimmed outside the mask": dimmed(image.rgb, image.mask),
        "base: the bilateral filter": image.base * 255,
        "residual, 4 times as strong": 128 + image.residual * 4 * 255,
        "edges": np.where(image.mask, edges, edges | 200),
        "slices across edges": _strips(image, strips.ACROSS),
        "ribbons along edges": _strips(image, strips.ALONG),
    }
    sheet = Pillow.new("RGB", (3 * (WIDTH + GAP) + GAP, 2 * (HEIGHT + CAPTION) + GAP), "white")
    for place, (title, pixels) in enumerate(panels.items()):
        left, top = GAP + place % 3 * (WIDTH + GAP), place // 3 * (HEIGHT + CAPTION)
        ImageDraw.Draw(sheet).text((left, top + 6), title, fill="black", font_size=16)
        panel = Pillow.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB")
        fitted = ImageOps.pad(panel, (WIDTH, HEIGHT), Pillow.Resampling.BOX, color="white")
        sheet.paste(fitted, (left, top + CAPTION))
    return png(sheet)


def _strips(image: Image, turn: float) -> np.ndarray:
    inside, directions = strips.strip_ends(image, turn)
    cell_height, cell_width = strips.WIDTH + 1, strips.LENGTH + 2
    panel = np.full((STRIP_ROWS * cell_height, STRIP_COLUMNS * cell_width, 3), 255, np.uint8)
    side, step = np.indices((strips.WIDTH, strips.LENGTH), np.float32)
    side, step = side - side.mean(), step - step.mean()
    for place, index in enumerate(np.random.default_rng(0).permutation(len(inside))[: STRIP_ROWS * STRIP_COLUMNS]):
        (y, x), (dy, dx) = image.edges.points[inside[index]].tolist(), directions[index]
        strip = cv2.remap(image.rgb, x + step * dx - side * dy, y + step * dy + side * dx, cv2.INTER_LINEAR)
        top, left = place // STRIP_COLUMNS * cell_height, place % STRIP_COLUMNS * cell_width
        panel[top : top + strips.WIDTH, left : left + strips.LENGTH] = strip
    return panel

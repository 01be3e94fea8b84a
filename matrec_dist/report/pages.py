"""Self-contained HTML pages. Jinja escapes every name that goes into them."""

import base64
import colorsys
import io
from functools import cache
from typing import Any

import numpy as np
from PIL import Image as Pillow

from matrec_dist.data.photos import Photo

THUMBNAIL = 128


def rgb(index: int) -> tuple[int, ...]:
    """A colour for each class, neighbours in the list being far apart."""
    hue, light = (0.6 + index * 0.381966) % 1, (0.45, 0.62, 0.32)[index % 3]
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb(hue, light, (0.8, 0.55)[index // 3 % 2]))


def colour(index: int) -> str:
    return "#" + bytes(rgb(index)).hex()


def data_url(pixels: np.ndarray, form: str = "jpeg") -> str:
    out = io.BytesIO()
    Pillow.fromarray(pixels).save(out, form, quality=80)
    return f"data:image/{form};base64,{base64.b64encode(out.getvalue()).decode()}"


def dimmed(rgb: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return np.where(inside[..., None], rgb, rgb // 3)


def thumbnail(photo: Photo) -> str:
    """What lies outside the mask is dimmed."""
    image = photo.preview(THUMBNAIL)
    return data_url(dimmed(image.rgb, image.mask))


def percent(value: float | None) -> str:
    return "\N{EN DASH}" if value is None or np.isnan(value) else f"{100 * value:.1f}%"


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("matrec_dist.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "colour": colour}
    return environment


def compile_templates(*names: str) -> None:
    for name in names:
        _environment().get_template(name)


def render(template: str, **context: Any) -> bytes:
    return _environment().get_template(template).render(context).encode(errors="backslashreplace")

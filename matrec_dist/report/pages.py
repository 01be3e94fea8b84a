"""Self-contained HTML pages. Jinja escapes every name that goes into them."""

import base64
import colorsys
import io
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow

from matrec_dist.data.photos import Photo, reduced
from matrec_dist.features.image import Image

if TYPE_CHECKING:
    import jinja2

THUMBNAIL = 128


def rgb(index: int) -> tuple[int, ...]:
    """A colour for each class, neighbours in the list being far apart."""
    hue = (0.6 + index * 0.381966) % 1  # by the golden angle
    lightness = (0.45, 0.62, 0.32)[index % 3]
    saturation = (0.8, 0.55)[index // 3 % 2]
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb(hue, lightness, saturation))


def colour(index: int) -> str:
    """`rgb`, as CSS writes it."""
    return "#" + bytes(rgb(index)).hex()


def data_url(pixels: np.ndarray, form: str = "jpeg") -> str:
    """A picture that a page can hold within itself."""
    out = io.BytesIO()
    Pillow.fromarray(pixels).save(out, form, quality=80)
    return f"data:image/{form};base64,{base64.b64encode(out.getvalue()).decode()}"


def dimmed(rgb: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The picture, darker wherever it is not ``inside``."""
    return np.where(inside[..., None], rgb, rgb // 3)


def thumbnail(photo: Photo) -> str:
    """`thumbnail_of` a photo in a file."""
    return thumbnail_of(photo.preview(THUMBNAIL))


def thumbnail_of(image: Image) -> str:
    """A small picture, as a data URL. What lies outside the mask is dimmed."""
    small = reduced(image, THUMBNAIL)
    return data_url(dimmed(small.rgb, small.mask))


def percent(value: float | None) -> str:
    """A share as text, or a dash if there is none."""
    return "\N{EN DASH}" if value is None or np.isnan(value) else f"{100 * value:.1f}%"


def figure(value: float) -> str:
    """A number to two places, or nothing if there is none."""
    return f"{value:.2f}" if np.isfinite(value) else ""


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("matrec_dist.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "colour": colour, "figure": figure}
    return environment


def compile_templates(*names: str) -> None:
    """Have these ready before they are needed."""
    for name in names:
        _environment().get_template(name)


def render(template: str, **context: object) -> bytes:
    """A page, from one of the templates and the values that it names."""
    return _environment().get_template(template).render(context).encode(errors="backslashreplace")

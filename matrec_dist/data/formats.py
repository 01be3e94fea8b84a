"""The image formats, known by their first bytes, and opening those that Pillow reads.

Each of Pillow's readers is called directly, so that its size limit and its registry stay as the caller set them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, NamedTuple

from PIL.ImageFile import ImageFile

from matrec_dist.data.rasters import decoding_errors, require_within_limit
from matrec_dist.errors import UnreadablePhoto


class Format(NamedTuple):
    """A kind of image file."""

    name: str
    suffixes: str
    signature: bytes  #: a regular expression; empty for a format that is known only by its suffixes
    reader: str = ""  #: Pillow's class for it


FORMATS = (
    Format("JPEG", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", "PIL.JpegImagePlugin.JpegImageFile"),
    Format("PNG", ".png", rb"\x89PNG\r\n\x1a\n", "PIL.PngImagePlugin.PngImageFile"),
    Format("TIFF", ".tif .tiff .btf .tf8 .lsm .stk .svs", rb"II[*+]\0|MM\0[*+]"),
    Format("BMP", ".bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0", "PIL.BmpImagePlugin.BmpImageFile"),
    Format("WebP", ".webp", rb"RIFF....WEBP", "PIL.WebPImagePlugin.WebPImageFile"),
    Format("AVIF", ".avif", rb"....ftyp(avi[fs]|m[is]f1.{4,20}avi[fs])", "PIL.AvifImagePlugin.AvifImageFile"),
    Format("HEIC", ".heic .heif .hif", rb"....ftyp(he[iv][cxms]|m[is]f1)", "pillow_heif.HeifImageFile"),
    Format("GIF", ".gif", rb"GIF8[79]a", "PIL.GifImagePlugin.GifImageFile"),
    Format("PPM", ".ppm .pgm .pbm .pnm .pfm", rb"P[1-6f]\s+[#\d]", "PIL.PpmImagePlugin.PpmImageFile"),
    Format("JPEG 2000", ".jp2 .j2k .jpf .jpx", rb"\xffO\xffQ|\0\0\0\x0cjP  ", "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile"),
)
#: Pictures that are skipped by name, where other files are passed over.
UNREAD_FORMATS = (
    Format("camera RAW", ".dng .cr2 .cr3 .crw .nef .nrw .arw .raf .orf .rw2 .pef .srw .x3f .3fr .iiq", b""),
    Format("JPEG XL", ".jxl", rb"\xff\x0a|\0\0\0\x0cJXL "),
    Format("JPEG XR", ".jxr .wdp", rb"II\xbc"),
    Format("JPEG-LS", ".jls", b""),
    Format("Photoshop", ".psd .psb", rb"8BPS"),
    Format("OpenEXR", ".exr", rb"v/1\x01"),
    Format("Radiance HDR", "", rb"#\?(RADIANCE|RGBE)"),
    Format("DICOM", ".dcm .dicom", rb".{128}DICM"),
    Format("FITS", ".fits .fts", rb"SIMPLE  ="),
    Format("Targa", ".tga", b""),
    Format("PCX", ".pcx", b""),
    Format("QOI", ".qoi", rb"qoif"),
    Format("DirectDraw", ".dds", rb"DDS \x7c"),
    Format("microscope makers'", ".czi .nd2 .lif .oib .oir .vsi .dm3 .dm4 .mrc .emd .ndpi", b""),
    Format("ECW and MrSID", ".ecw .sid", b""),
)
_BY_SUFFIX = {suffix: kind for kind in (*FORMATS, *UNREAD_FORMATS) for suffix in kind.suffixes.split()}
_BY_CONTENT = [(re.compile(kind.signature, re.DOTALL), kind) for kind in (*FORMATS, *UNREAD_FORMATS) if kind.signature]
SUFFIXES = tuple(_BY_SUFFIX)
SOFTWARE = "matrec"  # marks the pictures that we write, so that they are never taken for photos


def named_format(url: str) -> Format | None:
    """The format that a file's suffix promises."""
    return _BY_SUFFIX.get("." + url.rpartition(".")[2].lower())


def may_be_tiff(url: str) -> bool:
    """Whether a file's suffix promises no other format."""
    kind = named_format(url)
    return kind is None or kind.name == "TIFF"


def _signed_format(stream: IO[bytes]) -> Format | None:
    stream.seek(0)
    head = stream.read(132)
    stream.seek(0)
    return next((kind for signature, kind in _BY_CONTENT if signature.match(head)), None)


def is_image(stream: IO[bytes]) -> bool:
    """Whether a file begins as a picture does, be it one that cannot be read."""
    return _signed_format(stream) is not None


def format_of(stream: IO[bytes], url: str = "") -> Format:
    """One of `FORMATS`, by the file's content.

    Raises
    ------
    UnreadablePhoto
        If it is none of them. The reason names the format where the content or the suffix of ``url`` tells it.
    """
    signed, named = _signed_format(stream), named_format(url)
    looks_like_tiff = signed is not None and signed.name == "TIFF"  # as most cameras' RAW files do
    kind = named if named in UNREAD_FORMATS and (signed is None or looks_like_tiff) else signed
    if kind is None and not stream.read(1):
        raise UnreadablePhoto("the file is empty")
    if kind is None:
        raise UnreadablePhoto("not a JPEG, PNG, TIFF, BMP, WebP, AVIF or HEIC image")
    if kind.name != "TIFF" and not kind.reader:
        raise UnreadablePhoto(f"{kind.name} files are not read; export it as JPEG or TIFF")
    return kind


def pillow_image(stream: IO[bytes], kind: Format) -> ImageFile:
    """Read the header alone, and refuse a picture that is too large."""
    module, _, name = kind.reader.rpartition(".")
    reader = getattr(import_module(module), name)
    with decoding_errors():
        image: ImageFile = reader(stream)
    require_within_limit((image.height, image.width))
    return image


@contextmanager
def opened(stream: IO[bytes]) -> Iterator[ImageFile]:
    """A file as Pillow's image. Whatever goes wrong with it becomes an `UnreadablePhoto`. Not for TIFF."""
    with decoding_errors():
        yield pillow_image(stream, format_of(stream))

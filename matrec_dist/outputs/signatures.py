"""Knowing matrec's own files by their content. A new kind of output needs one line here."""

import os
import re

from matrec_dist import files

HEAD = 2**16  # bytes
PARQUET_FOOTER = 2**20  # bytes

#: How each kind of file begins. A table that a spreadsheet has saved again ends its lines otherwise, and is the user's.
BEGINNINGS = {
    "predictions": rb"path,label,confidence,p_[^\r\n]*(\n|\Z)",
    "found photos": rb"path,score,date,label,area[^\r\n]*\n",
    "found photos as JSON": rb'\[\]\n\Z|\[\n \{\n  "path": [^\n]*\n  "score": [^\n]*\n  "date": ',
    "progress": rb"element,date,state,verdict,evidence,evidence_date,material,area\n",
    "objects": rb"path,class,x,y,area,diameter,length,width,unit(,page)?(,time)?\n",
    "page": rb"<!doctype html>\n.{0,200}content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'",
    "picture": rb"\x89PNG.{0,2000}tEXtSoftware\0matrec",
    "model": rb'PK\x03\x04.{26}zarr\.json\{"zarr_format": 3, "node_type": "group", "attributes": \{"matrec_model"',
    "ONNX, with the producer_name matrec": rb"\x08.\x12\x06matrec",
    "GeoJSON": rb'\{\s*"type":\s*"FeatureCollection",\s*"generator":\s*"matrec"',
}
#: In Parquet's footer: the metadata ``{"written_by": "matrec"}``.
PARQUET_MARK = b"written_by\x18\x06matrec"


def is_ours(url: str) -> bool:
    """Whether the file at ``url`` was written by matrec, or is empty and so holds nothing to lose."""
    if files.is_folder(url) or not (files.is_remote(url) or os.path.isfile(url)):
        return False
    with files.reader(url) as stream:
        head = stream.read(HEAD)
        if head.startswith(b"PAR1"):
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - PARQUET_FOOTER, 0))
            return PARQUET_MARK in stream.read()
    return not head or any(re.match(beginning, head, re.DOTALL) for beginning in BEGINNINGS.values())

"""Every output that a user names goes through here: matrec replaces only its own files, and never an input.

A single file is matrec's own if it begins as matrec's files do (`signatures`). A folder keeps a record of the
files that matrec wrote into it, and has one writer at a time (`lock`).

Examples
--------
>>> url = outputs.file(output, ".csv", inputs=photo_urls)  # before the work starts
>>> files.write({url: table})

>>> with outputs.folder(output, ["progress.csv"], inputs=[schedule]) as folder:
...     folder.write({"progress.csv": table})
"""

from matrec_dist.outputs.folders import Folder, check_folder, folder
from matrec_dist.outputs.records import OUTPUT_MARK
from matrec_dist.outputs.single import file

__all__ = ["OUTPUT_MARK", "Folder", "check_folder", "file", "folder"]

"""An output that is one file."""

import os
from collections.abc import Iterable

from matrec_dist import files
from matrec_dist.errors import UsageError
from matrec_dist.outputs import guards, records, signatures


def file(output: files.Location, *suffixes: str, inputs: Iterable[files.Location | None] = ()) -> str:
    """Check that a command may write the file that the user named. Call it before the work starts.

    Parameters
    ----------
    output
        What was given as ``-o``.
    *suffixes
        Those of the format that will be written, such as ``".csv"``.
    inputs
        The files that the command reads. They are looked at only if ``output`` exists.

    Returns
    -------
    str
        The URL to write, with `files.write` or `files.replacing`. For a link it is the link's target.

    Raises
    ------
    UsageError
        If the name promises another format, or is taken by a folder, an input, a part of a run, or a file
        that matrec did not write.
    """
    url = files.absolute(output)
    if not files.is_remote(url) and os.path.islink(url):
        url = os.path.realpath(url)
    if files.is_folder(url):
        raise UsageError(f"{output} is a folder; give -o the name of a {suffixes[0]} file")
    if files.exists(url):
        guards.refuse_inputs([url], inputs)
        if os.path.basename(url) in records.read(files.parent(url)):
            raise UsageError(f"{output} is part of what another command wrote there; give -o another name")
        if not signatures.is_ours(url):
            raise UsageError(f"{output} exists and matrec did not write it; give -o a new name")
    suffix = guards.wrong_suffix(files.absolute(output), suffixes)
    if suffix:
        raise UsageError(f"{output} would not be a {suffix} file; give -o a name that ends in {' or '.join(suffixes)}")
    return url

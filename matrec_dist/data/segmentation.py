"""Data sets with a label for each pixel."""

from matrec_dist import files
from matrec_dist.data.annotations import Legend
from matrec_dist.data.layouts import Listing, read_data_set


def annotated_photos(data: files.Location, group_by: str = "", background: str = "") -> Listing:
    """`read_data_set` for a segmenter."""
    return read_data_set(data, group_by=group_by, background=background, pixels=True)


def legend_of(listing: Listing) -> Legend:
    """The classes of the pixels."""
    assert listing.legend
    return listing.legend

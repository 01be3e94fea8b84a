"""What a folder or a list says about its photos: their labels, masks, splits and groups.

Each layout is one file with a `Layout`. `read_data_set` asks them all, and so decides a data set's task.
"""

from matrec_dist.data.layouts.listing import SEPARATOR, Listing, TaskName
from matrec_dist.data.layouts.locating import existing
from matrec_dist.data.layouts.reading import any_photos, read_data_set, task_of

__all__ = [
    "SEPARATOR",
    "Listing",
    "TaskName",
    "any_photos",
    "existing",
    "read_data_set",
    "task_of",
]

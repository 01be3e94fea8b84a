"""What a target is, and how it is split, scored and written: one file a task."""

from matrec_dist.tasks.base import Task
from matrec_dist.tasks.label import OneLabel
from matrec_dist.tasks.labels import SeveralLabels
from matrec_dist.tasks.pixels import Pixels

_TASKS: list[Task] = [OneLabel(), SeveralLabels(), Pixels()]
TASKS = {task.name: task for task in _TASKS}

"""A command's processor times, stage by stage: python -m benchmarks.profiling OUT.json COMMAND..."""

import gc
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from matrec_dist.execution.kmeans_server import processor_time
from matrec_dist.execution.runner import Runner


@dataclass
class Stage:
    """Processor seconds and counts, summed over the times that a stage ran."""

    driver: float = 0.0
    scheduler: float = 0.0
    work: float = 0.0  #: of all its tasks
    longest: float = 0.0  #: the sum of each time's longest task
    typical: float = 0.0  #: `work` if every task were the median one, and so without workers' first loads
    items: float = 0.0
    tasks: float = 0.0
    times: int = 0
    behind: bool = False  #: whether it ran while the workers had the encoding to go on with


@dataclass
class Profile:
    """One command on one set of photos."""

    serial: float = 0.0  #: the driver's processor seconds outside any stage, while the workers had nothing to do
    meanwhile: float = 0.0  #: those outside any stage, while the workers had the encoding to go on with
    start: float = 0.0  #: those of the workers' imports that the driver's own do not cover
    seconds: float = 0.0  #: by the clock
    driver_mb: float = 0.0
    stages: dict[str, Stage] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Profile":
        found = json.loads(path.read_text())
        return Profile(**found | {"stages": {name: Stage(**stage) for name, stage in found["stages"].items()}})


@dataclass
class Timed:
    """A task that adds its processor time to a file."""

    function: Callable[..., Any]
    log: Path

    def __call__(self, *arguments: Any) -> Any:
        began = processor_time()
        result = self.function(*arguments)
        with self.log.open("a") as log:
            print(processor_time() - began, file=log)
        return result


class Profiler:
    """Instruments `Runner`, for the rest of this process's life."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.profile = Profile()
        self.logs: list[tuple[str, Path]] = []
        self.scheduler: psutil.Process | None = None
        self.started: tuple[float, float] | None = None  #: `uncharged`, when a job was last left in the background
        run, map_batches, start_batches, stage = Runner.run, Runner.map_batches, Runner.start_batches, Runner._stage

        def timed_run(runner: Runner, name: str, tasks: list) -> list:
            log = self.new_log(runner, name, tasks)
            return run(runner, name, [Timed(task, log) for task in tasks])

        def timed_map(runner: Runner, name: str, function: Any, items: list, *rest: Any, **options: Any) -> Any:
            return map_batches(
                runner, name, Timed(function, self.new_log(runner, name, items)), items, *rest, **options
            )

        def timed_start(runner: Runner, name: str, function: Any, items: list, size: int) -> Any:
            if name in self.profile.stages:  # the photos that candidates are judged on came first
                name += " the rest"
            function = Timed(function, self.new_log(runner, name, items))
            with self.charged_to(name):
                results = start_batches(runner, name, function, items, size)
            self.started = self.uncharged() if items else None
            return self.read_later(name, results, self.started)

        @contextmanager
        def timed_stage(runner: Runner, name: str, total: int) -> Iterator[Any]:
            self.profile.stages[name].behind |= bool(self.started)
            with self.charged_to(name), stage(runner, name, total) as advance:
                yield advance

        Runner.run, Runner.map_batches, Runner.start_batches = timed_run, timed_map, timed_start
        Runner._stage = timed_stage

    def new_log(self, runner: Runner, name: str, items: list) -> Path:
        if items and not self.scheduler:
            before = time.process_time()
            self.scheduler = psutil.Process(runner.cluster.client.run_on_scheduler(os.getpid))
            imports = sum(self.scheduler.parent().cpu_times()[:2])
            self.profile.start = max(0.0, imports - before)
        self.profile.stages.setdefault(name, Stage()).items += len(items)
        self.logs.append((name, self.folder / f"{len(self.logs)}.log"))
        return self.logs[-1][1]

    def read_later(self, name: str, results: Iterator[Any], started: tuple[float, float] | None) -> Iterator[Any]:
        """Only the job that was started last counts as keeping the workers busy."""
        if started and started is self.started:
            driver, scheduler = self.uncharged()
            self.profile.meanwhile += driver - started[0]
            self.profile.stages[name].scheduler += scheduler - started[1]
            self.started = None
        yield from results

    def uncharged(self) -> tuple[float, float]:
        """The driver's and the scheduler's processor seconds that no stage has been charged with."""
        stages = self.profile.stages.values()
        driver = time.process_time() - sum(stage.driver for stage in stages)
        return driver, self.scheduler_seconds() - sum(stage.scheduler for stage in stages)

    @contextmanager
    def charged_to(self, name: str) -> Iterator[None]:
        driver, scheduler = time.process_time(), self.scheduler_seconds()
        yield
        self.profile.stages[name].driver += time.process_time() - driver
        self.profile.stages[name].scheduler += self.scheduler_seconds() - scheduler

    def scheduler_seconds(self) -> float:
        return sum(self.scheduler.cpu_times()[:2]) if self.scheduler else 0.0

    def finish(self) -> Profile:
        profile = self.profile
        profile.seconds = time.time() - psutil.Process().create_time()
        profile.serial = (
            time.process_time() - sum(stage.driver for stage in profile.stages.values()) - profile.meanwhile
        )
        profile.driver_mb = peak_megabytes()
        for name, log in self.logs:
            if log.exists():
                seconds = [float(line) for line in log.read_text().split()]
                stage = profile.stages[name]
                stage.work += sum(seconds)
                stage.longest += max(seconds)
                stage.typical += median(seconds) * len(seconds)
                stage.tasks += len(seconds)
                stage.times += 1
        profile.stages = {name: stage for name, stage in profile.stages.items() if stage.tasks}
        return profile


def peak_megabytes() -> float:
    """Of this program alone. The figure from ``getrusage`` starts at that of the process that launched it."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main(output: str, *command: str) -> None:
    from matrec_dist.cli import matrec
    from matrec_dist.cli.options import OWN_PROCESS

    gc.set_threshold(50_000)  # as the command does
    with tempfile.TemporaryDirectory() as folder:
        profiler = Profiler(Path(folder))
        matrec.main(command, standalone_mode=False, obj=OWN_PROCESS)
        Path(output).write_text(json.dumps(asdict(profiler.finish()), indent=1))


if __name__ == "__main__":
    from benchmarks import profiling  # so that workers find `Timed` by its module's name

    profiling.main(*sys.argv[1:])

"""What holds a job back on many workers: python -m benchmarks.critical_path DATA SCRATCH [PART...]

Each job is profiled on FMD, which gives the work for a whole photo, and on many small crops of it, which gives
the cost of their number. Both are extended to a million whole photos. Storage is taken to keep up.

SCRATCH keeps the photos and the profiles, so that a second call measures only what it lacks.
"""

import shutil
import sys
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs, measure
from benchmarks.measure import header, row
from benchmarks.profiling import Profile, Stage
from matrec_dist.data import duplicates, perceptual
from matrec_dist.execution import local
from matrec_dist.execution.runner import AHEAD, TAPER, Runner, batch_size, task_sizes
from matrec_dist.pipeline import lookalikes, scan
from matrec_dist.pipeline.classification import parts
from matrec_dist.pipeline.work import READ_AT_ONCE
from matrec_dist.progress import Progress

MILLION, MANY, FEW = 1_000_000, 100_000, 1000
WORKERS = (2, 16, 64, 256)
UNEVENNESS = 1.5  # the longest of equal batches of whole photos, over their mean
assert UNEVENNESS * max(WORKERS) <= TAPER, "or else a joined task, and not the last batch, might end a stage"
JUDGING, REST = "scoring candidates", "encoding the rest"
TURNS_A_TASK = lookalikes.turns_a_task(MILLION)
#: The photos in a batch, for the stages that go through a million.
BATCHES = {"scanning": scan.BATCH} | dict.fromkeys((REST, "predicting", "indexing"), batch_size(MILLION))
#: The stages that grow with the photos, and their number of tasks at a million. The others are bounded.
TASKS = {name: len(task_sizes(MILLION, size)) for name, size in BATCHES.items()} | {
    "finding copies": duplicates.ORDERS * perceptual.TURNS // TURNS_A_TASK,
    "fitting parts": int(0.8 * MILLION) // parts.PART_PHOTOS,
    "testing": 256,
    "collecting": -(-MILLION // READ_AT_ONCE),
}
#: As many values as `deep` has, and its classifier, without the network's hours.
LIKE_DEEP = ("--features", "tiny", "--set", "tiny.side=48", "--classifier", "ridge", "--set", "validation_folds=10")
QUICK = ("--features", "tiny", "--set", "tiny.side=4", "--classifier", "ridge")


def stage_seconds(stage: Stage, workers: int) -> float:
    """Graham's bound for the tasks, unless the driver and the scheduler, which may share a core, take longer."""
    return max(stage.driver + stage.scheduler, stage.work / workers + stage.longest * (1 - 1 / workers))


def job_seconds(job: Profile, workers: int) -> float:
    """The stages one after another, except for what the profile showed to run behind the encoding."""
    behind = [stage for stage in job.stages.values() if stage.behind]
    ahead = {name: stage for name, stage in job.stages.items() if not stage.behind}
    idle = job.meanwhile
    if behind:
        encoding, other_work = ahead[REST], sum(stage.work for stage in behind)
        photo = encoding.work / encoding.items
        queued = task_sizes(round(encoding.items), BATCHES[REST])[:AHEAD]
        # The driver submits, and then waits at each stage or round for a task to make way.
        waits = sum(stage.times for stage in behind)
        away = encoding.driver + job.meanwhile + waits * queued[0] * photo
        away += sum(stage_seconds(stage, workers) for stage in behind)
        idle = max(0.0, away - (sum(queued) * photo + other_work) / workers)
        ahead[REST] = replace(encoding, driver=encoding.driver + job.meanwhile, work=encoding.work + other_work)
    return job.serial + job.start + idle + sum(stage_seconds(stage, workers) for stage in ahead.values())


def at_a_million(many: Profile, few: Profile, photo_seconds: dict[str, float]) -> Profile:
    """Extend a job's profiles on `MANY` and on `FEW` crops. A stage in ``photo_seconds`` gets that work a photo."""

    def along_the_line(small: float, large: float) -> float:
        return large + max(0.0, large - small) * (MILLION - MANY) / (MANY - FEW)

    stages = {}
    for name, stage in many.stages.items():
        growth, tasks = (MILLION / MANY, TASKS[name]) if name in TASKS else (1, stage.tasks)
        items, work = stage.items * growth, stage.work * growth
        longest = stage.longest * (work / tasks) / (stage.work / stage.tasks)
        if name in photo_seconds:
            work = photo_seconds[name] * items
            longest = UNEVENNESS * photo_seconds[name] * BATCHES.get(name, items / tasks)
        if name == "finding copies":
            longest = max(longest, UNEVENNESS * lookalike_seconds())
        for_tasks = min(stage.driver, stage.tasks * empty_task_seconds())
        driver = for_tasks * tasks / stage.tasks + (stage.driver - for_tasks) * growth
        scheduler = stage.scheduler * tasks / stage.tasks
        stages[name] = Stage(driver, scheduler, work, longest, work, items, tasks, stage.times, stage.behind)
    serial, meanwhile = along_the_line(few.serial, many.serial), many.meanwhile * MILLION / MANY
    return Profile(serial, meanwhile, many.start, 0, along_the_line(few.driver_mb, many.driver_mb), stages)


@cache
def empty_task_seconds() -> float:
    """What a task costs the driver whatever it holds. That part grows with the tasks, and the rest with the photos."""
    with local.local_cluster(1, [], Progress()) as cluster:
        runner = Runner(lambda: cluster, Progress())
        seconds = []
        for _ in range(3):
            began = time.process_time()
            list(runner.map_batches("nothing", list, range(256), 1))
            seconds.append((time.process_time() - began) / 256)
    return min(seconds)


@cache
def lookalike_seconds() -> float:
    """One task on a million random hashes. It sorts them, so it grows faster than their number."""
    hashes = np.random.default_rng(0).integers(0, 2**64, (MILLION, 4), np.uint64)
    began = time.thread_time()
    duplicates.near_pairs(hashes, hashes, [0], range(TURNS_A_TASK))
    return time.thread_time() - began


def photo_seconds(profile: Profile, *names: str) -> dict[str, float]:
    return {name: profile.stages[name].typical / profile.stages[name].items for name in names}


@dataclass
class Bench:
    fmd: Path
    scratch: Path

    def crops(self, count: int) -> Path:
        folder = self.scratch / f"crops{count}"
        return folder if folder.exists() else inputs.crops(self.fmd, folder, count)

    def some_of_fmd(self, each_class: int) -> Path:
        folder = self.scratch / f"fmd{each_class}"
        for source in () if folder.exists() else sorted((self.fmd / "image").iterdir()):
            for photo in sorted(source.glob("*.jpg"))[:each_class]:
                (folder / source.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(photo, folder / source.name)
        return folder

    def profile(self, name: str, *command: Any, output: str = "run", workers: int = 2) -> Profile:
        saved = self.scratch / f"{name}.json"
        if not saved.exists():
            options = ("-o", self.scratch / name / output, "--workers", workers)
            (self.scratch / name).mkdir(parents=True, exist_ok=True)
            measure.process(sys.executable, "-m", "benchmarks.profiling", saved, *command, *options)
        return Profile.read(saved)

    def search(self, workers: int = 2) -> Profile:
        return self.profile(f"search{workers}", "search", self.fmd, workers=workers)

    def training(self, name: str, *options: str) -> list[Profile]:
        return [self.profile(f"{name}{n}", "train", self.crops(n), *options) for n in (MANY, FEW)]

    def alda(self) -> dict[str, Profile]:
        """A search is `train` with more candidates, but it encodes the rest after them, with the chosen features."""
        many, few = self.training("alda", "--preset", "alda")
        seconds = photo_seconds(self.search(), "scanning", "sampling", "encoding", REST)
        train = at_a_million(many, few, seconds | {REST: seconds["encoding"]})
        search = at_a_million(many, few, seconds)
        small = self.profile("search-crops", "search", self.crops(5000))
        first = replace(search.stages["encoding"], behind=False)
        search.stages = small.stages | search.stages | {"encoding": first, JUDGING: small.stages[JUDGING]}
        search.serial += max(0.0, small.serial - few.serial)
        return {"`train` `alda`": train, "`search` `alda`": search}

    def network(self) -> Profile:
        return self.profile("deep", "train", self.some_of_fmd(6), "--preset", "deep")

    def deep(self) -> dict[str, Profile]:
        seconds = photo_seconds(self.search(), "scanning") | photo_seconds(self.network(), "encoding")
        seconds[REST] = seconds["encoding"]
        return {"`train` `deep`": at_a_million(*self.training("like-deep", *LIKE_DEEP), seconds)}

    def applying(self) -> dict[str, Profile]:
        """The driver's costs are taken with a quick model on the crops, and a photo's work with the real one on FMD."""
        self.profile("quick", "train", self.crops(FEW), *QUICK)
        model = self.scratch / "quick/run"
        predicted = [self.profile(f"predict{n}", "predict", model, self.crops(n), output="p.csv") for n in (MANY, FEW)]
        indexed = [self.profile(f"index{n}", "index", self.crops(n), "--model", model) for n in (MANY, FEW)]
        self.training("alda", "--preset", "alda")
        self.network()
        jobs = {}
        for name, run, photos in (("alda", f"alda{FEW}", self.fmd / "image"), ("deep", "deep", self.some_of_fmd(6))):
            model = self.scratch / run / "run"
            real = self.profile(f"predict-{name}", "predict", model, photos, output="p.csv")
            jobs[f"`predict` `{name}`"] = at_a_million(*predicted, photo_seconds(real, "predicting"))
            real = self.profile(f"index-{name}", "index", photos, "--model", model)
            jobs[f"`index` `{name}`"] = at_a_million(*indexed, photo_seconds(real, "scanning", "indexing"))
        return jobs


def stages(bench: Bench) -> None:
    """Measured, on 100,000 crops."""
    profile = bench.training("alda", "--preset", "alda")[0]
    header("stage", "driver (s)", "scheduler (s)", "tasks", "their work (s)", "longest (s)")
    for name, stage in profile.stages.items():
        name += ", during the encoding" if stage.behind else ""
        row(name, stage.driver, stage.scheduler, round(stage.tasks), stage.work, stage.longest)
    row("between stages, during the encoding", profile.meanwhile, "", "", "", "")
    row("between stages, with the workers waiting", profile.serial, "", "", "", "")


def projection(bench: Bench) -> None:
    jobs = bench.alda() | bench.deep() | bench.applying()
    header("a million photos", "work (ms a photo)", *(f"{n} workers" for n in WORKERS), "minutes", "driver (GB)")
    for name, job in jobs.items():
        work = sum(stage.work for stage in job.stages.values())
        seconds = [job_seconds(job, count) for count in WORKERS]
        efficiencies = [f"{work / count / own:.0%}" for count, own in zip(WORKERS, seconds, strict=True)]
        row(name, 1000 * work / MILLION, *efficiencies, seconds[-1] / 60, job.driver_mb / 1024)


def check(bench: Bench) -> None:
    """The same model, from one run's profile, beside the clock."""
    header("`search` on FMD: workers", "projected (s)", "measured (s)")
    for workers in (1, 2):
        row(workers, job_seconds(bench.search(), workers), bench.search(workers).seconds)


if __name__ == "__main__":
    for part in measure.chosen([check, stages, projection], sys.argv[3:]):
        part(Bench(Path(sys.argv[1]) / "fmd", Path(sys.argv[2])))

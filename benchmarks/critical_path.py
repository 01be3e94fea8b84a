"""What holds a job back on many workers: python -m benchmarks.critical_path DATA SCRATCH [PART...]

Each job is profiled on FMD, which gives the work for a whole photo, and on many small crops of it, which gives
the cost of their number. Both are extended to a million whole photos. Storage is taken to keep up.

SCRATCH keeps the photos and the profiles, so that a second call measures only what it lacks.
"""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks import inputs, measure
from benchmarks.measure import header, row
from benchmarks.profiling import Profile, Stage
from matrec_dist.data import duplicates, perceptual
from matrec_dist.execution.runner import AHEAD
from matrec_dist.pipeline import lookalikes
from matrec_dist.pipeline.classification import parts
from matrec_dist.pipeline.work import READ_AT_ONCE

MILLION = 1_000_000
WORKERS = (2, 16, 64, 256)
JUDGING = "scoring candidates"
#: The stages that grow with the photos, and their number of tasks at a million. The others are bounded.
TASKS = {
    "scanning": 1024,
    "finding copies": duplicates.ORDERS * perceptual.TURNS // lookalikes.TURNS_A_TASK,
    "encoding": MILLION / 64,
    "predicting": MILLION / 64,
    "indexing": MILLION / 64,
    "fitting parts": 0.8 * MILLION // parts.PART_PHOTOS,
    "testing": 256,
    "collecting": MILLION / READ_AT_ONCE,
}
#: As many values as `deep` has, and its classifier, without the network's hours.
LIKE_DEEP = ("--features", "tiny", "--set", "tiny.side=48", "--classifier", "ridge", "--set", "validation_folds=10")


def stage_seconds(stage: Stage, workers: int) -> float:
    """Graham's bound for the tasks, unless the driver and the scheduler, which may share a core, take longer."""
    return max(stage.driver + stage.scheduler, stage.work / workers + stage.longest * (1 - 1 / workers))


def job_seconds(job: Profile, workers: int, *, overlap: bool) -> float:
    total = job.serial + job.start + sum(stage_seconds(stage, workers) for stage in job.stages.values())
    if overlap and JUDGING in job.stages:
        judging, encoding = job.stages[JUDGING], job.stages["encoding"]
        batch = encoding.work / encoding.tasks
        alone = stage_seconds(judging, workers)
        spare = alone + judging.times * batch - judging.work / workers  # each round first waits for a batch to end
        total += judging.times * batch - min(spare, AHEAD * batch / workers)
    return total


def at_a_million(many: Profile, count: int, few: Profile, few_count: int, photo_seconds: dict[str, float]) -> Profile:
    """Extend the profile of ``count`` crops, giving each stage in ``photo_seconds`` that much work for a photo."""

    def along_the_line(small: float, large: float) -> float:
        return large + max(0.0, large - small) * (MILLION - count) / (count - few_count)

    stages = {}
    for name, stage in many.stages.items():
        growth, tasks = (MILLION / count, TASKS[name]) if name in TASKS else (1, stage.tasks)
        items = stage.items * growth
        work = photo_seconds[name] * items if name in photo_seconds else stage.work * growth
        unevenness = stage.longest / (stage.work / stage.tasks)
        if name in photo_seconds:  # the longest of the small tasks is a worker's first, which loads its kernels
            unevenness = 1.5 * stage.times
        driver, scheduler = stage.driver * growth, stage.scheduler * tasks / stage.tasks
        stages[name] = Stage(driver, scheduler, work, unevenness * work / tasks, work, items, tasks, stage.times)
    serial = along_the_line(few.serial, many.serial)
    return Profile(serial, few.start, 0, along_the_line(few.driver_mb, many.driver_mb), stages)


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

    def alda(self) -> dict[str, Profile]:
        """A search is `train` with more candidates, whose number of photos is bounded."""
        few = self.search()
        many = self.profile("alda", "train", self.crops(100_000), "--preset", "alda")
        train = at_a_million(many, 100_000, few, 1000, photo_seconds(few, "scanning", "sampling", "encoding"))
        judging = self.profile("search-crops", "search", self.crops(5000)).stages[JUDGING]
        return {"`train` `alda`": train, "`search` `alda`": replace(train, stages=train.stages | {JUDGING: judging})}

    def deep(self) -> dict[str, Profile]:
        real = self.profile("deep", "train", self.some_of_fmd(6), "--preset", "deep")
        few = self.profile("like-deep-few", "train", self.crops(1000), *LIKE_DEEP)
        many = self.profile("like-deep", "train", self.crops(40_000), *LIKE_DEEP)
        seconds = photo_seconds(self.search(), "scanning") | photo_seconds(real, "encoding")
        return {"`train` `deep`": at_a_million(many, 40_000, few, 1000, seconds)}

    def applying(self) -> dict[str, Profile]:
        """The driver's costs are taken with a quick model. Each photo's work is taken as that of its encoding."""
        model = self.scratch / "like-deep-few/run"
        scanning = photo_seconds(self.search(), "scanning")
        encoding = {
            name: photo_seconds(Profile.read(self.scratch / f"{saved}.json"), "encoding")["encoding"]
            for name, saved in (("alda", "search2"), ("deep", "deep"))
        }
        predicted = [
            self.profile(f"predict{n}", "predict", model, self.crops(n), output="p.csv") for n in (20_000, 1000)
        ]
        indexed = [self.profile(f"index{n}", "index", self.crops(n), "--model", model) for n in (20_000, 1000)]
        jobs = {}
        for name, seconds in encoding.items():
            jobs[f"`predict` `{name}`"] = at_a_million(
                predicted[0], 20_000, predicted[1], 1000, {"predicting": seconds}
            )
            jobs[f"`index` `{name}`"] = at_a_million(
                indexed[0], 20_000, indexed[1], 1000, scanning | {"indexing": seconds}
            )
        return jobs


def stages(bench: Bench) -> None:
    """Measured, on 100,000 crops."""
    bench.alda()
    profile = Profile.read(bench.scratch / "alda.json")
    header("stage", "driver (s)", "scheduler (s)", "tasks", "their work (s)", "longest (s)")
    for name, stage in profile.stages.items():
        row(name, stage.driver, stage.scheduler, round(stage.tasks), stage.work, stage.longest)
    row("between stages", profile.serial, "", "", "", "")


def projection(bench: Bench) -> None:
    jobs = bench.alda() | bench.deep() | bench.applying()
    header("a million photos", "work (ms a photo)", *(f"{n} workers" for n in WORKERS), "minutes", "driver (GB)")
    for name, job in jobs.items():
        work = sum(stage.work for stage in job.stages.values())
        seconds = [job_seconds(job, count, overlap=True) for count in WORKERS]
        efficiencies = [f"{work / count / own:.0%}" for count, own in zip(WORKERS, seconds, strict=True)]
        row(name, 1000 * work / MILLION, *efficiencies, seconds[-1] / 60, job.driver_mb / 1024)


def check(bench: Bench) -> None:
    """The same model, from one run's profile, beside the clock."""
    header("`search` on FMD: workers", "projected (s)", "measured (s)")
    for workers in (1, 2):
        row(workers, job_seconds(bench.search(), workers, overlap=False), bench.search(workers).seconds)


if __name__ == "__main__":
    for part in measure.chosen([check, stages, projection], sys.argv[3:]):
        part(Bench(Path(sys.argv[1]) / "fmd", Path(sys.argv[2])))

"""Every command, task and preset, on inputs that nothing was tuned to: python -m benchmarks.everything FOLDER

Each figure is a whole process with an empty store, through the CLI and through the Python API. Peers run on the
same photos and cores. The inputs are made in FOLDER, and kept for next time. Kernels and networks' graphs are
prepared at their first use, so discard the first run on a machine; ``--inputs small --cli-only`` uses them all.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, header, row
from matrec_dist.settings.presets import PRESETS

#: The photos in each class, and their shape.
INPUTS = {
    "small": ([10] * 3, (384, 512)),
    "large": ([100] * 10, (384, 512)),
    "12-megapixel": ([15] * 10, (3000, 4000)),
    "crops": ([200] * 10, (64, 64)),
    "unbalanced": ([1500, 100, 20, 5], (96, 128)),
    "200-classes": ([10] * 200, (96, 128)),
}
LIMIT = 90  # seconds, after which a process is stopped and shown as inf
LEAST_FOR_A_PEER = 15  # seconds
TURNS = 5  # of matrec and of a peer that is quicker than that, whose medians are taken
FEW = [10] * 3  # photos in each class, for networks
MOSAICS = 6
SCHEDULE = "element,photos,planned,start,finish\nwall,class0,class0,2026-01-01,2026-02-01\n"


class Job(NamedTuple):
    """A row. In its commands, ``{out}`` is a new path, and other names are those of `Bench.__getitem__`."""

    title: str
    command: str  #: what follows ``matrec``; empty if only the API can be timed
    call: str = ""  #: Python, with the package as ``m``; empty if the API has no such function
    name: str = ""  #: by which other jobs ask for its ``{out}``
    peer: str = ""


def learning(preset: str, data: str = "photos", remark: str = "", peer: str = "") -> Job:
    command = "search" if preset in ("alda", "everything", "liu2010") else "train"
    return Job(
        f"`{command}` `{preset}`{remark}",
        f"{command} {{{data}}} -o {{out}} --preset {preset}",
        f"m.{command}('{{{data}}}', '{{out}}', preset='{preset}')",
        preset if data != "lists" else "several",
        peer,
    )


def segmenting(preset: str) -> list[Job]:
    return [
        learning(preset, "mosaics", f", {MOSAICS} labelled pictures"),
        Job(
            f"`predict` with `{preset}`, those pictures",
            f"predict {{{preset}}} {{mosaics}}/images -o {{out}}",
            f"m.load('{{{preset}}}').predict('{{mosaics}}/images', output='{{out}}')",
        ),
    ]


def predicting(title: str, model: str, paths: str) -> Job:
    return Job(title, f"predict {model} {paths}", f"m.load('{model}').predict('{paths}')")


ONE = "{photos}/class0/0.jpg"
OF_FEW = f", {sum(FEW)} photos"
PEERS = [learning("alda", peer="materials {photos} 0.2 0"), learning("bag-of-sift", peer="scenes {photos}")]
NETWORKS = [
    learning("deep", "few", OF_FEW),
    predicting("`predict` with `deep`, one photo", "{deep}", ONE),
    predicting(f"`predict` with `deep`{OF_FEW}", "{deep}", "{few}"),
    Job("`export`", "export {deep} -o {out}.onnx", "m.export('{deep}', '{out}.onnx')"),
    Job("`train --classes`", "train --classes wood,sand -o {out}", "m.train(classes='wood,sand', output='{out}')"),
    Job(f"`suggest`{OF_FEW}", "suggest {few} -o {out}.csv", "m.suggest('{few}', '{out}.csv')"),
    Job(
        f"`label`, stopped at once{OF_FEW}",
        "",
        "import threading; stop = threading.Event(); stop.set(); m.label('{few}', '{out}', browser=False, until=stop)",
    ),
    Job(
        "`index --materials`, one photo",
        f"index {ONE} --materials wood,sand -o {{out}}",
        f"m.index('{ONE}', '{{out}}', materials='wood,sand')",
        "worded",
    ),
    Job("`find --text`", "find {worded} --text gravel", "m.find('{worded}', text='gravel')"),
    *segmenting("deep-segment"),
    learning("everything", "few", OF_FEW),
]
COMMANDS = [
    Job("`--help`", "--help", "pass"),
    Job(
        "`search`, repeated", "search {photos} -o {alda} --preset alda", "m.search('{photos}', '{alda}', preset='alda')"
    ),
    Job(
        "`sweep`, 3 points",
        "sweep {photos} -o {out} --vary words=20,50,99",
        "m.sweep('{photos}', '{out}', vary=dict(words=[20, 50, 99]))",
    ),
    Job("`demo`", "demo -o {out}", "m.demo('{out}')"),
    Job("`check`", "check {photos}", "m.check('{photos}')"),
    predicting("`predict`, one photo", "{alda}", ONE),
    predicting("`predict`, all", "{alda}", "{photos}"),
    Job("`evaluate`", "evaluate {alda} {photos} -o {out}", "m.evaluate('{alda}', '{photos}', '{out}')"),
    Job("`compare`", "compare {alda} {alda}", "m.compare('{alda}', '{alda}')"),
    Job(
        "`extract --model`",
        "extract {photos} --model {alda} -o {out}",
        "m.extract('{photos}', '{out}', model='{alda}')",
    ),
    Job("`show`", f"show {ONE} -o {{out}}.png", f"m.show('{ONE}', '{{out}}.png')"),
    Job(
        "`suggest` with `bag-of-sift`",
        "suggest {photos} -o {out}.csv --preset bag-of-sift",
        "m.suggest('{photos}', '{out}.csv', preset='bag-of-sift')",
    ),
    Job("`index`", "index {photos} --model {alda} -o {out}", "m.index('{photos}', '{out}', model='{alda}')", "index"),
    Job("`find --like`", f"find {{index}} --like {ONE}", f"m.find('{{index}}', like='{ONE}')"),
    Job("`find --material`", "find {index} --material class0", "m.find('{index}', material='class0')"),
    Job(
        "`progress`",
        "progress {index} {lists}/schedule.csv -o {out} --on 2026-03-01",
        "m.check_progress('{index}', '{lists}/schedule.csv', '{out}', on='2026-03-01')",
    ),
    Job("`submit`", "submit -- search {photos} -o {out}", name="job"),
    Job("`status`", "status {job}"),
    Job("`logs`", "logs {job}"),
    Job("`cancel`", "cancel {job}"),
    Job("`store info`", "store info {alda}/../store.zarr"),
    Job("`store prune`", "store prune {alda}/../store.zarr"),
]
_LISTED = {job.name for job in (*PEERS, *NETWORKS)} | {"pixels", "stf"}
PARTS = {
    "peers": PEERS,
    "presets": [
        *(learning(preset) for preset in PRESETS if preset not in _LISTED),
        learning("bag-of-sift", "lists", ", several labels"),
        predicting("`predict`, several labels", "{several}", "{photos}"),
        *segmenting("stf"),
        *segmenting("pixels"),
    ],
    "commands": COMMANDS,
    "networks": NETWORKS,
}
NAMED = {job.name: job for jobs in PARTS.values() for job in jobs if job.name}


class Bench:
    """Times jobs on one input, whose files are in ``kept``. Their outputs go into ``scratch``."""

    def __init__(self, name: str, kept: Path, scratch: Path, options: argparse.Namespace) -> None:
        self.kept, self.scratch, self.options = kept, scratch, options
        self.outputs: dict[str, Path] = {}
        self.timed: set[Job] = set()
        counts, shape = INPUTS[name]
        self.makers: dict[str, Callable[[Path], object]] = {
            "photos": lambda root: inputs.write(root, counts, shape),
            "few": lambda root: inputs.write(root, FEW, shape),
            "mosaics": lambda root: inputs.mosaics(root, MOSAICS, shape),
            "lists": self._write_lists,
        }

    def __getitem__(self, name: str) -> Path:
        """The path of an input, or of a job's output. Either is made if need be."""
        if name not in self.makers:
            self.time(NAMED[name])
            return self.outputs[name]
        if not (self.kept / name).exists():
            with tempfile.TemporaryDirectory(dir=self.kept) as partial:
                self.makers[name](Path(partial, name))
                Path(partial, name).rename(self.kept / name)
        return self.kept / name

    def _write_lists(self, root: Path) -> None:
        """Each photo has its class and, if that is an even one, a second label."""
        lines = ["path,label"]
        for path in sorted(self["photos"].glob("*/*.jpg")):
            second = "" if int(path.parent.name[-1]) % 2 else ";even"
            lines.append(f"{path},{path.parent.name}{second}")
        root.mkdir()
        (root / "labels.csv").write_text("\n".join(lines))
        (root / "schedule.csv").write_text(SCHEDULE)

    def _filled(self, text: str, name: str = "") -> str:
        out = self.outputs[name] = Path(tempfile.mkdtemp(dir=self.scratch), "out")
        return text.replace("{out}", str(out)).format_map(self)

    def time(self, job: Job) -> None:
        """Print the job's row, unless that has been done."""
        if job in self.timed:
            return
        self.timed.add(job)
        runs = {}
        if job.command:
            runs["cli"] = measure.process(*MATREC, *self._filled(job.command, job.name).split(), limit=LIMIT)
        if job.call and not (job.command and self.options.cli_only):
            script = f"import matrec_dist as m; {self._filled(job.call)}"
            runs["api"] = measure.process(sys.executable, "-c", script, limit=LIMIT)
        seconds = [runs[way].seconds if way in runs else "" for way in ("cli", "api")]
        versus: list[object] = ["", ""]
        if job.peer and "peers" in self.options.parts:
            seconds[0], *versus = self._beside_peer(job, runs["cli"].seconds)
        row(job.title, *seconds, round(max(run.peak_mb for run in runs.values())), *versus)

    def _beside_peer(self, job: Job, ours: float) -> tuple[float, object, object]:
        """Our seconds, the peer's and their ratio; or the least that those two can be."""
        limit = max(LEAST_FOR_A_PEER, self.options.ratio * min(ours, LIMIT))
        peer = self._filled(job.peer).split()
        theirs = measure.peer(*peer, limit=limit).seconds
        if math.isinf(theirs):
            return ours, f"over {limit:.3g}", f"over {limit / ours:.3g}"
        turns = [(ours, theirs)]
        while theirs < LEAST_FOR_A_PEER and len(turns) < TURNS:
            ours = measure.process(*MATREC, *self._filled(job.command).split()).seconds
            turns.append((ours, measure.peer(*peer).seconds))
        ours, theirs = map(median, zip(*turns, strict=True))
        return ours, theirs, theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with no space in its path")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="", help="the rows whose titles hold this text, and those that they need")
    parser.add_argument("--cli-only", action="store_true")
    parser.add_argument("--ratio", type=float, default=5, help="stop a peer that takes this many times as long")
    options = parser.parse_args()
    jobs = [job for part in options.parts for job in PARTS[part] if options.only in job.title]
    failures = []
    for name in options.inputs:
        kept = options.folder.absolute() / name
        kept.mkdir(parents=True, exist_ok=True)
        header(name, "CLI (s)", "API (s)", "largest process (MB)", "peer (s)", "ratio")
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(name, kept, Path(scratch), options)
            for job in jobs:
                try:
                    bench.time(job)
                except SystemExit as failure:  # the other rows are still worth having
                    row(job.title, "failed", "", "", "", "")
                    failures.append(str(failure))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()

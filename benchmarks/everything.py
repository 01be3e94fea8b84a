"""Every command and preset on every input: python -m benchmarks.everything [--cli-only] [INPUT...]

Each figure is a whole process with an empty store, through the CLI and through the Python API. Peers run on the
same photos and cores, for the presets that have one. A process is stopped, and shown as inf, after `LIMIT` seconds.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, header, row
from matrec_dist.settings.presets import PRESETS

INPUTS = {
    "small": ([10] * 3, (384, 512)),
    "large": ([100] * 10, (384, 512)),
    "12-megapixel": ([15] * 10, (3000, 4000)),
    "crops": ([200] * 10, (64, 64)),
    "200-classes": ([10] * 200, (96, 128)),
    "unbalanced": ([1500, 100, 20, 5], (96, 128)),
}
SEARCHED = ("alda", "everything", "liu2010")
WITH_NETWORKS = ("deep", "deep-segment", "everything")
LIMIT = 90
CLI_ONLY = "--cli-only" in sys.argv


def both(what: str, arguments: list[Any], call: str, folder: Path, peer: Sequence[Any] = ()) -> None:
    """``{out}`` stands for a new folder. A peer's is the one that the command wrote."""
    with tempfile.TemporaryDirectory(dir=folder) as first, tempfile.TemporaryDirectory(dir=folder) as second:
        cli = measure.process(*MATREC, *(str(word).format(out=first) for word in arguments), limit=LIMIT)
        script = f"import matrec_dist as m; {call.format(out=second)}"
        api = None if CLI_ONLY else measure.process(sys.executable, "-c", script, limit=LIMIT)
        theirs = peer and measure.peer(*(str(word).format(out=first) for word in peer), limit=LIMIT).seconds
    versus = (theirs, theirs / cli.seconds) if theirs else ("", "")
    row(what, cli.seconds, api.seconds if api else "", round(max(cli.peak_mb, api.peak_mb if api else 0)), *versus)


def learn(preset: str, data: str, folder: Path, remark: str = "") -> None:
    name = "search" if preset in SEARCHED else "train"
    peers = {"alda": ("materials", data, 0.2, 0), "bag-of-sift": ("scenes", data)}
    arguments = [name, data, "-o", "{out}/run", "--preset", preset]
    call = f"m.{name}({data!r}, '{{out}}/run', preset={preset!r})"
    both(f"`{name}` `{preset}`{remark}", arguments, call, folder, peers.get(preset, ()))


def operations(data: str, folder: Path) -> None:
    """The commands that the Python API does not have."""
    job, store = folder / "job/run", folder / "store.zarr"
    for what, *arguments in [
        ("submit", "--", "search", data, "-o", job),
        ("status", job),
        ("logs", job),
        ("cancel", job),
        ("store info", store),
        ("store prune", store),
    ]:
        timed = measure.process(*MATREC, *what.split(), *arguments)
        row(f"`{what}`", timed.seconds, "", round(timed.peak_mb), "", "")


def commands(data: str, folder: Path) -> None:
    run, index, one, plan = (str(folder / name) for name in ("run", "index", "photos/class0/0.jpg", "plan.csv"))
    measure.process(*MATREC, "search", data, "-o", run)
    measure.process(*MATREC, "index", data, "--model", run, "-o", index)
    Path(plan).write_text("element,photos,planned,start,finish\nwall,class0,class0,2026-01-01,2026-02-01\n")
    for what, arguments, call in [
        ("`--help`", ["--help"], "pass"),
        ("`search`, repeated", ["search", data, "-o", run], f"m.search({data!r}, {run!r})"),
        (
            "`sweep`, 3 points",
            ["sweep", data, "-o", "{out}/r", "--vary", "words=20,50,99"],
            f"m.sweep({data!r}, '{{out}}/r', vary=dict(words=[20, 50, 99]))",
        ),
        ("`demo`", ["demo", "-o", "{out}/r"], "m.demo('{out}/r')"),
        ("`check`", ["check", data], f"m.check({data!r})"),
        ("`predict`, one photo", ["predict", run, one], f"m.load({run!r}).predict({one!r})"),
        ("`predict`, all", ["predict", run, data], f"m.load({run!r}).predict({data!r})"),
        ("`evaluate`", ["evaluate", run, data, "-o", "{out}"], f"m.evaluate({run!r}, {data!r}, '{{out}}')"),
        ("`compare`", ["compare", run, run], f"m.compare({run!r}, {run!r})"),
        (
            "`extract --model`",
            ["extract", data, "--model", run, "-o", "{out}/f"],
            f"m.extract({data!r}, '{{out}}/f', model={run!r})",
        ),
        ("`show`", ["show", one, "-o", "{out}/a.png"], f"m.show({one!r}, '{{out}}/a.png')"),
        ("`index`", ["index", data, "--model", run, "-o", "{out}"], f"m.index({data!r}, '{{out}}', model={run!r})"),
        ("`find --like`", ["find", index, "--like", one], f"m.find({index!r}, like={one!r})"),
        ("`find --material`", ["find", index, "--material", "class0"], f"m.find({index!r}, material='class0')"),
        (
            "`progress`",
            ["progress", index, plan, "-o", "{out}", "--on", "2026-03-01"],
            f"m.check_progress({index!r}, {plan!r}, '{{out}}', on='2026-03-01')",
        ),
    ]:
        both(what, arguments, call, folder)


def main(names: list[str]) -> None:
    for name in names or INPUTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder, (counts, shape) = Path(scratch), INPUTS[name]
            data = str(inputs.write(folder / "photos", counts, shape))
            header(f"{name}: {sum(counts)} photos", "CLI (s)", "API (s)", "largest process (MB)", "peer (s)", "ratio")
            for preset in PRESETS:
                if preset not in WITH_NETWORKS:
                    learn(preset, data, folder)
                else:
                    fewer = [min(count, 20) for count in counts[:4]]
                    some = str(inputs.write(folder / preset, fewer, shape))
                    learn(preset, some, folder, f", {sum(fewer)} photos" * (fewer != counts))
            commands(data, folder)
            operations(data, folder)


if __name__ == "__main__":
    main([name for name in sys.argv[1:] if name != "--cli-only"])

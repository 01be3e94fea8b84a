"""Every command and preset, through the CLI and the Python API: python -m benchmarks.everything [INPUT...]

Each figure is a whole process with an empty store. INPUT is any of the names below; the default is all.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import inputs, measure
from benchmarks.measure import MATREC, header, row
from matrec_dist.settings.layers import preset_names

INPUTS = {
    "small": ([10] * 3, (384, 512)),
    "large": ([100] * 10, (384, 512)),
    "12-megapixel": ([10] * 3, (3000, 4000)),
    "crops": ([200] * 10, (64, 64)),
    "200-classes": ([10] * 200, (96, 128)),
    "unbalanced": ([1500, 100, 20, 5], (96, 128)),
}
SEARCHED = ("alda", "liu2010")


def both(what: str, arguments: list[Any], call: str, folder: Path) -> None:
    """``{out}`` stands for a new folder."""
    outputs = (tempfile.mkdtemp(dir=folder) for _ in range(2))
    command = [str(word).format(out=out) for out in [next(outputs)] for word in arguments]
    cli = measure.process(*MATREC, *command)
    api = measure.process(sys.executable, "-c", f"import matrec_dist as m; {call.format(out=next(outputs))}")
    row(what, cli.seconds, api.seconds, round(max(cli.peak_mb, api.peak_mb)))


def learn(preset: str, data: str, folder: Path) -> None:
    name = "search" if preset in SEARCHED else "train"
    call = f"m.{name}({data!r}, '{{out}}/run', preset={preset!r})"
    both(f"`{name}` `{preset}`", [name, data, "-o", "{out}/run", "--preset", preset], call, folder)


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
        ("`find --material`", ["find", index, "--material", "class0"], f"m.find({index!r}, material='class0')"),
        (
            "`progress`",
            ["progress", index, plan, "-o", "{out}", "--on", "2026-03-01"],
            f"m.check_progress({index!r}, {plan!r}, '{{out}}', on='2026-03-01')",
        ),
    ]:
        both(what, arguments, call, folder)


def main(names: list[str]) -> None:
    """Every preset and command runs on the small and the large input, and the two defaults on the others."""
    for name in names or INPUTS:
        with tempfile.TemporaryDirectory() as scratch:
            data, thorough = str(inputs.write(Path(scratch, "photos"), *INPUTS[name])), name in ("small", "large")
            header(f"{name}: {sum(INPUTS[name][0])} photos", "CLI (s)", "API (s)", "largest process (MB)")
            for preset in preset_names() if thorough else ("alda", "materials"):
                if "deep" not in preset or find_spec("torch"):
                    learn(preset, data, Path(scratch))
            if thorough:
                commands(data, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])

"""The ``matrec`` command: parse, call the library, print. Heavy imports wait inside the commands."""

import errno
import gc
import io
import os
import signal
import sys
import warnings

import click

from matrec_dist.cli import inspecting, labelling, learning, operating, predicting, retrieving
from matrec_dist.cli.options import OWN_PROCESS
from matrec_dist.cli.terminal import say
from matrec_dist.errors import MatrecError, UsageError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="matrec-dist", prog_name="matrec")
def matrec() -> None:
    """Tell what things in photos are made of. Start with: matrec demo"""


for module in (learning, labelling, predicting, inspecting, retrieving, operating):
    for name, command in vars(module).items():
        if isinstance(command, click.Command) and not name.startswith("_"):
            matrec.add_command(command)


class _Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. After a plain `KeyboardInterrupt` in an import, Python may ignore our exit status."""

    raised = False


def _stop(*received: object) -> None:
    _Stopped.raised = True
    raise _Stopped


def _run_command() -> int:
    try:
        return matrec.main(prog_name="matrec", standalone_mode=False, obj=OWN_PROCESS)
    except Exception:
        if _Stopped.raised:  # libraries that are interrupted as they start raise errors of their own
            raise click.Abort from None
        raise


def main() -> None:
    """Exit with 0 when done, 1 when failed, 2 on wrong usage, and 130 when interrupted."""
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, _stop)
    gc.set_threshold(50_000)  # imports make many objects and free few
    warnings.filterwarnings("ignore", module=r"PIL\.")  # a photo's faults are reported with its name instead
    warnings.filterwarnings("ignore", "Mismatched versions")  # Dask's; the preflight names any that matter
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack the letters of a name
    try:
        status = _run_command()
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        say("interrupted; finished work is kept, and the same command resumes it")
        status = 130
    except MatrecError as error:
        say(f"error: {error}")
        status = 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        remedy = "; free some space and repeat the command" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {where}{error.strerror or error}{remedy}")
        status = 1
    except UnicodeEncodeError as error:
        say(f"error: this locale cannot spell {error.object}; set PYTHONUTF8=1, or use a UTF-8 locale")
        status = 1
    except MemoryError:
        say("error: out of memory; use fewer workers or smaller settings")
        status = 1
    gc.freeze()  # the process is ending, so there is nothing to collect
    sys.exit(status)

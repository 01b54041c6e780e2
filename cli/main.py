"""The edgeseg command. Heavy packages are imported by each subcommand, once its arguments are
checked.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import Annotated, Any

import typer

from edgeseg import __version__
from edgeseg.errors import EdgesegError, UsageError
from edgeseg.machine import reuse_freed_memory

from . import demo, detect_edges, evaluate, extract, finetune, info, label, segment, train, view

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: list[tuple[str, Any, str]] = [
    ("detect-edges", detect_edges.detect_edges, detect_edges.EXAMPLES),
    ("segment", segment.segment, segment.EXAMPLES),
    ("extract", extract.extract, extract.EXAMPLES),
    ("label", label.label, label.EXAMPLES),
    ("train", train.train, train.EXAMPLES),
    ("finetune", finetune.finetune, finetune.EXAMPLES),
    ("eval", evaluate.evaluate, evaluate.EXAMPLES),
    ("info", info.info, info.EXAMPLES),
    ("view", view.view, view.EXAMPLES),
    ("demo", demo.demo, demo.EXAMPLES),
]
for _name, _command, _examples in _COMMANDS:
    app.command(_name, epilog=_examples)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"edgeseg {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Sharp edges and point classes for 3D scans. To see it work, run: edgeseg demo"""
    reuse_freed_memory(training=context.invoked_subcommand in ("train", "finetune"))


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    from .console import say

    say(f"warning: {message}", "yellow")


def main() -> None:
    # Leave as after Ctrl-C, with temporary files removed.
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    warnings.showwarning = _show_warning
    # edgeseg's own threads fill the cores. NumPy's and SciPy's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Or it searches the libraries' modules for garbage again and again as they load.
    gc.set_threshold(300_000)
    # So that a thread that reads files is not held up by one that imports libraries.
    sys.setswitchinterval(0.0005)
    try:
        app(prog_name="edgeseg", windows_expand_args=False)  # or quoted patterns would be expanded
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (EdgesegError, OSError) as error:
        from .console import say_error

        say_error(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)


def script() -> None:
    """`main` as a process of its own. It ends without taking the libraries' modules apart, which
    would take up to a fifth of a second.
    """
    status: list[int] = []
    atexit.register(_leave, status)  # before the libraries' own, so that it runs after them
    try:
        main()
    except SystemExit as end:
        status += [end.code] if isinstance(end.code, int) else []
        raise


def _leave(status: list[int]) -> None:
    """After a crash, or if the output cannot be flushed, Python ends in its own way."""
    if status:
        with suppress(OSError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status[0])

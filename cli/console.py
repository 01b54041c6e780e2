"""Messages and progress on standard error, results on standard output. Users' text is
never markup.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def plain(value: object) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def say(text: str, style: str | None = None) -> None:
    messages.print(plain(text), style=style)


def say_error(text: str) -> None:
    say(f"error: {text}", "red")


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def print_table(
    title: str | None,
    header: list[str] | None,
    rows: Iterable[Iterable[object]],
    numbers: bool = True,
) -> None:
    table = Table(
        title=title and Text(plain(title), "bold"),
        title_justify="left",
        show_header=bool(header),
        box=None,
        pad_edge=False,
    )
    for index, name in enumerate(header or ()):
        table.add_column(
            Text(plain(name)), justify="right" if index and numbers else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(plain(cell), overflow="fold") for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 1000, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def progress_bar(quiet: bool) -> Progress:
    """Shown on a terminal only. A task's `status` field stands after the bar."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        TimeRemainingColumn(),
    )
    return Progress(
        *columns,
        console=messages,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=quiet or not sys.stderr.isatty(),
    )

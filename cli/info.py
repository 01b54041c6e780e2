"""edgeseg info"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeseg.errors import EdgesegError

from . import options as o

EXAMPLES = o.examples("info tile.laz", "info aerial", "info")


def info(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="INPUT|MODEL",
            help="Clouds, folders, model files or shipped models' names.",
            show_default=False,
        ),
    ] = None,
    columns: o.Columns = None,
    json: o.Json = False,
) -> None:
    """Show what is in a cloud or a model. With no argument, list the shipped models and
    the device.
    """
    from edgeseg.io.folders import files_under
    from edgeseg.io.format_table import READABLE
    from edgeseg.io.formats import open_source, standard_input
    from edgeseg.io.model_file import SUFFIX, locate, shipped_models
    from edgeseg.reporting.facts import about_cloud, about_installation, about_model
    from edgeseg.running.jobs.quality import quality_of

    from .console import print_json, print_table, say_error

    def show(facts: dict[str, Any]) -> None:
        if json:
            print_json(facts)
        else:
            if start := facts.get("started from"):
                facts = facts | {"started from": _about_start(start)}
            print_table(
                None,
                None,
                (
                    [name, _in_words(value)]
                    for name, value in facts.items()
                    if value not in (None, [], {})
                ),
            )

    if not paths:
        show(about_installation())
    failed = False
    for given in paths or ():
        is_model = given in shipped_models() or given.endswith((SUFFIX, ".checkpoint"))
        for path in (
            files_under(Path(given), READABLE)
            if Path(given).is_dir() and not is_model
            else [Path(given)]
        ):
            try:
                with standard_input(given == "-") as piped:
                    source = None if is_model else open_source(piped or path, str(path), columns)
                    show(
                        about_cloud(source) | quality_of(source)
                        if source
                        else about_model(locate(given))
                    )
            except EdgesegError as error:
                say_error(str(error))
                failed = True
    if failed:
        raise typer.Exit(1)


def _about_start(run: object) -> str:
    """Whose data the earlier runs had. JSON gives each in full."""
    credits = []
    while isinstance(run, dict):
        credits.append(run.get("credit"))
        run = run.get("started from")
    return "; ".join(["earlier weights", *map(str, dict.fromkeys(filter(None, [*credits, run])))])


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_in_words(item)}" for name, item in value.items())
    return (
        ", ".join(map(_in_words, value))
        if isinstance(value, list)
        else f"{value:,}"
        if type(value) is int
        else f"{value:.10g}"
        if isinstance(value, float)
        else str(value)
    )

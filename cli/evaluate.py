"""edgeseg eval"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from edgeseg.errors import EdgesegError, UsageError

from . import options as o
from .train import TaskName

EXAMPLES = o.examples(
    "eval results/ --truth checked/",
    "eval labelled/ --model aerial --classes mine.toml --report scores.html",
    "eval meshes/ --model edges --noise 0.5 --fail-under 0.8",
)


def evaluate(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="Results to compare with --truth, or labelled data to run --model on.",
            show_default=False,
        ),
    ],
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE|FOLDER", help="The same points with their true labels."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Run this model; it does not see the labels."),
    ] = None,
    classes: o.Classes = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            metavar="SCORE",
            help="Exit with 1 if the pooled F1 or mIoU, from 0 to 1, is lower.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also write the scores as .html, .json, .csv or .md.",
            rich_help_panel=o.OUTPUT,
        ),
    ] = None,
    overwrite: o.Overwrite = False,
    json: o.Json = False,
    task: Annotated[
        TaskName | None,
        typer.Option(help="What to compare, where files hold both.", rich_help_panel=o.TUNING),
    ] = None,
    width: Annotated[
        float,
        typer.Option(
            metavar="SPACINGS",
            help="Half the width of an edge, in spacings.",
            rich_help_panel=o.TUNING,
        ),
    ] = 1.5,
    points: Annotated[
        int,
        typer.Option(
            min=100,
            max=5_000_000,
            metavar="N",
            help="Points to sample from each mesh or part.",
            rich_help_panel=o.TUNING,
        ),
    ] = 50_000,
    noise: Annotated[
        float,
        typer.Option(
            min=0,
            metavar="SPACINGS",
            help="Noise to add to those points.",
            rich_help_panel=o.TUNING,
        ),
    ] = 0.0,
    device: o.Device = o.DeviceName.auto,
    jobs: o.Jobs = None,
    quiet: o.Quiet = False,
) -> None:
    """Score results against the truth, or a model on labelled data."""
    if (truth is None) == (model is None):
        raise UsageError(
            "give either --truth, to compare results, or --model, to run one on labelled data."
        )
    from edgeseg.io.datasets import find_data
    from edgeseg.io.model_file import describe, locate, reference
    from edgeseg.reporting.scores import REPORTS, shown, write_scores
    from edgeseg.running.evaluation.comparison import Trial, evaluate_files
    from edgeseg.running.evaluation.scoring import score
    from edgeseg.running.plan import check_target
    from edgeseg.semantic.classes_file import read_scheme

    from .console import print_json, print_table, say, say_error
    from .marking import counting

    files = find_data(data)
    truths = find_data([truth]) if truth else []
    scheme = read_scheme(classes)
    scheme.warn_of_unused(truths or files)
    look = bool(report and report.suffix.lower() == ".html")
    if report and report.suffix.lower() not in REPORTS:
        raise UsageError(f"--report must end in one of {' '.join(REPORTS)}.")
    if report:
        check_target(report, [*files, *truths], overwrite)
    trial = (
        Trial(
            reference(model), describe(locate(model)).task, device.value, width, points, noise, look
        )
        if model
        else None
    )

    tallies = []
    failed = False
    with counting(quiet, len(files)) as (advance, finished):
        for tally in evaluate_files(
            files, trial or truths, scheme, task and task.value, look, jobs, advance
        ):
            finished()
            if isinstance(tally, EdgesegError):
                say_error(str(tally))
                failed = True
            else:
                tallies.append(tally)
    if not tallies:
        raise typer.Exit(1)
    scores = score(tallies, scheme, describe(locate(trial.model)).classes if trial else [])
    if report and look:
        from edgeseg.reporting.pages import write_evaluation

        write_evaluation(report, scores)
    elif report:
        write_scores(report, scores)
    if json:
        print_json(scores.as_json())
    for title, header, rows in [] if json else scores.tables():
        print_table(title, header, ([shown(cell) for cell in row] for row in rows))
    if scores.unscored:
        say(
            f"{scores.pooled['points']:,} points were scored, and {scores.unscored:,} were not "
            "scored: "
            "their true code is ignored, or is no class's. "
            "--classes says what codes mean."
        )
    if too_low := fail_under is not None and scores.pooled[scores.headline] < fail_under:
        say_error(
            f"the pooled {scores.headline} is {scores.pooled[scores.headline]:.4f}, under "
            f"{fail_under}."
        )
    if too_low or failed:
        raise typer.Exit(1)

"""What train and finetune share: checking the output, showing progress, and telling the result."""

from __future__ import annotations

from pathlib import Path

from edgeseg.errors import UsageError
from edgeseg.io.datasets import find_data
from edgeseg.io.model_file import locate
from edgeseg.running.plan import check_target
from edgeseg.running.training_run import Request, train
from edgeseg.training.loop import Budget, Progress, checkpoint_path, is_leader, log_path

from .console import print_json, print_table, progress_bar, say
from .groups import LearningOptions


def request_for(
    data: list[Path],
    output: Path,
    minutes: float,
    settings: dict[str, object],
    shared: LearningOptions,
) -> Request:
    return Request(
        files=find_data(data),
        output=output,
        budget=Budget(minutes, shared.steps, shared.seed),
        classes=shared.classes,
        validate=shared.validate or [],
        settings=settings,
        scene=shared.scene,
        generated=shared.generated,
        learning_rate=shared.learning_rate,
        intensity=not shared.no_intensity,
        resume=shared.resume,
        device=shared.device.value,
        credit=shared.credit,
    )


def learn(request: Request, shared: LearningOptions) -> None:
    output = request.output
    quiet = shared.quiet or not is_leader()
    if output.suffix != ".safetensors":
        raise UsageError(f"a model's name ends in .safetensors, and {output} does not.")
    inputs = [*request.files, *([locate(request.start)] if request.start else [])]
    targets = [output, checkpoint_path(output), log_path(output)]
    if shared.report:
        targets.append(output.with_suffix(".html"))
    for path in targets if is_leader() else ():
        check_target(path, inputs, shared.overwrite or request.resume)

    told = 0
    with progress_bar(quiet) as bar:
        task = bar.add_task("training", total=1, status="reading the data")

        def watch(progress: Progress) -> None:
            nonlocal told
            rate = progress.step / max(progress.seconds, 1e-3)
            bar.update(
                task,
                completed=progress.share,
                status=f"loss {progress.loss:.3f}, best {progress.best.get('score', 0):.3f}, "
                f"{rate:.1f} steps/s",
            )
            for row in progress.history[told:] if not quiet else ():
                say(
                    f"step {row['step']:,}, {row['minutes']:.1f} min: "
                    f"loss {row['loss']:.4f}, held-out score {row['score']:.4f}"
                )
            told = len(progress.history)

        progress = train(request, watch)
    if not is_leader():
        return
    before = progress.history[0]
    after = progress.best
    if shared.report:
        from edgeseg.reporting.pages import write_training

        write_training(output.with_suffix(".html"), output.name, progress.history, after)
    if shared.json:
        print_json({"model": str(output), "steps": progress.step, "before": before, "after": after})
    elif not quiet:
        names = [name for name in after if name not in ("step", "minutes", "loss")]
        print_table(
            "Held-out scores",
            ["", "before", "after"],
            ([name, f"{before.get(name, 0):.3f}", f"{after[name]:.3f}"] for name in names),
        )
    if after["score"] <= before["score"] and not quiet:
        say(
            f"The result is no better on the held-out data, so {output} holds the weights that "
            "training started from. More data or --minutes may help.",
            "yellow",
        )
    elif not quiet:
        say(
            f"wrote {output}, with the weights of step {after['step']:,}; "
            f"the log is {log_path(output)}"
        )

"""What train and finetune share: checking the output, showing progress, and telling the result."""

from __future__ import annotations

from edgeseg.errors import UsageError
from edgeseg.io.model_file import locate
from edgeseg.running.plan import check_target
from edgeseg.running.training_run import Request, train
from edgeseg.training.loop import Progress, checkpoint_path, is_leader, log_path

from .console import print_json, print_table, progress_bar, say


def learn(request: Request, overwrite: bool, report: bool, json: bool, quiet: bool) -> None:
    output, quiet = request.output, quiet or not is_leader()
    if output.suffix != ".safetensors":
        raise UsageError(f"a model's name ends in .safetensors, and {output} does not.")
    inputs = [*request.files, *([locate(request.start)] if request.start else [])]
    for path in (
        (
            output,
            checkpoint_path(output),
            log_path(output),
            *([output.with_suffix(".html")] if report else []),
        )
        if is_leader()
        else ()
    ):
        check_target(path, inputs, overwrite or request.resume)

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
    before, after = progress.history[0], progress.best
    if report:
        from edgeseg.reporting.pages import write_training

        write_training(output.with_suffix(".html"), output.name, progress.history, after)
    if json:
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
            "training started "
            "from. More data or --minutes may help.",
            "yellow",
        )
    elif not quiet:
        say(
            f"wrote {output}, with the weights of step {after['step']:,}; "
            f"the log is {log_path(output)}"
        )

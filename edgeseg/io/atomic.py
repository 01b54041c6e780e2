"""Outputs that appear whole or not at all, and never take the place of a file unasked."""

from __future__ import annotations

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import EdgesegError


class Drafts:
    """Hidden files to write to, which all take their real names once the block has succeeded.

    The first one goes last, so that a run which finds it knows that the others are there.
    """

    def __init__(self, may_replace: Collection[Path]) -> None:
        self._may_replace = may_replace
        self._drafts: dict[Path, Path] = {}

    def new(self, path: Path) -> Path:
        self._drafts[path] = path.with_name(f".edgeseg-{secrets.token_hex(6)}.part")
        return self._drafts[path]

    def __enter__(self) -> Drafts:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self._publish()
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)

    def _publish(self) -> None:
        for draft in self._drafts.values():
            with open(draft, "r+b") as written:
                os.fsync(written.fileno())
        created = []
        try:
            for path, draft in reversed(self._drafts.items()):
                if path in self._may_replace and os.path.lexists(path):
                    draft.replace(path)
                else:
                    _create(draft, path)
                    created.append(path)
        except BaseException:
            for path in created:
                path.unlink()
            raise


def _create(draft: Path, path: Path) -> None:
    """A link fails if the name is taken, where renaming would replace the file."""
    try:
        try:
            os.link(draft, path)
        except OSError:  # or this file system has no links
            open(path, "xb").close()
            draft.replace(path)
    except FileExistsError as error:
        raise EdgesegError(
            f"{path} appeared during the run, and is left as it is. Add --overwrite to replace it."
        ) from error


@contextmanager
def whole_or_nothing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    with Drafts([path] if overwrite else []) as drafts:
        yield drafts.new(path)

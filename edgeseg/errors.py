"""The errors that edgeseg raises on purpose. Their text is written for the user."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager


class EdgesegError(Exception):
    """An input or a model cannot be processed."""


class UsageError(EdgesegError):
    """The call itself is wrong, whatever the files hold."""


class NoPointsError(EdgesegError):
    """A text file has no rows of numbers at all."""


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with one file into an error for the user, so that a
    batch goes on.
    """
    try:
        yield
    except (BrokenPipeError, CancelledError, EdgesegError):
        raise
    except OSError as error:
        raise EdgesegError(f"{name} could not be processed: {error.strerror or error}.") from error
    except MemoryError as error:
        raise EdgesegError(
            f"{name} needs more memory than there is. Lower --chunk-points or --jobs."
        ) from error
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise EdgesegError(f"{name} met a fault in edgeseg itself ({cause}).") from error

"""The errors that edgeseg raises on purpose. Their text is written for the user."""


class EdgesegError(Exception):
    """An input or a model cannot be processed."""


class UsageError(EdgesegError):
    """The call itself is wrong, whatever the files hold."""


class NoPointsError(EdgesegError):
    """A text file has no rows of numbers at all."""

"""The error that users are meant to read."""


class InputError(Exception):
    """A fault in a user's files or settings. The message names the file and the cause."""

"""Errors that are the user's to fix. The command prints them and exits 125."""


class StallscopeError(Exception):
    """A lower-case fact that names the bad value, and perhaps what to do about it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class RecipeError(StallscopeError):
    """A recipe, or a value given for one of its parameters, cannot be used."""


class RecordError(StallscopeError):
    """A results folder cannot be written or read."""

"""Why `stallscope-kernels` gives up. The exit status tells the two reasons apart."""


class DeviceFault(Exception):
    """The device gave a wrong answer, or its driver an error. Exit status 1."""


class BadRequest(Exception):
    """What was asked for cannot be run on this machine. Exit status 2."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint

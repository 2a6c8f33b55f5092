"""Every error and warning meant for users."""


class Error(Exception):
    """Base of every error meant for users. `exit_code` is what the command line returns."""

    exit_code = 2


class InputError(Error, ValueError):
    """A file, an array or an argument cannot be used."""


class DeviceError(Error):
    """A device or an outside tool could not be reached."""

    exit_code = 3


class AccuracyWarning(UserWarning):
    """The work went ahead, but its result is probably not what the user wants."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)

"""An exception for each code of the C++ API's Status."""

import traceback


class Error(Exception):
    """Any failure of Halyard's. Its text is the whole chain, and `cause` is where that began."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = message if cause is None else cause


class InvalidArgumentError(Error, ValueError):
    """An argument, or the contents of a file, is wrong."""


class NotFoundError(Error, LookupError):
    """Nothing has that name."""


class OutOfRangeError(Error, ValueError):
    """An offset, a size or a count is past its limit."""


class OutOfMemoryError(Error, MemoryError):
    """The device, its pool or the host has no room."""


class UnsupportedError(Error):
    """The device, or Halyard, cannot do that."""


class UnavailableError(Error):
    """A driver or its backend cannot be used on this machine."""


class FailedPreconditionError(Error, RuntimeError):
    """Something is in the wrong state, such as closed, freed or inherited through a fork."""


class DeadlineExceededError(Error, TimeoutError):
    """The time ran out."""


class CancelledError(Error):
    """Work was given up before it ran. It is unrelated to asyncio.CancelledError."""


class AbortedError(Error):
    """A kernel, a callback or the application failed the work."""


class DeviceLostError(Error):
    """The device has failed for good."""


class IoError(Error, OSError):
    """A file could not be read or written."""


class InternalError(Error):
    """Halyard or a driver is at fault."""


# The first has the code 1.
_BY_CODE = (
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    OutOfMemoryError,
    UnsupportedError,
    UnavailableError,
    FailedPreconditionError,
    DeadlineExceededError,
    CancelledError,
    AbortedError,
    DeviceLostError,
    IoError,
    InternalError,
)


def from_status(code: int, message: str, cause: str) -> Error:
    kind = _BY_CODE[code - 1] if 0 < code <= len(_BY_CODE) else InternalError
    return kind(message, cause)


def summarize(exception: BaseException) -> str:
    """Such as "ValueError: too small". It works even if the exception's __str__ raises."""
    return "".join(traceback.format_exception_only(exception)).strip()


def is_failure(exception: BaseException | None) -> bool:
    """False for no exception, and for an exit with the status 0."""
    if isinstance(exception, SystemExit):
        return exception.code not in (0, None)
    return exception is not None


def to_status(cause: object) -> tuple[int, bytes]:
    kind = next((each for each in _BY_CODE if isinstance(cause, each)), AbortedError)
    if isinstance(cause, BaseException) and not isinstance(cause, Error):
        cause = summarize(cause)
    return _BY_CODE.index(kind) + 1, str(cause).encode(errors="backslashreplace")

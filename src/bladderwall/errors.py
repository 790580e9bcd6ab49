"""The errors that a caller can tell apart. Each message names the cause and, where there is one, the way out."""

from collections.abc import Sequence

from bladderwall.vocabulary import Cause


class BladderwallError(Exception):
    """Base of every error that bladderwall raises on purpose.

    `message` holds for everybody. `advice` is a way out that names a command or an option, which the review app
    has no use for. `str(error)` gives both.
    """

    def __init__(self, message: str, *, advice: str = "") -> None:
        super().__init__(message)
        self.advice = advice

    @property
    def message(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return with_advice(self.message, self.advice)


class UsageError(BladderwallError):
    """The call itself is wrong: a bad option, manifest, model file or array. The command exits with 2."""


class QuestionError(UsageError):
    """A correction is possible but unlikely, so nothing was saved. The same call with `sure=True` saves it.

    `question` is for the reader, and `yes` is the answer that goes ahead.
    """

    def __init__(self, question: str, *, yes: str = "Save it") -> None:
        super().__init__(question)
        self.yes = yes

    @property
    def question(self) -> str:
        return self.message

    def __str__(self) -> str:
        return f"{self.question} If so, pass sure=True"


class ScanError(BladderwallError):
    """A scan could not be read or measured. The rest of a batch carries on, and the command exits with 1."""

    def __init__(self, message: str, cause: Cause = Cause.OTHER, *, advice: str = "") -> None:
        super().__init__(message, advice=advice)
        self.cause = cause


class NotAScanError(ScanError):
    """The file is no scan at all, such as a report or a DICOMDIR. A batch skips it."""


class ResultsError(BladderwallError):
    """The results folder cannot be opened or written."""


class ConflictError(ResultsError):
    """The scan has changed since it was loaded, so nothing was saved."""


class MissingExtraError(UsageError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the "{extra}" extra: in the source folder, run pip install ".[{extra}]"')


def with_advice(message: str, advice: str) -> str:
    return f"{message}: {advice}" if advice else message


def some_of(names: Sequence[str], most: int = 1) -> str:
    """The first names and a count of the rest, to keep a message short."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")

"""Says what to type in place of a value that the parser refuses, whose own wording is its validator's."""

from collections.abc import Callable
from enum import Enum
from types import UnionType
from typing import Any, get_args, get_type_hints

import typer
from typer.core import TyperCommand

from bladderwall.errors import UsageError

_UNITS = {
    "MM": " of millimetres",
    "S": " of seconds",
    "DEG": " of degrees",
    "T": " of teslas",
    "MB": " of megabytes",
    "PX": " of pixels",
    "FPS": " of frames a second",
    "R1": " of litres per millimole and second",
}
"""By an option's metavar."""


class PlainCommand(TyperCommand):
    """A command whose wrong or missing value is a `UsageError`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)  # the parser uses them up
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            if not (error.param and error.param.name and self.callback):
                raise
            typed = self.make_parser(ctx).parse_args(words)[0].get(error.param.name)
            if message := _explained(self.callback, error.param, typed if isinstance(typed, str) else None):
                raise UsageError(message) from error
            raise


def _explained(command: Callable[..., object], parameter: Any, typed: str | None) -> str:
    """Empty where the parser's own words are plain enough, as for a path that cannot be read."""
    declared, info = get_args(get_type_hints(command, include_extras=True)[parameter.name])
    kind = get_args(declared)[0] if isinstance(declared, UnionType) else declared
    is_option = parameter.param_type_name == "option"
    name = parameter.opts[0] if is_option else info.metavar or parameter.name.upper()
    problem = f"{name} is missing" if typed is None else f'{name} cannot be "{typed}"'
    unit = _UNITS.get(info.metavar, "")
    if isinstance(kind, type) and issubclass(kind, Enum):
        *others, last = (choice.value for choice in kind)
        return f"{problem}: type {', '.join(others)} or {last}"
    if kind is int:
        return f"{problem}: type a whole number{unit}{_limits(info.min, info.max)}"
    if kind is float:
        return f"{problem}: type a number{unit}, with no unit and with a decimal point if it needs one"
    if typed is None and is_option:
        return f"{problem}: type {name} {info.metavar}"
    return ""


def _limits(lowest: int | None, highest: int | None) -> str:
    if lowest is None:
        return "" if highest is None else f", {highest} or less"
    return f", {lowest} or more" if highest is None else f" from {lowest} to {highest}"

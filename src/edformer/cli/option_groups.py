"""Lets several commands share a group of options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., Any]


def option_group(name: str, gather: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that swaps a command's parameter `name` for those of `gather`, which makes its value."""
    shared = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        own = inspect.signature(command, eval_str=True).parameters

        @wraps(command)
        def with_group(**arguments: Any) -> Any:
            value = gather(**{option: arguments.pop(option) for option in shared})
            return command(**arguments, **{name: value})

        parameters = [
            one.replace(kind=one.KEYWORD_ONLY)
            for parameter in own.values()
            for one in (shared.values() if parameter.name == name else [parameter])
        ]
        with_group.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_group.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_group

    return decorate

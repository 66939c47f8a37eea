"""What the dialects' kernels share: they may take tuples of arrays, and `*args`.

Such a launch goes to a small kernel that has a parameter for each item, and calls the real one.
"""

import functools
import inspect
from typing import Any, ClassVar

from .._capture import source_of_caller
from .._core import Configured
from .._errors import LaunchError
from .._kernel import Kernel


class DialectKernel(Kernel):
    _dialect: ClassVar[str]
    """The compiler's module for it."""
    _decorator: ClassVar[str]
    """In that module."""

    @functools.cached_property
    def _is_variadic(self) -> bool:
        return bool(self._definition.target.__code__.co_flags & inspect.CO_VARARGS)

    @functools.cached_property
    def _callers(self) -> dict[str, Kernel]:
        """By the text of their call's arguments."""
        return {}

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"_is_variadic": self._is_variadic}

    def _is_threads(self) -> bool:
        return True

    def _roles(self) -> list[str]:
        return ["special"] if self._is_variadic else super()._roles()

    def _prepare_and_launch(self, launch: Configured, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        if not (self._is_variadic or any(map(_holds_arrays, args))):
            return super()._prepare_and_launch(launch, args, kwargs)
        if kwargs:
            raise LaunchError(f"cannot launch `{self.__name__}` with both keywords and tuples of arrays or `*args`")
        known = [] if self._is_variadic else [each["name"] for each in self._description["parameters"]]
        items: dict[str, object] = {}
        call = ", ".join(
            _spread(known[at] if at < len(known) else f"arg{at}", arg, items) for at, arg in enumerate(args)
        )
        if call not in self._callers:
            source = source_of_caller(self._source, self.__name__, self._dialect, self._decorator, list(items), call)
            caller = self._callers[call] = Kernel(self.__name__, lambda: source)
            caller._narrow, caller._instances = self._narrow, self._instances
        return launch._for(self._callers[call])(*items.values())


def _holds_arrays(value: object) -> bool:
    return isinstance(value, tuple) and any(getattr(item, "shape", ()) or _holds_arrays(item) for item in value)


def _spread(name: str, value: Any, items: dict[str, object]) -> str:
    """Adds the value's items under new names, and returns the expression that puts it together again."""
    if _holds_arrays(value):
        return f"({''.join(_spread(f'{name}_{at}', item, items) + ', ' for at, item in enumerate(value))})"
    while name in items:
        name += "_"
    items[name] = value
    return name

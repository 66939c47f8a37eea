"""The source text of a Python function or class, made ready for the compiler."""

import ast
import builtins
import contextlib
import dis
import inspect
import linecache
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from ._errors import CompileError


class Definition:
    """A function or a struct, with the decorator that the compiler is to see on it.

    `decorator` may use the module `_dialect`, which is `dialect`. `scope` has the variables that
    were visible where it was defined, which its annotations may name.
    """

    def __init__(
        self, target: Any, decorator: str = "", dialect: str = "kcc", scope: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(target, FunctionType | type):
            raise TypeError(f"kcc compiles functions and structs, not {target!r}")
        self.target: Any = target
        self.decorator, self.dialect = decorator, dialect
        self.companions: list[Definition] = []
        """What must be in the same module: a loop kernel's schedules."""
        code = getattr(target, "__code__", target)
        try:
            # Read now, since the file may change before the first launch.
            self.file = inspect.getfile(code)
            self.lines, self.start = _find_source(target)
        except (OSError, TypeError):
            raise CompileError(f"the source of `{target.__name__}` is not available; define it in a file") from None
        # No annotation names an array, and the kernel should not keep one alive.
        self.scope = {name: value for name, value in (scope or {}).items() if not hasattr(type(value), "shape")}
        self.name: str = "_lambda" if target.__name__ == "<lambda>" else getattr(code, "co_name", target.__name__)

    def excerpt(self) -> "Excerpt":
        if self.name == "_lambda":
            return self._lambda()
        lines = inspect.getblock(self.lines[self.start :])
        indented = lines[0][0].isspace()
        tree: Any = ast.parse("if True:\n" * indented + "".join(lines)).body[0]
        tree = ast.increment_lineno(tree.body[0] if indented else tree, self.start - indented)
        return Excerpt(self, tree, self.lines[tree.lineno - 1 : tree.end_lineno])

    def _lambda(self) -> "Excerpt":
        code = self.target.__code__
        places = [(line, column) for line, end, column, after in code.co_positions() if (line, column) != (end, after)]

        def holds_the_code(node: Any) -> bool:
            begin, end = (node.body.lineno, node.body.col_offset), (node.end_lineno, node.end_col_offset)
            return node.lineno == code.co_firstlineno and any(begin <= place < end for place in places)

        lambdas = (node for node in ast.walk(ast.parse("".join(self.lines))) if isinstance(node, ast.Lambda))
        *_, found = filter(holds_the_code, lambdas)
        text = f"def _lambda({ast.unparse(found.args)}): return {ast.unparse(found.body)}\n"
        return Excerpt(self, ast.increment_lineno(ast.parse(text).body[0], found.lineno - 1), [text])


class Excerpt:
    """A definition's lines, and the Python values that they name."""

    def __init__(self, definition: Definition, tree: Any, lines: list[str]) -> None:
        self.definition, self.tree, self.first_line = definition, tree, tree.lineno
        self.lines = [line.rstrip("\r\n").encode() for line in lines]
        self.uses: list[tuple[ast.Name | ast.Attribute, str, object, bool]] = []
        """Each name or attribute, the name at its root, that name's value, and whether it is needed."""
        self._edits: list[tuple[ast.expr, str]] = []
        target = definition.target
        if isinstance(target, FunctionType):
            self._function(tree, target)
        for member in tree.body if isinstance(target, type) else []:
            if isinstance(member, ast.FunctionDef):
                self._function(member, inspect.unwrap(vars(target)[member.name]))
            elif isinstance(member, ast.AnnAssign):
                self._annotation(member.annotation, vars(sys.modules[target.__module__]))
        for node, text in sorted(self._edits, key=lambda edit: (-edit[0].lineno, -edit[0].col_offset)):
            self._replace(node, text)

    def _function(self, tree: ast.FunctionDef, function: FunctionType) -> None:
        values = {
            name: function.__globals__[name] for name in _globals_of(function.__code__) if name in function.__globals__
        }
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        for statement in tree.body:
            self._note(statement, values, needed=True)

        arguments = tree.args
        if self.definition.dialect == "kcc":
            annotated = [each for each in ast.walk(tree) if isinstance(each, ast.arg | ast.AnnAssign)]
            for annotation in filter(None, [tree.returns, *(each.annotation for each in annotated)]):
                self._annotation(annotation, function.__globals__)
        keywords = [
            (node, (function.__kwdefaults__ or {})[arg.arg])
            for arg, node in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
            if node
        ]
        # A default is what it was at the definition, whatever its names mean now.
        for node, value in [*zip(arguments.defaults, function.__defaults__ or (), strict=True), *keywords]:
            if not isinstance(node, ast.Constant):
                name = f"_default_{node.lineno}_{node.col_offset}"
                self._edits.append((node, name))
                self.uses.append((ast.copy_location(ast.Name(name), node), name, value, True))

    def _annotation(self, node: ast.expr, module: dict[str, Any]) -> None:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            self._edits.append((node, f"({node.value})"))
            with contextlib.suppress(SyntaxError):
                node = ast.increment_lineno(ast.parse(node.value, mode="eval").body, node.lineno - 1)
        self._note(node, ChainMap(self.definition.scope, module), needed=False)

    def _note(self, node: ast.AST, values: Mapping[str, Any], needed: bool) -> None:
        if isinstance(node, ast.Raise):
            return
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name):
            for child in ast.iter_child_nodes(root):
                self._note(child, values, needed)
        elif root.id in values and values[root.id] is not vars(builtins).get(root.id, self):
            assert isinstance(node, ast.Name | ast.Attribute)
            self.uses.append((node, root.id, values[root.id], needed))

    def _replace(self, node: ast.expr, text: str) -> None:
        """Keeps the lines' numbers. What is replaced is inside brackets, unless it is on one line."""
        first, last = node.lineno - self.first_line, (node.end_lineno or 0) - self.first_line
        line = self.lines[first][: node.col_offset] + text.encode() + self.lines[last][node.end_col_offset :]
        self.lines[first : last + 1] = [line] + [b""] * (last - first)

    def append_to(self, module: list[str]) -> None:
        """Adds the lines with the numbers and indentation that they have in their file, where there is room."""
        indent = self.lines[0][: self.tree.col_offset].decode()
        before = ["if True:"] if indent else []
        before += [f"{indent}@{self.definition.decorator}"] if self.definition.decorator else []
        module += [""] * (self.first_line - 1 - len(before) - len(module))
        module += [*before, *(line.decode() for line in self.lines)]


def _find_source(target: FunctionType | type) -> tuple[list[str], int]:
    """For a function, `inspect.findsource` would look through every module that has been imported."""
    if isinstance(target, type):
        return inspect.findsource(target)
    code = target.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, target.__globals__)
    if len(lines) < code.co_firstlineno:
        raise OSError
    return lines, code.co_firstlineno - 1


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)

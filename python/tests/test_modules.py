"""The dialects' modules are read lazily, so only this shows that each of their names has a value."""

import ast
import subprocess
from pathlib import Path

import pytest

from kcc._compiler import executable

STDLIB = Path(__file__).parents[2] / "stdlib"
PATTERNS = ["numba/**/*.k", "cupyx/**/*.k", "kcc/compat/**/*.k", "cupy.k", "cmath.k", "operator.k"]
FILES = sorted(str(path.relative_to(STDLIB)) for pattern in PATTERNS for path in STDLIB.glob(pattern))


def names_in(path):
    for statement in ast.parse(path.read_text()).body:
        match statement:
            case ast.ImportFrom(module, [ast.alias("*")], level):
                stem = (path.parent if level else STDLIB).joinpath(*module.split("."))
                yield from names_in(stem / "__init__.k" if stem.is_dir() else stem.with_suffix(".k"))
            case ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)
            case ast.FunctionDef(name):
                yield name
            case ast.Assign(targets):
                yield from (node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))


@pytest.mark.parametrize("file", FILES)
def test_every_name_can_be_imported(file, write):
    module = file.removesuffix(".k").removesuffix("/__init__").replace("/", ".")
    # A `.k` file's top level holds only constants, which `laneid` is not.
    names = sorted({name for name in names_in(STDLIB / file) if not name.startswith("_")} - {"laneid"})
    imports = "".join(f"from {module} import {name} as name_{at}\n" for at, name in enumerate(names))
    path = write("user.k", f"import {module}\n{imports}\n@kernel\ndef nothing():\n    pass\n")
    done = subprocess.run([executable(), "check", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

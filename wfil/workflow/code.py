"""The digest of the code that computes a result. Comments, docstrings, layout and messages have no part in it."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from wfil.files import digest

# These cannot change a result, except through what a key holds by value: the settings, and which reader is used.
NEUTRAL = {
    "wfil",
    "wfil.errors",
    "wfil.progress",
    "wfil.settings",
    "wfil.data.manifest",
    "wfil.data.readers",
    "wfil.learners.registry",
    "wfil.workflow.job",
}
MESSAGE = re.compile(r"raise |log\.|(return |\w+ = )WfilError\(|(source\.)?(problems|notes)(\.append\(| \+= )")


def code_digest(modules: Iterable[str]) -> str:
    """Covers the modules, and all that they import from wfil or from their own packages."""
    waiting, digests = list(modules), {}
    packages = {name.partition(".")[0] for name in waiting}
    while waiting:
        name = waiting.pop()
        if name not in digests and name not in NEUTRAL and name.partition(".")[0] in packages and _source(name):
            digests[name], imports = _parsed(name)
            waiting += imports
    return digest(digests)


def _path(module: str) -> Path:
    top, *rest = module.split(".")
    found = find_spec(top)
    return Path(next(iter((found and found.submodule_search_locations) or [""])), *rest)


@cache
def _source(module: str) -> Path | None:
    path = _path(module)
    files = (path.with_suffix(".py"), path / "__init__.py")
    # A file system that ignores case would take the class Head for the module head.
    return next((file for file in files if file.is_file() and file in file.parent.iterdir()), None)


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    path = _source(module)
    assert path
    text = path.read_text(encoding="utf-8")
    tree, lines = ast.parse(text), text.split("\n")
    imports = list(_imports(tree, module if path.name == "__init__.py" else module.rpartition(".")[0]))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
        elif isinstance(node, ast.stmt) and MESSAGE.match(lines[node.lineno - 1].lstrip()):
            _WithoutWords().visit(node)
    templates = [file.read_text(encoding="utf-8") for file in path.parent.glob(f"{path.stem}.html")]
    return digest([ast.unparse(tree), templates]), imports


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


class _WithoutWords(ast.NodeTransformer):
    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return ast.Constant("")

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant("") if isinstance(node.value, str) else node

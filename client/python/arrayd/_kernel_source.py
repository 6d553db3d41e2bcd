"""The syntax tree of a Python function. It is used only if it compiles to that function's code."""

import __future__

import ast
import copy
import functools
import hashlib
import inspect
import itertools
import linecache
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)

_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE

_searching = threading.RLock()  # A search changes the filters of warnings, and puts them back.
_found: weakref.WeakKeyDictionary[CodeType, Definition] = weakref.WeakKeyDictionary()

# The thread that holds the lock would not exist in the child.
os.register_at_fork(
    before=_searching.acquire, after_in_parent=_searching.release, after_in_child=_searching.release
)
# By fingerprint. These came with pickled kernels, whose files this process may lack.
received: dict[bytes, Definition] = {}


def fingerprint(code: CodeType) -> bytes:
    """Equal only for code that does the same, wherever it was written."""

    def constant(value: object) -> object:
        if isinstance(value, CodeType):
            return fingerprint(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    facts = code.co_code, [*map(constant, code.co_consts)], counts, names, code.co_flags & _FLAGS
    return hashlib.sha256(ascii(facts).encode()).digest()


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    if (definition := _found.get(code)) is None:
        with _searching:
            definition = _found[code] = received.get(fingerprint(code)) or _search(function)
    return definition


def within_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below `node`, but none within a function or a class that it defines."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*SCOPES, ast.GeneratorExp)):
            yield from within_scope(child)


def _search(function: FunctionType) -> Definition:
    code = function.__code__
    texts = []
    for text in _texts(function):
        if text and text not in texts:
            texts.append(text)
            if found := _definition_in(text, code):
                return found
    place = f"{code.co_filename}:{code.co_firstlineno}"
    if texts:
        raise TypeError(
            f"{place}: the source of {code.co_name} has changed since Python read it: "
            "reload the module, or start the program again"
        )
    raise TypeError(
        f"{place}: a kernel needs the source of {code.co_name}, which Python has not kept: "
        "define the function in a file or in a notebook"
    )


def _texts(function: FunctionType) -> Iterator[str]:
    file = function.__code__.co_filename
    yield "".join(linecache.getlines(file, function.__globals__))
    # From Python 3.13, what is typed at the prompt is kept by its code object.
    if typed_lines := getattr(linecache, "_getlines_from_code", None):
        yield "".join(typed_lines(function.__code__))
    linecache.checkcache(file)  # The module may have been edited and reloaded.
    yield "".join(linecache.getlines(file, function.__globals__))
    if file == "<string>" and sys.argv[:1] == ["-c"] and len(sys.orig_argv) > len(sys.argv):
        yield sys.orig_argv[-len(sys.argv)]
    if file.startswith(("<timed ", "<magic-timeit>")):
        # IPython keeps the code under `%%time` only as a string in its history of cells.
        for cell in reversed(function.__globals__.get("In", ())):
            strings = ast.walk(_parsed(cell)) if "_magic(" in cell else ()
            yield from (str(node.value) for node in strings if isinstance(node, ast.Constant))


def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _definition_in(text: str, code: CodeType) -> Definition | None:
    wanted = fingerprint(code)
    # Python has given the source's warnings already.
    with warnings.catch_warnings(action="ignore"):
        definitions, imports = _contents(text)
        named = [each for each in definitions if getattr(each, "name", "<lambda>") == code.co_name]
        for each in sorted(named, key=lambda each: abs(each.lineno - code.co_firstlineno)):
            candidate = _with_private_names(each, code)
            # A call into an imported module compiles in its own way, but not in a notebook.
            if any(_compiled(candidate, code, given) == wanted for given in (imports, [])):
                return candidate
    return None


@functools.lru_cache(maxsize=4)
def _contents(text: str) -> tuple[list[Definition], list[ast.stmt]]:
    """All the functions of a module, and an import of each name that it imports."""
    tree = _parsed(text)
    names = {
        (node.asname or node.name).partition(".")[0]
        for node in within_scope(tree)
        if isinstance(node, ast.alias) and node.name != "*"
    }
    imports = ast.parse("".join(f"import {name}\n" for name in names)).body
    return [node for node in ast.walk(tree) if isinstance(node, Definition)], imports


def _with_private_names(definition: Definition, code: CodeType) -> Definition:
    """Within a class, Python puts the class's name before a name such as `__scale`."""
    scopes = code.co_qualname.split(".")
    classes = [
        name for name, inner in itertools.pairwise(scopes) if "<locals>" not in (name, inner)
    ]
    if not classes:
        return definition
    definition = copy.deepcopy(definition)
    for node, field in itertools.product(ast.walk(definition), ("id", "attr", "arg")):
        name = getattr(node, field, None) or ""
        if name.startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{classes[-1].lstrip('_')}{name}")
    return definition


def _compiled(definition: Definition, like: CodeType, imports: list[ast.stmt]) -> bytes | None:
    """The fingerprint of `definition`, if it had the free variables of `like`."""
    bare = copy.copy(definition)
    bare.args = arguments = copy.copy(bare.args)
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kw_defaults)
    inner: ast.stmt = ast.Expr(bare) if isinstance(bare, ast.Lambda) else bare
    if not isinstance(bare, ast.Lambda):
        vars(bare).update(decorator_list=[], type_params=[])
    own_name = (
        "pass" if like.co_name in (*like.co_freevars, "<lambda>") else f"global {like.co_name}"
    )
    module = ast.parse(f"def _outer({', '.join(like.co_freevars)}): {own_name}")
    outer = module.body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body.append(ast.copy_location(inner, definition))
    module.body[:0] = imports
    if "@pytest_ar" in like.co_names and (pytest := sys.modules.get("_pytest.assertion.rewrite")):
        module = copy.deepcopy(module)
        pytest.rewrite_asserts(module, b"")
    try:
        code = compile(
            module,
            "",
            "exec",
            like.co_flags & __future__.annotations.compiler_flag,
            dont_inherit=True,
        )
    except SyntaxError:
        return None
    for _ in ("outer", "inner"):
        code = [each for each in code.co_consts if isinstance(each, CodeType)][-1]
    return fingerprint(code)

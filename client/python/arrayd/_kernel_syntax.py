"""The syntax that a kernel cannot have, and how an error names its place in the source."""

import ast
import linecache
from collections.abc import Iterator

from ._kernel_source import Definition, within_scope

_ONE_AT_A_TIME = "write a `for` loop, or a generator inside `tuple`, `sum`, `any` or `all`"
_ONLY_RESULTS = "return the value instead"
_OUTSIDE = "move it out of the function"
_REFUSED: dict[type[ast.AST], tuple[str, str]] = {
    ast.AsyncFunctionDef: ("`async`", "write a plain function"),
    ast.ClassDef: ("`class`", _OUTSIDE),
    ast.Delete: ("`del`", "leave it out"),
    ast.Dict: ("a dict", "use variables or a tuple, or build it outside the function"),
    ast.DictComp: ("a comprehension", _ONE_AT_A_TIME),
    ast.Global: (
        "`global`",
        f"it reads globals without that, and cannot set them: {_ONLY_RESULTS}",
    ),
    ast.Import: ("`import`", _OUTSIDE),
    ast.ImportFrom: ("`import`", _OUTSIDE),
    ast.JoinedStr: ("an f-string", "only the message of `raise` or `assert` can be one"),
    ast.ListComp: ("a comprehension", _ONE_AT_A_TIME),
    ast.Match: ("`match`", "write `if` and `elif`"),
    ast.MatMult: ("`@`", "add the products up in a `for` loop"),
    ast.Nonlocal: ("`nonlocal`", _ONLY_RESULTS),
    ast.Set: ("a set", "write a tuple"),
    ast.SetComp: ("a comprehension", _ONE_AT_A_TIME),
    ast.Try: ("`try`", "test for the case with `if`"),
    ast.TryStar: ("`try`", "test for the case with `if`"),
    ast.With: ("`with`", _OUTSIDE),
    ast.Yield: ("`yield`", "return one value, or a tuple of them"),
    ast.YieldFrom: ("`yield`", "return one value, or a tuple of them"),
}
# By name, since they are newer than Python 3.11.
_REFUSED_BY_NAME = {
    "TypeAlias": ("`type`", _OUTSIDE),
    "TemplateStr": ("a t-string", "leave it out"),
}
# What a translation raises. An error keeps the first of these classes that it has.
_ERRORS = (
    UnboundLocalError,
    NameError,
    AttributeError,
    IndexError,
    OverflowError,
    ValueError,
    TypeError,
)


def is_located(error: Exception) -> bool:
    return hasattr(error, "_is_located")


def located(error: Exception, file: str, line: int) -> Exception:
    """The error, with the line of a kernel that it comes from, unless it has one."""
    if is_located(error):
        return error
    kind = next((each for each in _ERRORS if isinstance(error, each)), TypeError)
    source = linecache.getline(file, line).strip()
    result = kind(f"{file}:{line}: {error}" + (f"\n    {source}" if source else ""))
    vars(result)["_is_located"] = True
    return result


def runnable_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and all below it that a kernel evaluates: no messages, annotations or decorators."""
    yield node
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns", "decorator_list", "exc", "cause", "msg"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from runnable_nodes(child)


def body_nodes(definition: Definition) -> Iterator[ast.AST]:
    body = definition.body
    for statement in body if isinstance(body, list) else [body]:
        yield from runnable_nodes(statement)


def check_syntax(definition: Definition, file: str) -> None:
    line = definition.lineno
    for node in (definition, *body_nodes(definition)):
        line = getattr(node, "lineno", line)
        refusal = _REFUSED.get(type(node)) or _REFUSED_BY_NAME.get(type(node).__name__)
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            refusal = "an assignment to an element or an attribute", _ONLY_RESULTS
        if isinstance(node, ast.FunctionDef) and node.decorator_list and node is not definition:
            refusal = "a decorator", _OUTSIDE
        if refusal:
            raise located(TypeError("a kernel cannot have {}: {}".format(*refusal)), file, line)


def parameters_of(definition: Definition) -> list[ast.arg]:
    given = definition.args
    packs = [each for each in (given.vararg, given.kwarg) if each]
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *packs]


def local_names(scope: Definition | ast.GeneratorExp) -> set[str]:
    if isinstance(scope, ast.GeneratorExp):
        nodes = [node for clause in scope.generators for node in ast.walk(clause.target)]
        return {node.id for node in nodes if isinstance(node, ast.Name)}
    return {each.arg for each in parameters_of(scope)} | assigned_names(scope)


def assigned_names(part: ast.AST) -> set[str]:
    """Of the function that `part` is, or is in."""
    names = set()
    for node in within_scope(part):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.GeneratorExp):
            names |= {each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr)}
    return names

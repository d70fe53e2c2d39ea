"""Arithmetic, comparison and logic over columns, in NumPy's spelling or ROOT's.

The text is cut into tokens, and Python's parser arranges those. Nothing is compiled or executed:
each node of the tree is looked up in the tables below.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from pyqmap._cli.operations import FUNCTIONS, OPERATORS, truth

MAX_LENGTH = 2000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"(?P<number>0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*|`[^`]+`)"
    r"|(?P<operator>\*\*|//|&&|\|\||<<|>>|[<>=!]=|[-+*/%<>&|~!(),])"
    r"|(?P<other>\S)"
)
_IN_PYTHON = {"&&": "and", "||": "or", "!": "~", "and": "and", "or": "or", "not": "not"}
_IN_PYTHON |= {"true": "True", "True": "True", "false": "False", "False": "False"}
_LIBRARY = re.compile(r"^(np\.|numpy\.|TMath::|std::)")
_ADVICE = {"^": "write ** for a power", "=": "write == to compare"}

Columns = Mapping[str, Any]
_Node = Callable[[Columns], Any]


@dataclass(frozen=True)
class Expression:
    label: str  # what errors call it
    names: tuple[str, ...]
    _root: _Node
    column: str | None = None  # if it is just one name

    def __call__(self, columns: Columns) -> Any:
        """On flat NumPy columns. Without names it gives one number."""
        try:
            with np.errstate(all="ignore"):
                return self._root(columns)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{self.label}: {error}") from None


def of_column(name: str, place: str) -> Expression:
    return Expression(f"{place} {name!r:.100}", (name,), lambda columns: columns[name], name)


def parse(text: str, place: str) -> Expression:
    """`place` says where the text was given."""
    return _Parser(text, place).expression()


class _Parser:
    def __init__(self, text: str, place: str) -> None:
        self._label = f"{place} {text if len(text) < 100 else text[:97] + '...'!r}"
        if len(text) > MAX_LENGTH:
            self._refuse(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
        self._tokens = list(_TOKEN.finditer(text))
        self._source, self._starts = "", dict[int, int]()  # offset in the source: token
        for index, token in enumerate(self._tokens):
            self._starts[len(self._source)] = index
            self._source += self._in_python(token) + " "
        self._names: dict[str, None] = {}

    def expression(self) -> Expression:
        try:
            tree = ast.parse(self._source, mode="eval").body
        except (SyntaxError, MemoryError, RecursionError) as error:
            if not isinstance(error, SyntaxError) or "too many nested" in error.msg:
                self._refuse(f"it nests more than {MAX_DEPTH} deep")
            index = self._starts.get((error.offset or 0) - 1)
            if index is None:
                self._refuse("it ends too early" if self._tokens else "it is empty")
            self._refuse("a syntax error", self._tokens[index])
        root = self._node(tree, 0)
        column = next(iter(self._names)) if isinstance(tree, ast.Name) else None
        return Expression(self._label, tuple(self._names), root, column)

    def _in_python(self, token: re.Match[str]) -> str:
        text = token[0]
        if token.lastgroup == "other":
            self._refuse(_ADVICE.get(text, "an expression cannot hold this"), token)
        if token.lastgroup == "number":
            return text.lstrip("0") or "0" if text.isdigit() else text
        return _IN_PYTHON.get(text, "name" if token.lastgroup == "name" else text)

    def _node(self, node: ast.expr, depth: int) -> _Node:
        if depth > MAX_DEPTH:
            self._refuse(f"it nests more than {MAX_DEPTH} deep")
        token = self._tokens[self._starts[node.col_offset]]

        def applied(function: Callable[..., Any], operands: Sequence[ast.expr]) -> _Node:
            nodes = [self._node(operand, depth + 1) for operand in operands]
            return lambda columns: _plain(function(*(own(columns) for own in nodes)))

        match node:
            case ast.Constant(value):
                return lambda _: value
            case ast.Name():
                self._names[name := token[0].strip("`")] = None
                return lambda columns: columns[name]
            case ast.UnaryOp(op, operand):
                return applied(OPERATORS[ast.Not if token[0] == "!" else type(op)], [operand])
            case ast.BinOp(left, op, right):
                return applied(OPERATORS[type(op)], [left, right])
            case ast.BoolOp(op, values):
                return applied(lambda *v: reduce(OPERATORS[type(op)], map(truth, v)), values)
            case ast.Compare(left, ops, others):
                for operand in left, *others:
                    self._check_brackets(operand)
                if len(ops) > 1 and any(isinstance(op, ast.Eq | ast.NotEq) for op in ops):
                    self._refuse("== or != beside another comparison needs brackets", token)
                tests = [OPERATORS[type(op)] for op in ops]
                return applied(lambda *values: _chained(tests, values), [left, *others])
            case ast.Call(ast.Name(), arguments, []):
                return applied(self._function(token, len(arguments)), arguments)
        self._refuse("an expression cannot hold this", token)

    def _function(self, token: re.Match[str], n_arguments: int) -> Callable[..., Any]:
        name = _LIBRARY.sub("", token[0])
        name = name.lower() if token[0].startswith("TMath") else name
        if name not in FUNCTIONS:
            self._refuse("no such function; use abs, sqrt, log, min, where and the like", token)
        function, count = FUNCTIONS[name]
        if count != n_arguments:
            self._refuse(f"it takes {count} argument(s), and has {n_arguments}", token)
        return function

    def _check_brackets(self, node: ast.expr) -> None:
        """`a > 1 & b` means `a > (1 & b)` in Python, and `(a > 1) & b` in C++."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr):
            before, after = self._source[: node.col_offset], self._source[node.end_col_offset :]
            if not (before.endswith("( ") and after.startswith(" )")):
                self._refuse("a comparison beside & or | needs brackets, as in (a > 1) & (b < 2)")

    def _refuse(self, problem: str, token: re.Match[str] | None = None) -> NoReturn:
        where = f", at {token[0]!r:.40} (character {token.start() + 1})" if token else ""
        raise ValueError(f"{self._label}{where}: {problem}") from None


def _chained(tests: Sequence[Callable[..., Any]], values: Sequence[Any]) -> Any:
    return reduce(np.logical_and, map(lambda f, a, b: f(a, b), tests, values, values[1:]))


def _plain(value: Any) -> Any:
    """A constant stays a Python number, so that a float32 column beside it stays float32."""
    return value if np.ndim(value) else np.asarray(value).item()

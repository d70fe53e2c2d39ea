"""Arithmetic, comparison and logic over columns, in NumPy's spelling or ROOT's.

The text is cut into tokens, and Python's parser arranges those. Nothing is compiled or executed:
each node of the tree is looked up in the tables below.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from pyqmap._expressions import shapes
from pyqmap._expressions.operations import FUNCTIONS, OPERATORS, invert_flags, truth
from pyqmap._expressions.spelling import (
    Spelling,
    in_double,
    roots_remainder,
    spelling_of,
    where_both_agree,
)
from pyqmap._expressions.text import ONLY_COMPARED, no_text
from pyqmap._floats import with_default_floats

MAX_LENGTH = 2000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"(?P<number>0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*|`[^`]+`)"
    r"""|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<operator>\*\*|//|&&|\|\||<<|>>|[<>=!]=|[-+*/%<>&|~!(),])"
    r"|(?P<other>\S)"
)
_IN_PYTHON = {"&&": "and", "||": "or", "!": "~", "and": "and", "or": "or", "not": "not"}
_IN_PYTHON |= {"true": "True", "True": "True", "false": "False", "False": "False"}
_LIBRARY = re.compile(r"^(np\.|numpy\.|TMath::|std::)")
_ADVICE = {"^": "write ** for a power", "=": "write == to compare"}
_ADVICE |= dict.fromkeys("'\"", "the quote is not closed")
_STAND_INS = {"name": "name", "text": "''"}  # so that Python's parser sees none of a user's words

Columns = Mapping[str, Any]
_Node = Callable[[Columns], Any]


@dataclass(frozen=True)
class Expression:
    label: str  # what errors call it
    names: tuple[str, ...]
    _root: _Node
    _made_by: Callable[[], "Expression"]
    column: str | None = None  # if it is just one name
    # Only some names may hold text: those whose values may be its result, and those beside == or
    # !=. Those of `texts` stand beside quoted text, and so must hold it.
    outcomes: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels to a cluster's workers as its text."""
        return self._made_by, ()

    def __call__(self, columns: Columns) -> Any:
        """On flat NumPy columns. Without names it gives one number or one text."""
        try:
            with np.errstate(all="ignore"):
                return self._root(columns)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise ValueError(f"{self.label}: {error}") from None


def of_column(name: str, place: str) -> Expression:
    """The column of this name, whatever characters the name has."""
    label, again = f"{place} {name!r:.100}", partial(of_column, name, place)
    return Expression(label, (name,), lambda columns: columns[name], again, name, (name,))


@with_default_floats
def presence_of(name: str) -> Expression:
    """True for each value of a column. Like any expression, it is missing where that is."""

    def ones(columns: Columns) -> Any:
        return np.ones(len(columns[name]), bool)

    return Expression(f"{name!r:.100}", (name,), ones, partial(presence_of, name), compared=(name,))


def parse(text: str, place: str, is_selection: bool = False) -> Expression:
    """`place` says where the text was given. A selection may not hold a weight."""
    return _Parser(text, place, is_selection).expression()


class _Parser:
    def __init__(self, text: str, place: str, is_selection: bool) -> None:
        self._label = f"{place} {text if len(text) < 100 else text[:97] + '...'!r}"
        self._again = partial(parse, text, place, is_selection)
        self._is_selection = is_selection
        if len(text) > MAX_LENGTH:
            self._refuse(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
        self._tokens = list(_TOKEN.finditer(text))
        self._source, self._starts = "", dict[int, int]()  # offset in the source: token
        for index, token in enumerate(self._tokens):
            self._starts[len(self._source)] = index
            self._source += self._in_python(token) + " "
        self._names: dict[str, None] = {}
        self._spelling = spelling_of(token[0] for token in self._tokens)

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
        self._mark_nots(tree)
        if _depth(tree) > MAX_DEPTH:
            self._refuse(f"it nests more than {MAX_DEPTH} deep")
        self._on_bits = shapes.masked_inversions(tree)
        outcomes = [] if self._is_selection else self._choices(tree)
        compared = [own for test in shapes.equalities(tree) for own in self._sides(test)]
        self._may_be_text = {*outcomes, *compared}
        root = self._node(tree, OPERATORS)
        may_be_a_test = self._spelling == Spelling.EITHER and shapes.compares(tree)
        if "%" in self._source and (self._spelling == Spelling.ROOT or may_be_a_test):
            roots = self._node(tree, OPERATORS | {ast.Mod: roots_remainder})
            root = partial(where_both_agree, root, roots, self._spelling, self._label)
        if self._is_selection and shapes.may_be_weight(tree):
            root = partial(_without_weights, root)
        column = next(iter(self._names)) if isinstance(tree, ast.Name) else None
        groups = [outcomes, *map(self._sides, shapes.equalities(tree))]
        texts = [own for group in groups if any(map(shapes.is_quoted, group)) for own in group]
        named = map(self._names_among, (outcomes, compared, texts))
        return Expression(self._label, tuple(self._names), root, self._again, column, *named)

    def _choices(self, node: ast.expr) -> list[ast.expr]:
        """The nodes whose value may become this one's: itself, or the branches of a `where`."""
        match node:
            case ast.Call(ast.Name(), [_, first, second]) if self._called(node) == "where":
                return self._choices(first) + self._choices(second)
        return [node]

    def _sides(self, test: ast.Compare) -> list[ast.expr]:
        return [own for side in (test.left, *test.comparators) for own in self._choices(side)]

    def _names_among(self, nodes: Sequence[ast.expr]) -> tuple[str, ...]:
        return tuple(self._token(own)[0].strip("`") for own in nodes if isinstance(own, ast.Name))

    def _in_python(self, token: re.Match[str]) -> str:
        text = token[0]
        if token.lastgroup == "other":
            self._refuse(_ADVICE.get(text, "an expression cannot hold this"), token)
        if token.lastgroup == "number" and text.isdigit():  # Python refuses 007
            return text.lstrip("0") or "0"
        return _IN_PYTHON.get(text, _STAND_INS.get(token.lastgroup or "", text))

    def _node(self, node: ast.expr, operators: Mapping[type, Callable[..., Any]]) -> _Node:
        token = self._token(node)

        def applied(function: Callable[..., Any], operands: Sequence[ast.expr]) -> _Node:
            nodes = [self._node(operand, operators) for operand in operands]
            return lambda columns: _plain(function(*(own(columns) for own in nodes)))

        match node:
            case ast.Constant(str()):
                if node.end_col_offset != node.col_offset + len(_STAND_INS["text"]):
                    self._refuse("two texts follow each other", token)
                if node not in self._may_be_text:
                    self._refuse(ONLY_COMPARED, token)
                return lambda _: token[0][1:-1]
            case ast.Constant(value):
                return lambda _: value
            case ast.Name():
                self._names[name := token[0].strip("`")] = None
                if node in self._may_be_text:
                    return lambda columns: columns[name]
                return lambda columns: no_text(name, columns[name])
            case ast.UnaryOp(ast.Invert(), operand) if node not in self._on_bits:
                return applied(invert_flags, [operand])
            case ast.UnaryOp(op, operand):
                return applied(OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right):
                return applied(operators[type(op)], [left, right])
            case ast.BoolOp(op, values):
                return applied(lambda *v: reduce(OPERATORS[type(op)], map(truth, v)), values)
            case ast.Compare(left, [op, *_], others):
                tests = self._comparisons(node)
                test = applied(lambda *values: _chained(tests, values), [left, *others])
                if self._spelling == Spelling.ROOT:
                    return partial(in_double, test, isinstance(op, ast.Eq | ast.NotEq))
                return test
            case ast.Call(ast.Name(), arguments, []):
                return applied(self._function(node, len(arguments)), arguments)
        self._refuse("an expression cannot hold this", token)

    def _mark_nots(self, tree: ast.expr) -> None:
        """``!`` was parsed as ``~``, which binds as tightly. Now it becomes "not"."""
        for node in ast.walk(tree):
            if isinstance(node, ast.UnaryOp) and self._token(node)[0] == "!":
                node.op = ast.Not()

    def _token(self, node: ast.expr) -> re.Match[str]:
        return self._tokens[self._starts[node.col_offset]]

    def _comparisons(self, node: ast.Compare) -> list[Callable[..., Any]]:
        operands, kinds = [node.left, *node.comparators], [type(op) for op in node.ops]
        for operand in operands:
            self._check_brackets(operand)
        if len(kinds) > 1 and (ast.Eq in kinds or ast.NotEq in kinds):
            self._refuse("== or != beside another comparison needs brackets", self._token(node))
        if len(kinds) > 1 and self._spelling == Spelling.ROOT:
            self._refuse("a < b < c is no range in ROOT; write a < b && b < c", self._token(node))
        return [OPERATORS[kind] for kind in kinds]

    def _called(self, call: ast.expr) -> str:
        written = self._token(call)[0]
        name = _LIBRARY.sub("", written)
        return name.lower() if written.startswith("TMath") else name

    def _function(self, call: ast.expr, n_arguments: int) -> Callable[..., Any]:
        name, token = self._called(call), self._token(call)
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


def _depth(tree: ast.expr) -> int:
    level, depth = [tree], -1
    while level:
        level = [
            own for node in level for own in ast.iter_child_nodes(node) if isinstance(own, ast.expr)
        ]
        depth += 1
    return depth


def _without_weights(selection: _Node, columns: Columns) -> Any:
    """In ROOT the value of a selection is also the weight, which would be lost here."""
    result = np.asarray(selection(columns))
    others = result[truth(result) & (result != 1)]
    if others.size:
        raise ValueError(
            f"it gives {others[0]:g}, so it is a weight times a cut; keep only the cut here, and "
            "give the weight in `sim_weight` or `data_weight`, or write != 0 after a test of bits"
        )
    return result


def _chained(tests: Sequence[Callable[..., Any]], values: Sequence[Any]) -> Any:
    return reduce(np.logical_and, map(lambda f, a, b: f(a, b), tests, values, values[1:]))


def _plain(value: Any) -> Any:
    """A constant stays a Python number, so that a float32 column beside it stays float32."""
    return value if np.ndim(value) else np.asarray(value).item()

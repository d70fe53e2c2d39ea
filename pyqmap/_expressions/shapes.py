"""What the shape of an expression's tree says, before any value is known."""

import ast


def is_constant(node: ast.expr) -> bool:
    return not any(isinstance(own, ast.Name) for own in ast.walk(node))


def compares(node: ast.expr) -> bool:
    return any(isinstance(own, ast.Compare) for own in ast.walk(node))


def is_quoted(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def equalities(node: ast.expr) -> list[ast.Compare]:
    """Each comparison by ``==`` or ``!=``."""
    tests = (own for own in ast.walk(node) if isinstance(own, ast.Compare))
    return [test for test in tests if isinstance(test.ops[0], ast.Eq | ast.NotEq)]


def masked_inversions(node: ast.expr, is_masked: bool = False) -> set[ast.expr]:
    """Each ``~`` that works on bits: that of a constant, or one whose result an ``&`` masks.

    In ``flags & ~bad`` the bits that ``~`` sets are cleared again, so it is right too if both are
    booleans that are stored as 0 and 1.
    In ``flags | ~bad`` they would make every row true.
    """
    match node:
        case ast.UnaryOp(ast.Invert(), operand):
            own = {node} if is_masked or is_constant(operand) else set()
            return own | masked_inversions(operand, is_masked)
        case ast.BinOp(left, ast.BitAnd(), right):
            in_left = masked_inversions(left, is_masked or _is_mask(right))
            return in_left | masked_inversions(right, is_masked or _is_mask(left))
        case ast.BinOp(left, ast.BitOr() | ast.LShift() | ast.RShift(), right):
            return masked_inversions(left, is_masked) | masked_inversions(right, is_masked)
    children = (own for own in ast.iter_child_nodes(node) if isinstance(own, ast.expr))
    return set().union(*map(masked_inversions, children))


def _is_mask(node: ast.expr) -> bool:
    """Whether no ``~`` has set its high bits."""
    match node:
        case ast.UnaryOp(ast.Invert()):
            return False
        case ast.BinOp(left, ast.BitAnd(), right):
            return _is_mask(left) or _is_mask(right)
        case ast.BinOp(left, ast.BitOr() | ast.LShift() | ast.RShift(), right):
            return _is_mask(left) and _is_mask(right)
    return True


def may_be_weight(node: ast.expr) -> bool:
    """Whether it is a product or a choice of values, or a sum of such, as a weighted cut is."""
    match node:
        case ast.BinOp(_, ast.Mult() | ast.Div()) | ast.Call(_, [_, _, _]):  # where or clip
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return may_be_weight(left) or may_be_weight(right)
        case ast.UnaryOp(ast.UAdd() | ast.USub(), operand):
            return may_be_weight(operand)
        case ast.Call(_, operands):
            return any(map(may_be_weight, operands))
    return False

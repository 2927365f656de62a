"""Expressions inside a formula term. They are validated against the formula language, then interpreted."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, TreatmentContrasts

from slabspec.design.column_checks import check_finite, require_numbers
from slabspec.errors import InputError, format_list

MAX_BASIS_SIZE = 100
CONSTANTS = {"pi": np.pi, "np.pi": np.pi, "np.e": np.e}
KEYWORDS = {"True": True, "TRUE": True, "False": False, "FALSE": False, "None": None}

_UNARY = "abs sqrt square exp exp2 expm1 log log2 log10 log1p sin cos tan tanh arcsin arccos arctan arcsinh sign"
ARITIES = {
    **dict.fromkeys(["I", *_UNARY.split(), "floor", "ceil", "round"], 1),
    **dict.fromkeys(["power", "minimum", "maximum"], 2),
    **dict.fromkeys(["clip", "where"], 3),
}
# Operators and row-wise functions are stored under the name of the NumPy function that implements them.
OPERATORS: dict[type[ast.AST], str] = {
    ast.UAdd: "positive",
    ast.USub: "negative",
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
}
PREDICATES: dict[type[ast.AST], str] = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
}
# The parameters of stateful functions, in positional order after the data. A basis or a factor has several columns.
_SPLINE = ("lower_bound", "upper_bound", "extrapolation")
SCALERS = {"center": (), "scale": ("center", "scale", "ddof"), "standardize": ("center", "rescale", "ddof")}
BASES = {"poly": ("degree", "raw"), "bs": ("df", "knots", "degree", *_SPLINE)}
BASES |= dict.fromkeys(["cr", "cc"], ("df", "knots", *_SPLINE, "constraints"))
FACTORS = dict.fromkeys(["C", "factor"], ("contrasts", "levels"))
PARAMETERS: dict[str, tuple[str, ...]] = {**SCALERS, **BASES, **FACTORS}
CONTRASTS: dict[str, Callable[..., Contrasts]] = {
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in ("treatment", "sum", "helmert", "diff", "poly")},
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
}


@dataclass(frozen=True)
class ColumnReference:
    """A column of the table."""

    name: str

    @property
    def columns(self) -> list[str]:
        """The columns that the expression reads."""
        return [self.name]


@dataclass(frozen=True)
class FunctionCall:
    """A function or an operator with its arguments. `name` is its normalized source text, which identifies it."""

    name: str
    function: str = field(compare=False)
    arguments: tuple[Expression | float | str, ...] = field(compare=False)
    options: dict[str, Any] = field(compare=False, default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The columns that the expression reads."""
        return [name for part in self.arguments if not isinstance(part, float | str) for name in part.columns]


type Expression = ColumnReference | FunctionCall
type TransformState = dict[Expression, dict[str, Any]]


def compile_expression(node: ast.expr, column_names: set[str]) -> Expression:
    """Translate a syntax tree, in which a dotted or backticked name is one `ast.Name`, or raise `InputError`."""
    expression = _compile_node(node, column_names, is_root=True)
    if isinstance(expression, float) or not expression.columns:
        raise InputError(f"{ast.unparse(node)} uses no column, so it cannot be a term. Remove it.")
    return expression


def evaluate_expression(expression: Expression | float, rows: pd.DataFrame, state: TransformState) -> Any:
    """Evaluate in float64. A stateful function is fitted to `rows` unless `state` already holds its parameters."""
    if isinstance(expression, float):
        return np.float64(expression)
    if isinstance(expression, ColumnReference):
        require_numbers(rows[expression.name])
        return rows[expression.name].to_numpy(float)
    function, arguments = expression.function, expression.arguments
    if isinstance(level := arguments[-1], str):
        matches = rows[expression.columns[0]].astype(object) == level
        if expression not in state and not matches.any():
            raise InputError(f"In {expression.name}, no row has the level {level!r}. Check its spelling.")
        state[expression] = {}
        return (matches == (function == "equal")).to_numpy(float)
    values = [evaluate_expression(part, rows, state) for part in arguments if not isinstance(part, str)]
    if function in PARAMETERS:
        return _apply_transform(expression, pd.Series(values[0], rows.index), state.setdefault(expression, {}))
    with np.errstate(all="ignore"):  # non-finite results are reported later, with their row
        result = getattr(np, function)(*values)
    if function in (*PREDICATES.values(), "where"):  # these would turn an undefined condition into a number
        for value in values[: 1 if function == "where" else 2]:
            result = np.where(np.isnan(value), np.nan, result)
    return result


def _apply_transform(call: FunctionCall, values: pd.Series, state: dict[str, Any]) -> Any:
    check_finite(values.to_frame(call.name))
    if call.function in FACTORS:
        return values.to_numpy()
    fits_polynomials = call.function == "poly" and not state and not call.options.get("raw")
    if fits_polynomials and call.options.get("degree", 1) >= (count := values.nunique()):
        raise InputError(f"The degree of {call.name} must be less than the number of distinct values, {count}.")
    try:
        with np.errstate(all="raise", under="ignore"):
            return TRANSFORMS[call.function](values.to_numpy(), **call.options, _state=state)
    except FloatingPointError:
        raise InputError(
            f"The argument of {call.name} is constant or of extreme scale. Remove or rescale it."
        ) from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{call.name} cannot be evaluated: {error}") from None


def _compile_node(node: ast.expr, column_names: set[str], is_root: bool = False) -> Expression | float:
    def build_call(function: str, *operands: ast.expr, **options: Any) -> FunctionCall:
        return FunctionCall(text, function, tuple(_compile_node(part, column_names) for part in operands), options)

    text = ast.unparse(node)
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name(name):
            return CONSTANTS[name] if name in CONSTANTS.keys() - column_names else ColumnReference(unquote_name(name))
        case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
            return build_call(OPERATORS[type(operator)], operand)
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return build_call(OPERATORS[type(operator)], left, right)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as operator, right):
            call = build_call(PREDICATES[type(operator)], left, right)
            if all(map(is_predicate, call.arguments)):
                return call
        case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as comparison], [ast.Constant(str(level))]):
            return FunctionCall(text, PREDICATES[type(comparison)], (ColumnReference(unquote_name(name)), level))
        case ast.Compare(left, [comparison], [right]):
            return build_call(PREDICATES[type(comparison)], left, right)
        case ast.Call(ast.Name(name), arguments, keywords):
            function = name.removeprefix("np.")
            if function in ARITIES:
                if keywords or len(arguments) != ARITIES[function]:
                    raise InputError(f"In {text}, {name} takes exactly {ARITIES[function]} positional argument(s).")
                return build_call("positive" if function == "I" else function, *arguments)
            if function not in PARAMETERS:
                raise InputError(
                    f"{name}() is not a formula function. Compute the column first, or use one of: "
                    f"{', '.join([*PARAMETERS, *ARITIES])}."
                )
            if not (is_root or function in SCALERS):
                raise InputError(f"{text} has several columns, so it cannot be part of another expression.")
            call = build_call(function, *arguments[:1], **_bind_options(node, function))
            if call.columns:
                return call
    raise InputError(
        f"{text} is not in the formula language, which has arithmetic on columns, functions, and single comparisons "
        "such as (a > 0) & (g == 'u'). Compute the column first."
    )


def is_predicate(expression: object) -> bool:
    """Whether `expression` is a comparison, or a logical combination of comparisons."""
    return isinstance(expression, FunctionCall) and expression.function in PREDICATES.values()


def unquote_name(name: str) -> str:
    """Remove the enclosing backticks, if any."""
    return name[1:-1] if name.startswith("`") else name


def _bind_options(call: ast.Call, function: str) -> dict[str, Any]:
    """The arguments of a stateful function after its data, by parameter name."""
    parameters = PARAMETERS[function]
    nodes = dict(zip(parameters, call.args[1:], strict=False)) | {str(word.arg): word.value for word in call.keywords}
    if len(nodes) != len(call.args) + len(call.keywords) - 1 or not nodes.keys() <= set(parameters):
        raise InputError(f"In {ast.unparse(call)}, {function} takes {format_list(['one column', *parameters])}.")
    options = {name: (_parse_contrasts if name == "contrasts" else _parse_literal)(nodes[name]) for name in nodes}
    for name, value in options.items():
        if name in ("degree", "df") and not (isinstance(value, int) and 0 < value <= MAX_BASIS_SIZE):
            raise InputError(f"In {ast.unparse(call)}, {name} must be an integer from 1 to {MAX_BASIS_SIZE}.")
        if name == "knots" and not (isinstance(value, list | tuple) and len(value) <= MAX_BASIS_SIZE):
            raise InputError(f"In {ast.unparse(call)}, knots must be a list of at most {MAX_BASIS_SIZE} numbers.")
        if function in SCALERS and not isinstance(value, int | float):
            raise InputError(f"In {ast.unparse(call)}, {name} must be a number, True or False.")
    return options


def _parse_contrasts(node: ast.expr) -> Contrasts:
    """A contrast coding, or a literal, which is the reference level of treatment coding."""
    match node:
        case ast.Name(name) if unquote_name(name) in CONTRASTS:
            return CONTRASTS[unquote_name(name)]()
        case ast.Call(ast.Name(name), arguments, keywords) if unquote_name(name) in CONTRASTS:
            options = {str(word.arg): _parse_literal(word.value) for word in keywords}
            return CONTRASTS[unquote_name(name)](*map(_parse_literal, arguments), **options)
    return TreatmentContrasts(_parse_literal(node))


def _parse_literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in KEYWORDS:
        return KEYWORDS[node.id]
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise InputError(
            f"The option {ast.unparse(node)} must be a number, quoted text, a list, True or False. "
            f"A factor also takes {format_list(CONTRASTS, len(CONTRASTS))}."
        ) from None

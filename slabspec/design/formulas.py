"""Formula parser: expands "y ~ a * b" into a response and a list of terms, without evaluating anything."""

import ast
import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slabspec.design.expressions import ColumnReference, Expression, compile_expression, unquote_name
from slabspec.errors import InputError, build_unknown_name_error

MAX_FORMULA_LENGTH = 50_000
MAX_INTERACTIONS = 5_000
MAX_INTERACTION_ORDER = 12
MAX_TERM_PAIRS = 100_000  # that one operator multiplies, before duplicates are removed
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])"
NAME = re.compile(rf"`.+`|(?!{NUMBER})[\w.]+", re.DOTALL)
OPERATOR_FREE_NAME = re.compile(r"[^\W\d][^-+*/:~^|`]*")  # needs no backticks

type FormulaTerm = tuple[Expression, ...]  # the product of its variables
type TermSet = dict[frozenset[Expression], FormulaTerm]  # ordered; a:b and b:a share a key


@dataclass(frozen=True)
class ParsedFormula:
    """A response, and terms in order of increasing interaction order."""

    response: Expression
    terms: list[FormulaTerm]
    intercept: bool

    @property
    def response_columns(self) -> list[str]:
        """The columns that the response reads."""
        return list(dict.fromkeys(self.response.columns))

    @property
    def columns(self) -> list[str]:
        """The columns that the terms read."""
        return list(dict.fromkeys(name for term in self.terms for variable in term for name in variable.columns))


def build_main_effects_formula(response: str, columns: list[str], intercept: bool) -> ParsedFormula:
    """Build the formula with one term for each of `columns`."""
    return ParsedFormula(ColumnReference(response), [(ColumnReference(name),) for name in columns], intercept)


def parse_formula(
    formula: str, names: list[str], dropped: Sequence[str], intercept: bool | None, weights: str | None = None
) -> ParsedFormula:
    """Parse `formula` over the columns `names` and `dropped`. If `intercept` is None, the formula decides.

    "." covers neither the dropped columns nor the column `weights`.
    """
    if len(formula) > MAX_FORMULA_LENGTH:
        raise InputError(f"The formula has {len(formula):,} characters, above the limit of {MAX_FORMULA_LENGTH:,}.")
    try:
        parsed = _FormulaParser(formula, names, [*dropped, weights] if weights else dropped).parse_formula()
    except (SyntaxError, TypeError, OverflowError, RecursionError, MemoryError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError | MemoryError) else error.args[0]
        raise InputError(
            f"The formula {formula!r} cannot be parsed: {reason}. The form is 'y ~ a + b', and a column name that "
            "contains an operator needs `backticks`."
        ) from None
    if any(parsed.response in term for term in parsed.terms):
        raise InputError(f"The response cannot also be a term, but the formula is {formula!r}.")
    if intercept and not parsed.intercept:
        raise InputError("The formula removes the intercept, but intercept=True was given. Keep one of the two.")
    if conflicts := [name for name in (*parsed.response_columns, *parsed.columns) if name in dropped]:
        raise InputError(f"Column {conflicts[0]!r} is dropped, but the formula uses it. Keep one of the two.")
    return ParsedFormula(parsed.response, parsed.terms, parsed.intercept and intercept is not False)


class _FormulaParser:
    """Recursive descent. From lowest precedence to highest: ~, then + and -, then * and /, then :, then **."""

    def __init__(self, formula: str, names: list[str], excluded: Sequence[str]) -> None:
        self.names, self.known_names = names, {*names, *excluded}
        self.tokens = deque(_tokenize_formula(formula, self.known_names))
        self.excluded_names = set(excluded)  # not part of "."
        self.intercept = True

    def parse_formula(self) -> ParsedFormula:
        if self.tokens.count("~") != 1 or self.tokens[0] == "~":
            raise SyntaxError("expected a response and one '~'")
        response = self.parse_variable()
        if not self.accept_token("~"):
            raise InputError("The response must be one column or function call. For arithmetic, write I(y - x) ~ ….")
        self.excluded_names.update(response.columns)
        terms = self.parse_sum(is_top_level=True)
        if self.tokens:
            raise SyntaxError(f"unexpected {self.tokens[0]!r}")
        return ParsedFormula(response, sorted(terms.values(), key=len), self.intercept)

    def parse_sum(self, is_top_level: bool = False) -> TermSet:
        terms: TermSet = {}
        operator = self.accept_token("+") or "+"
        while operator:
            is_added = (operator == "+") != bool(self.accept_token("-"))
            if is_top_level and (constant := self.accept_token("0", "1")):
                self.intercept = is_added == (constant == "1")
            elif is_added:
                terms = _collect_terms(self.parse_product().values(), terms)
            else:
                terms = self.subtract_terms(terms, self.parse_product())
            operator = self.accept_token("+", "-")
        return terms

    def subtract_terms(self, terms: TermSet, removed: TermSet) -> TermSet:
        is_excluded = all(part.name in self.excluded_names for term in removed for part in term)
        if terms.keys().isdisjoint(removed) and not is_excluded:
            name = format_term(next(iter(removed.values())))
            raise InputError(f"'- {name}' removes no term of the formula. To subtract values, write I(a - b).")
        return {key: term for key, term in terms.items() if key not in removed}

    def parse_product(self) -> TermSet:
        terms = self.parse_interaction()
        while operator := self.accept_token("*", "/"):
            right = self.parse_interaction()
            if operator == "*":
                terms = _collect_terms([*right.values(), *_multiply_terms(terms, right).values()], terms)
            else:
                parent = _collect_terms([tuple(part for term in terms.values() for part in term)])
                terms = _collect_terms(_multiply_terms(parent, right).values(), terms)
        return terms

    def parse_interaction(self) -> TermSet:
        terms = self.parse_power()
        while self.accept_token(":"):
            terms = _multiply_terms(terms, self.parse_power())
        return terms

    def parse_power(self) -> TermSet:
        terms = base = self.parse_atom()
        if self.accept_token("**"):
            exponent = self.pop_token()
            if len(base) == 1:
                name = format_term(*base.values())
                raise InputError(
                    f"** crosses terms, so {name}**{exponent} is not a power. Write I({name}**{exponent})."
                )
            if not re.fullmatch("[1-9][0-9]{0,5}", exponent):
                raise SyntaxError(f"expected a positive integer after **, found {exponent!r}")
            for _ in range(min(int(exponent), len(base)) - 1):
                terms = _multiply_terms(terms, base)
        return terms

    def parse_atom(self) -> TermSet:
        if self.accept_token("."):
            return _collect_terms((ColumnReference(name),) for name in self.names if name not in self.excluded_names)
        if not self.accept_token("("):
            return _collect_terms([(self.parse_variable(),)])
        terms = self.parse_sum()
        if (token := self.pop_token()) != ")":
            raise SyntaxError(f"unexpected {token!r}")
        return terms

    def parse_variable(self) -> Expression:
        """A column name, a function call, or an expression in braces."""
        tokens = [self.pop_token()]
        if not (NAME.fullmatch(tokens[0]) or tokens[0] == "{"):
            raise SyntaxError(f"expected a column or a function, found {tokens[0]!r} (arithmetic goes inside I(…))")
        if self.accept_token("("):
            tokens.append("(")
        depth = int(tokens[-1] in ("(", "{"))
        while depth:
            tokens.append(self.pop_token())
            depth += (tokens[-1] in ("(", "{")) - (tokens[-1] in (")", "}"))
        if len(tokens) == 1:
            variable: Expression = ColumnReference(unquote_name(tokens[0]))
        else:
            variable = compile_expression(_build_syntax_tree(tokens), self.known_names)
        for name in variable.columns:
            if name not in self.known_names:
                raise build_unknown_name_error("column", name, self.names)
        return variable

    def accept_token(self, *expected: str) -> str:
        """Consume and return the next token if it is one of `expected`, else return ""."""
        return self.tokens.popleft() if self.tokens and self.tokens[0] in expected else ""

    def pop_token(self) -> str:
        if not self.tokens:
            raise SyntaxError("unexpected end")
        return self.tokens.popleft()


def format_term(term: FormulaTerm) -> str:
    """The name of a formula term, such as "a:log(b)"."""
    return ":".join(variable.name for variable in term)


def _tokenize_formula(formula: str, names: set[str]) -> list[str]:
    """Split `formula`. A column name is one token, in backticks unless it is an identifier, and ^ becomes **."""
    bare = [name for name in names if name in formula and OPERATOR_FREE_NAME.fullmatch(name)]
    patterns = [rf"{re.escape(name)}(?![\w.(])" for name in sorted(bare, key=len, reverse=True)]
    patterns += ["`[^`]+`", r"'(?:\\.|[^'\\])*'", r'"(?:\\.|[^"\\])*"', NUMBER, r"[\w.]+", r"\*\*|//|[<>=!]=|\S"]
    tokens = []
    for token in re.findall("|".join(patterns), formula):
        if token in bare or (token.startswith("`") and len(token) > 2):
            name = unquote_name(token)
            token = name if name.isidentifier() else f"`{name}`"
        tokens.append("**" if token == "^" else token)
    return tokens


def _build_syntax_tree(tokens: list[str]) -> ast.expr:
    """Parse with a placeholder for every name, so that Python's rules for identifiers do not apply to columns."""
    names = {f"_{index}": token for index, token in enumerate(tokens) if NAME.fullmatch(token)}
    source = " ".join(f"_{index}" if f"_{index}" in names else token for index, token in enumerate(tokens))
    if "#" in tokens:
        raise SyntaxError("unexpected '#'")
    tree = ast.parse(source[1:-1].strip() if tokens[0] == "{" else source, mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names.get(node.arg, node.arg)
    return tree


def _multiply_terms(left: TermSet, right: TermSet) -> TermSet:
    if len(left) == 1 and left.keys() == right.keys():
        name = format_term(*left.values())
        raise InputError(f"The interaction of {name} with itself is not its square. Write I({name}**2).")
    if len(left) * len(right) > MAX_TERM_PAIRS:
        raise InputError(f"The formula is too large: an operator may cross at most {MAX_TERM_PAIRS:,} pairs of terms.")
    return _collect_terms(first + second for first in left.values() for second in right.values())


def _collect_terms(terms: Iterable[FormulaTerm], initial: TermSet | None = None) -> TermSet:
    """Add the distinct `terms` to `initial`, and raise as soon as a size limit is exceeded."""
    collected = dict(initial or {})
    interaction_count = sum(len(key) > 1 for key in collected)
    for term in terms:
        if (key := frozenset(term)) not in collected:
            collected[key] = tuple(dict.fromkeys(term))
            interaction_count += len(key) > 1
            if interaction_count > MAX_INTERACTIONS or len(key) > MAX_INTERACTION_ORDER:
                raise InputError(
                    f"The formula is too large: the limit is {MAX_INTERACTIONS:,} interactions, each of at most "
                    f"{MAX_INTERACTION_ORDER} variables. Limit their order, as in (a + b + c)**2."
                )
    return collected

"""Expressions: arithmetic and comparisons on columns. They are parsed here and never reach Python's `eval`.

A comparison gives 1 or 0. A missing value (NaN) in any operand that matters gives a missing result, so that a point is
never judged on a value that it does not have.
"""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn

import numpy as np

from bsmscout.errors import InputError, suggest
from bsmscout.text_codes import encode_text

MAX_LENGTH = 20_000
MAX_DEPTH = 64
NAME = re.compile(r"[^\W\d]\w*")
KEYWORDS = ("and", "or", "not")
CONSTANTS = {"pi": np.pi}

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{NAME.pattern})
    |(?P<text>"[^"]*"|'[^']*')|(?P<symbol>\*\*|[<>=!]=|\S)""",
    re.VERBOSE,
)

_HINTS = {
    "=": "Write == to compare",
    "&": "Write 'and'",
    "|": "Write 'or', or abs()",
    ".": "Write sqrt(x), say",
    ",": "Write numbers with a decimal point, and join conditions with 'and'",
    **dict.fromkeys("!~", "Write 'not', or != to compare"),
    **dict.fromkeys("'\"", "A closing quote is missing"),
}

_Node = Callable[[Mapping[str, Any]], Any]
_Operand = tuple[str, str]
"""The kind of a token, and its word."""
_NUMBER = ("number", "")


def _keeping_nan(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        missing = functools.reduce(np.logical_or, [operand != operand for operand in operands])
        return np.where(missing, np.nan, function(*operands))

    return apply


def _where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, yes, no))


_MANY = 1000
_ONE_ARGUMENT = "abs sqrt exp log log10 log2 log1p sin cos tan asin acos atan sinh cosh tanh sign floor ceil"
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    **{name: (getattr(np, name), 1, 1) for name in _ONE_ARGUMENT.split()},
    **{f"arc{name}": (getattr(np, f"arc{name}"), 1, 1) for name in ("sin", "cos", "tan")},
    "ln": (np.log, 1, 1),
    "atan2": (np.arctan2, 2, 2),
    "hypot": (np.hypot, 2, 2),
    "min": (lambda *values: functools.reduce(np.minimum, values), 2, _MANY),
    "max": (lambda *values: functools.reduce(np.maximum, values), 2, _MANY),
    "clip": (np.clip, 3, 3),
    "where": (_where, 3, 3),
}
"""Each function, with the least and the most arguments that it takes."""

_OR = {"or": _keeping_nan(np.logical_or)}
_AND = {"and": _keeping_nan(np.logical_and)}
_NOT = _keeping_nan(np.logical_not)
_POWER = _keeping_nan(np.power)
_SUMS = {"+": np.add, "-": np.subtract}
_PRODUCTS = {"*": np.multiply, "/": np.divide}
_COMPARISONS = {
    symbol: _keeping_nan(function)
    for symbol, function in zip(
        ("<", "<=", ">", ">=", "==", "!="),
        (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
        strict=True,
    )
}


class _Parser:
    """Recursive descent, one method for each level of precedence, loosest first."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = _TOKEN.finditer(text.replace("\N{MINUS SIGN}", "-"))
        self.tokens = [(str(m.lastgroup), text[slice(*m.span())] if m["text"] else m[0], m.start()) for m in found]
        self.tokens.append(("end", "", len(text)))
        self.position = self.depth = 0
        self.names: dict[str, None] = {}
        self.numeric: dict[int, tuple[str, str]] = {}
        """By place, the names and texts that must be numbers: all but those that stand alone beside == or !=."""
        self.equalities: list[tuple[_Operand, _Operand]] = []

    def parse(self) -> _Node:
        node = self.disjunction()
        if self.next:
            self.unexpected()
        for word in (word for kind, word in self.numeric.values() if kind == "text"):
            self.fail(f"the text {word} stands where a number is needed", "Text can only be compared, with == or !=")
        return node

    @property
    def next(self) -> str:
        return self.tokens[self.position][1]

    def take(self) -> str:
        self.position += 1
        return self.tokens[self.position - 1][1]

    def fail(self, cause: str, suggestion: str = "") -> NoReturn:
        shown = self.text if len(self.text) < 100 else self.text[:97] + "..."
        raise InputError(f'{cause} in "{shown}". {suggestion}'.strip())

    def unexpected(self) -> NoReturn:
        kind, word, place = self.tokens[self.position]
        if kind == "end":
            self.fail("something is missing at the end", "Check the brackets and the last operator")
        operand = (kind != "symbol" and word not in KEYWORDS) or word == "("
        hint = "Is an operator such as * missing?" if operand else _HINTS.get(word, "")
        self.fail(f"unexpected '{word}' at character {place + 1}", hint)

    def nested(self, parse: Callable[[], _Node]) -> _Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"more than {MAX_DEPTH} levels of nesting", "Name some parts under [derived]")
        node = parse()
        self.depth -= 1
        return node

    def chain(self, operators: Mapping[str, Any], operand: Callable[[], _Node]) -> _Node:
        first, rest = operand(), []
        while self.next in operators:
            rest.append((operators[self.take()], operand()))

        def fold(columns: Mapping[str, Any]) -> Any:
            value = first(columns)
            for operator, node in rest:
                value = operator(value, node(columns))
            return value

        return fold if rest else first

    def disjunction(self) -> _Node:
        return self.chain(_OR, lambda: self.chain(_AND, self.negation))

    def negation(self) -> _Node:
        if self.next != "not":
            return self.comparison()
        self.take()
        operand = self.nested(self.negation)
        return lambda columns: _NOT(operand(columns))

    def comparison(self) -> _Node:
        starts, operands, symbols = [self.position], [self.sum()], []
        while self.next in _COMPARISONS:
            symbols.append(self.take())
            starts.append(self.position)
            operands.append(self.sum())
        tests = [_COMPARISONS[symbol] for symbol in symbols]
        if symbols and {*symbols} <= {"==", "!="}:
            spans = itertools.pairwise([*starts, self.position + 1])
            sides = [self.numeric.pop(start, _NUMBER) if stop == start + 2 else _NUMBER for start, stop in spans]
            self.equalities += itertools.pairwise(sides)

        def compare(columns: Mapping[str, Any]) -> Any:  # a < b < c means a < b and b < c
            values = [operand(columns) for operand in operands]
            return functools.reduce(np.multiply, (test(*values[i : i + 2]) for i, test in enumerate(tests)))

        return compare if tests else operands[0]

    def sum(self) -> _Node:
        return self.chain(_SUMS, lambda: self.chain(_PRODUCTS, self.signed))

    def signed(self) -> _Node:
        if self.next not in _SUMS:
            return self.power()
        sign, operand = self.take(), self.nested(self.signed)
        return operand if sign == "+" else lambda columns: np.negative(operand(columns))

    def power(self) -> _Node:
        base = self.atom()
        if self.next not in ("^", "**"):
            return base
        self.take()
        exponent = self.nested(self.signed)
        return lambda columns: _POWER(base(columns), exponent(columns))

    def atom(self) -> _Node:
        kind, word, _ = self.tokens[self.position]
        if word == "(":
            self.take()
            node = self.nested(self.disjunction)
            self.close()
            return node
        if kind in ("symbol", "end") or word in KEYWORDS:
            self.unexpected()
        self.take()
        if kind == "name" and self.next == "(":
            return self.call(word)
        if kind == "number" or word in CONSTANTS:
            value = np.float64(CONSTANTS.get(word, word))
            return lambda columns: value
        self.numeric[self.position - 1] = (kind, word)
        if kind == "text":
            code = np.float64(encode_text(word[1:-1]))
            return lambda columns: code
        self.names[word] = None
        return lambda columns: np.asarray(columns[word], dtype=np.float64)

    def call(self, name: str) -> _Node:
        if name not in FUNCTIONS:
            self.fail(f"unknown function '{name}'", suggest(name, FUNCTIONS, most=len(FUNCTIONS)))
        function, least, most = FUNCTIONS[name]
        arguments: list[_Node] = []
        while not arguments or self.next == ",":
            self.take()
            arguments.append(self.nested(self.disjunction))
        self.close()
        if not least <= len(arguments) <= most:
            self.fail(f"{name} takes {least}{' or more' if most > least else ''} arguments, not {len(arguments)},")
        return lambda columns: function(*(argument(columns) for argument in arguments))

    def close(self) -> None:
        if self.next != ")":
            self.unexpected()
        self.take()


class Expression:
    """A parsed expression. Raises `InputError` for text that is not one."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"an expression may have {MAX_LENGTH:,} characters at most. Use a Python calculator")
        parser = _Parser(text)
        self._node = parser.parse()
        self.text = text
        self.names = tuple(parser.names)
        """The columns that it reads."""
        self._numeric = [word for _, word in parser.numeric.values()]
        self._equalities = parser.equalities

    def check_texts(self, texts: Mapping[str, Collection[Any]]) -> None:
        """Refuse to mix text with numbers. `texts` has each column of text, with its choices if it has any."""
        for name in (name for name in self._numeric if name in texts):
            example = next(iter(texts[name]), "...")
            raise InputError(f'{name} is text, but a number is needed. Compare it, as in {name} == "{example}"')
        for pair in self._equalities:
            is_text = [kind == "text" or word in texts for kind, word in pair]
            if is_text[0] != is_text[1]:
                raise InputError(f'"{self.text[:100]}" compares the text {pair[is_text[1]][1]} with a number')
            for (_, name), (kind, word) in (pair, pair[::-1]):
                if kind == "text" and texts.get(name) and word[1:-1] not in texts[name]:
                    raise InputError(f"{word} is not a choice of {name}. {suggest(word[1:-1], texts[name])}")

    def __call__(self, columns: Mapping[str, Any]) -> Any:
        """An array, or a single number if it reads no column."""
        with np.errstate(all="ignore"):
            return self._node(columns)


def plain_name(text: str) -> str:
    """A name that an expression can use: "BR(Bs->mumu)" gives BR_Bs_mumu."""
    name = re.sub(r"\W+", "_", text).strip("_")
    return name if NAME.fullmatch(name) else f"x{name}"


def constant(text: str) -> float:
    """The value of an expression that reads no column."""
    expression = Expression(text)
    if expression.names:
        raise InputError(f"expected a number, but \"{text}\" uses '{expression.names[0]}'. Only pi is known here")
    value = float(expression({}))
    if np.isnan(value):
        raise InputError(f'"{text}" is not a number')
    return value

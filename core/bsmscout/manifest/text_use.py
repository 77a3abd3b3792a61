"""Finding expressions that mix text with numbers, or compare a choice with text that it never equals."""

from collections.abc import Iterator, Mapping

from bsmscout.expression import Expression
from bsmscout.manifest.box import Formula, Free
from bsmscout.manifest.checking import blaming
from bsmscout.manifest.likelihood import TermStep
from bsmscout.manifest.plan import Model
from bsmscout.manifest.source import Key, Source
from bsmscout.plugin import Axis


def _expressions(model: Model, keys: Mapping[str, Key]) -> Iterator[tuple[Key, Expression]]:
    for step in (*model.box.steps, *model.steps):
        if isinstance(step, Free):
            yield from (((*keys[step.name], "range"), end) for end in (step.low, step.high))
        elif isinstance(step, TermStep):
            yield from ((keys[step.name], each) for each in step.term.inputs)
        elif isinstance(step, Formula) and step.name in keys:
            yield keys[step.name], step.expression
    for bound in (*model.bounds, *model.noted):
        yield from ((("constraints", bound.name), Expression(text)) for text in bound.on)


def check_text_use(source: Source, model: Model, keys: Mapping[str, Key], axes: Mapping[str, Axis]) -> None:
    texts = {name: axis.choices for name, axis in axes.items() if axis.kind == "text"}
    for key, expression in _expressions(model, keys):
        with blaming(source, key):
            expression.check_texts(texts)

"""Finding parameters that nothing names, which are probably misspelt."""

import difflib
import logging

from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Model
from bsmscout.manifest.source import Source

log = logging.getLogger("bsmscout")


def warn_of_unused(source: Source, model: Model) -> None:
    """Warn of unused parameters. One that `--set` has added beside a similar name is refused as a misspelling."""
    named = {name for bound in (*model.bounds, *model.noted) for name in bound.on}
    named.update(name for stage in model.stages for name in stage.named)
    named.update(name for step in model.box.steps for name in step.needs)
    named.update(name for step in model.steps if isinstance(step, Formula) for name in step.needs)
    for array in model.box.variables.values():  # to name an array or one of its entries is to use them all
        if not named.isdisjoint(names := (array.name, *array.columns)):
            named.update(names)
    parameters = source.table("parameters")
    others = {name.lower(): name for name in parameters if name not in source.added}
    for name in source.added:
        if name not in named and (close := difflib.get_close_matches(name.lower(), others, 1, 0.75)):
            hint = f"Did you mean '{others[close[0]]}'?"
            source.blame(("parameters", name), "this adds a parameter that nothing uses", hint)
    tied = {step.name for step in model.box.steps if isinstance(step, Formula) and step.needs}
    unused = [name for name in parameters if name not in named and name not in tied]
    if unused and not source.mistakes and "*" not in named:
        log.warning("No calculator, expression or constraint uses %s. Is the name right?", ", ".join(unused[:20]))

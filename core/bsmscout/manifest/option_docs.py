"""The documentation of options: the string under each field.

pydantic can read these as each class is defined, but that costs every scan a tenth of its start.
"""

import ast
import functools
import inspect
import itertools
import textwrap

from pydantic import BaseModel


@functools.cache
def _own_strings(model: type) -> dict[str, str]:
    try:
        source = inspect.getsource(model)
    except (OSError, TypeError):  # it was not defined in a file
        return {}
    *_, block = ast.parse("if True:\n" + textwrap.indent(source, " ")).body  # the class may be indented
    strings = {}
    for pair in itertools.pairwise(block.body[0].body):  # type: ignore[attr-defined]
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                strings[name] = inspect.cleandoc(text)
    return strings


def description(model: type[BaseModel], name: str) -> str | None:
    """Of one field, which may be inherited."""
    strings = (_own_strings(each).get(name) for each in model.__mro__ if name in inspect.get_annotations(each))
    return model.model_fields[name].description or next(filter(None, strings), None)

"""Types and checks that the options of several plugins share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from bsmscout.plugin import InputError, Number, OptionError


def _earlier_file(text: str) -> str:
    if text.count("/") != 1 or not all(text.split("/")):
        raise ValueError(f"expected a calculator and its file, such as \"spheno/SPheno.spc\", found '{text}'")
    return text


Finite = Annotated[Number, Field(allow_inf_nan=False)]
EarlierFile = Annotated[str, AfterValidator(_earlier_file)]
"""A file that another calculator provides."""


def without_dropped(table: Any) -> Any:
    """A manifest drops an inherited entry of a table by setting it to `false`."""
    return {key: value for key, value in table.items() if value is not False} if isinstance(table, dict) else table


@contextmanager
def reading_option(option: str) -> Iterator[None]:
    """An `InputError` in this block is reported as a mistake in that option."""
    try:
        yield
    except OptionError:
        raise
    except InputError as error:
        raise OptionError(option, str(error).rstrip(".")) from None

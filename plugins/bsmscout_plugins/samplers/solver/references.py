"""A named tuple of arrays that compiled kernels take by its address.

numba passes a tuple by value, which for thirty arrays makes hundreds of arguments in each call. That code is slow to
compile and slow to run. A kernel reads the fields of a `Reference` just as it reads those of the tuple.
"""

import operator
import zlib
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

WORDS = 4
"""The table has a row for each field: an integer's value, or an array's address and up to three lengths."""
_WORD = ir.IntType(64)


class Reference:
    """The fields must be integers and C-contiguous arrays."""

    def __init__(self, fields: Any) -> None:
        self.fields, self._table = fields, np.zeros((len(fields), WORDS), dtype=np.int64)
        kinds: dict[str, Any] = dict.fromkeys(fields._fields, types.int64)
        for row, name, value in zip(self._table, kinds, fields, strict=True):
            if isinstance(value, np.ndarray):
                assert value.flags.c_contiguous
                row[: 1 + value.ndim], kinds[name] = (value.ctypes.data, *value.shape), typeof(value)
            else:
                row[0] = operator.index(value)
        self.address = self._table.ctypes.data
        vars(self).update(fields._asdict())  # with NUMBA_DISABLE_JIT the kernels run as Python
        self._numba_type_ = ReferenceType(kinds)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must have the addresses of its own arrays."""
        return Reference, (self.fields,)


class ReferenceType(types.Type):
    """What numba knows of a `Reference`: the type of each field, in order."""

    def __init__(self, fields: dict[str, types.Type]) -> None:
        self.fields = fields
        super().__init__(f"Reference{zlib.crc32(repr(fields).encode()):08x}")


@register_model(ReferenceType)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: ReferenceType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(ReferenceType)
def _unbox(kind: ReferenceType, reference: Any, unboxing: Any) -> NativeValue:
    number = unboxing.pyapi.object_getattr_string(reference, "address")
    address = unboxing.pyapi.long_as_voidptr(number)
    unboxing.pyapi.decref(number)
    return NativeValue(unboxing.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, kind: ReferenceType, name: str) -> types.Type | None:  # type: ignore[override]
        return kind.fields.get(name)


def _word(builder: ir.IRBuilder, row: ir.Value, place: int, kind: ir.Type = _WORD) -> ir.Value:
    """The table never changes. Once told so, LLVM reads it before a loop, and can vectorise the loop."""
    word = builder.load(builder.bitcast(builder.gep(row, [_WORD(place)]), kind.as_pointer()))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _array_reader(context: Any, module: ir.Module, kind: types.Array) -> ir.Function:
    """A function from a row of the table to its array. A call keeps each of the many uses short."""
    signature = ir.FunctionType(context.get_value_type(kind), [_WORD.as_pointer()])
    function = cgutils.get_or_insert_function(module, signature, f"read_{zlib.crc32(kind.name.encode()):08x}")
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder, (row,) = ir.IRBuilder(function.append_basic_block()), function.args
        array = context.make_array(kind)(context, builder)
        shape = [_word(builder, row, 1 + axis) for axis in range(kind.ndim)]
        strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        populate_array(array, _word(builder, row, 0, array.data.type), shape, strides, strides[-1], None)
        builder.ret(array._getvalue())
    return function


@lower_getattr_generic(ReferenceType)
def _read_field(context: Any, builder: ir.IRBuilder, kind: ReferenceType, table: ir.Value, name: str) -> ir.Value:
    row, field = builder.gep(table, [_WORD(WORDS * list(kind.fields).index(name))]), kind.fields[name]
    if isinstance(field, types.Array):
        return builder.call(_array_reader(context, builder.module, field), [row])
    return _word(builder, row, 0)

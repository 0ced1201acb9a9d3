"""The `parameters` section of a model file: everything that was fitted.

The keys are the field names of the fitted classes, and each value is decoded by its field's type
annotation, so the file names no class and no code. A file with another `PARAMETER_VERSION` is
refitted from its data, so these keys need no migration.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

from sparsesense.storage.container import Arrays, add_array

# Increase this after a release whenever a fitted field changes its name, shape or meaning.
PARAMETER_VERSION = 1


@cache
def get_field_types(annotation: Any) -> dict[str, Any]:
    """Return the field types of a dataclass or named tuple, and {} for any other type."""
    if is_dataclass(annotation):
        names = [field.name for field in fields(annotation)]
    else:
        names = getattr(annotation, "_fields", [])
    type_hints = get_type_hints(annotation) if names else {}
    return {name: type_hints[name] for name in names}


def serialize_parameters(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Convert `value` to JSON types, adding its arrays to `arrays`."""
    value_type: Any = type(value)
    if names := get_field_types(value_type):
        return {name: serialize_parameters(getattr(value, name), arrays) for name in names}
    match value:
        case np.ndarray():
            return {"array": add_array(arrays, value)}
        case np.generic():
            return value.item()
        case dict():
            return {key: serialize_parameters(item, arrays) for key, item in value.items()}
        case list() | tuple():
            return [serialize_parameters(item, arrays) for item in value]
    return value


def deserialize_parameters(annotation: Any, value: Any, arrays: Arrays) -> Any:
    """Invert `serialize_parameters` for a value of type `annotation`."""
    if value is None:
        return None
    if isinstance(annotation, TypeAliasType):
        return deserialize_parameters(annotation.__value__, value, arrays)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:  # an optional field, or one of several JSON types
        first_type = next(argument for argument in arguments if argument is not NoneType)
        return deserialize_parameters(first_type, value, arrays)
    if origin is dict:
        return {
            key: deserialize_parameters(arguments[1], item, arrays) for key, item in value.items()
        }
    if origin in (list, tuple):
        return origin(deserialize_parameters(arguments[0], item, arrays) for item in value)
    if origin is None and (field_types := get_field_types(annotation)):
        keywords = {
            name: deserialize_parameters(field_types[name], item, arrays)
            for name, item in value.items()
        }
        return annotation(**keywords)
    return arrays[value["array"]] if isinstance(value, dict) else value

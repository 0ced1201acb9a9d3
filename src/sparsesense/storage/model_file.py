"""Write and read a model file. `docs/model-file.md` is its specification."""

import logging
from pathlib import Path

import numpy as np

from sparsesense.model.network_model import NetworkModel
from sparsesense.model.quantity_model import QuantityModel
from sparsesense.storage.container import read_container, write_container
from sparsesense.storage.migration import migrate_format_1
from sparsesense.storage.parameters import (
    PARAMETER_VERSION,
    deserialize_parameters,
    get_field_types,
    serialize_parameters,
)
from sparsesense.storage.records import deserialize_record, serialize_data, serialize_schema

FITTED_FIELD_TYPES = {
    name: annotation
    for name, annotation in get_field_types(QuantityModel).items()
    if name not in ("record", "station_labels")  # these are in the `data` and `schema` sections
}

logger = logging.getLogger(__name__)


def write_model(model: NetworkModel, path: Path) -> None:
    """Write a fitted `model` to `path` atomically."""
    arrays: dict[str, np.ndarray] = {}
    data, schema, fitted_fields = {}, {}, {}
    for name, quantity in model.quantities.items():
        data[name] = serialize_data(quantity.record, arrays)
        data[name]["station_labels"] = quantity.station_labels
        schema[name] = serialize_schema(quantity.record, arrays)
        fitted_fields[name] = {key: getattr(quantity, key) for key in FITTED_FIELD_TYPES}
    parameters = {
        "parameter_version": PARAMETER_VERSION,
        "quantities": serialize_parameters(fitted_fields, arrays),
        "inequality_constraints": model.inequality_constraints,
    }
    write_container(path, {"data": data, "schema": schema, "parameters": parameters}, arrays)


def read_model(path: Path) -> NetworkModel:
    """Read the model at `path`. If another version fitted it, it is refitted on first use."""
    document, arrays = read_container(path)
    if document["format"] == 1:
        document = migrate_format_1(document)
    records = {
        name: deserialize_record(data, document["schema"][name], arrays)
        for name, data in document["data"].items()
    }
    station_labels = next(iter(document["data"].values()))["station_labels"]
    parameters = document["parameters"]
    if parameters["parameter_version"] != PARAMETER_VERSION:
        logger.warning(
            "%s was fitted by another version of sparsesense, so it is refitted from its readings; "
            "`update`, or `fit` with this file as input and output, saves the new fit",
            path,
        )
        return NetworkModel.from_records(records, station_labels)

    quantities = {}
    for name, entry in parameters["quantities"].items():
        fitted_fields = {
            key: deserialize_parameters(annotation, entry[key], arrays)
            for key, annotation in FITTED_FIELD_TYPES.items()
        }
        quantities[name] = QuantityModel(
            record=records[name], station_labels=station_labels, **fitted_fields
        )
    return NetworkModel(quantities, parameters["inequality_constraints"])

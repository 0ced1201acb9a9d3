"""Read several quantities from one input, on one grid and one list of stations."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sparsesense.errors import InputError, NotFoundError, format_names
from sparsesense.reading.assembly.alignment import align_records
from sparsesense.reading.inputs import (
    Options,
    ReadingsInput,
    read_input,
    read_update_input,
    to_string_tuple,
)
from sparsesense.record.long_readings import UpdateBatch
from sparsesense.record.record import Record
from sparsesense.record.statistics import UnknownKindError

# A table without station names would otherwise name its station after each quantity's column.
SINGLE_STATION_NAME = "station"


def read_quantities(readings: ReadingsInput, options: Options) -> dict[str, Record]:
    """Read a record for each name in `quantities` or, without that option, one named ''."""
    texts = to_string_tuple(options.get("quantities") or ())
    names = [name.strip() for text in texts for name in text.split(",")]
    if not names:
        return {"": read_input(readings, options)}
    kinds = parse_kinds(options.get("kind"), names)
    records = {}
    for name in dict.fromkeys(names):
        quantity_options: Any = options | {"quantities": [name], "kind": kinds.get(name)}
        try:
            record = read_input(readings, quantity_options)
        except UnknownKindError as error:
            raise error.name_quantity(name, kinds) from None
        if _has_unnamed_station(record):
            record = replace(record, panel=replace(record.panel, stations=(SINGLE_STATION_NAME,)))
        records[name] = record
    return align_records(records)


def parse_kinds(text: str | None, names: Collection[str]) -> dict[str, str]:
    """Return the kinds that `text`, such as `rain=amount,level`, sets for each of `names`."""
    entries = (entry.strip().rpartition("=") for entry in (text or "").split(","))
    kinds = {name: kind for name, _, kind in entries}
    if unknown := set(kinds) - {"", *names}:
        raise InputError(f"--kind names {format_names(unknown)}, which is not among --quantities")
    return {name: kind for name in names if (kind := kinds.get(name, kinds.get("")))}


def read_update(
    readings: ReadingsInput, options: Options, records: dict[str, Record]
) -> dict[str, UpdateBatch]:
    """Read a batch for each of `records`. It is empty for a quantity that `readings` lack."""
    if "" in records:
        return {"": read_update_input(readings, options, records[""], allows_other_layout=True)}
    batches = {}
    errors = []
    for name, record in records.items():
        try:
            batch = read_update_input(readings, options, record, allows_other_layout=False)
        except NotFoundError as error:
            batch = UpdateBatch()
            errors.append(error)
        if _has_unnamed_station(record) and len(batch.stations) == 1:
            batch = batch._replace(stations=(SINGLE_STATION_NAME,))
        batches[name] = batch
    if len(errors) == len(records):
        raise errors[0]
    return batches


def _has_unnamed_station(record: Record) -> bool:
    layout = record.schema.layout
    return not (layout.station_columns or layout.is_wide or record.options.cell)

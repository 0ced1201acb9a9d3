"""Operations on Arrow columns."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.panel import Indices, Mask

SAMPLE_SIZE = 100
WHITESPACE = " \t\r\n\0\u00a0\u3000\ufeff"
TEXT = pa.string()
DICTIONARY_TEXT = pa.dictionary(pa.int32(), TEXT)  # for text that a large file repeats

# Golden-ratio positions in [0, 1). An even stride could sample one of several alternating labels.
_SAMPLE_POSITIONS = np.sort(np.arange(SAMPLE_SIZE) * (np.sqrt(5) - 1) / 2 % 1)


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (TEXT, DICTIONARY_TEXT)


def to_mask(booleans: pa.Array | pa.ChunkedArray) -> Mask:
    """Convert Arrow booleans to a writable NumPy array, with False for null."""
    return np.array(booleans.fill_null(False))


def decode_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(TEXT) if column.type == DICTIONARY_TEXT else column


def factorize_column(column: pa.ChunkedArray) -> tuple[Indices, pa.Array]:
    """Return each cell's index into the distinct cells, and those cells, which may include null."""
    if column.type == DICTIONARY_TEXT and len(column):
        return _factorize_dictionary(column.unify_dictionaries().chunks)
    column = decode_column(column)
    chunks = column.dictionary_encode("encode").chunks  # all chunks share one dictionary
    if not chunks:
        return np.zeros(0, np.intp), pa.nulls(0, column.type)
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=np.intp)
    return codes, chunks[-1].dictionary


def _factorize_dictionary(chunks: list[pa.DictionaryArray]) -> tuple[Indices, pa.Array]:
    """Add a label for null, and drop the labels that no cell uses."""
    labels = pa.concat_arrays([chunks[0].dictionary, pa.nulls(1, TEXT)])
    chunk_codes = [
        (chunk.indices.fill_null(len(labels) - 1) if chunk.null_count else chunk.indices).to_numpy()
        for chunk in chunks
    ]
    codes = np.concatenate(chunk_codes, dtype=np.intp)
    is_used = np.zeros(len(labels), bool)
    is_used[codes] = True
    if not is_used[:-1].all():
        codes = (np.cumsum(is_used) - 1)[codes]
    return codes, labels.filter(is_used)


def sample_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a short column whole, or else `SAMPLE_SIZE` non-null cells from its whole length."""
    if len(column) > SAMPLE_SIZE and column.null_count:
        column = column.drop_null()
    if len(column) <= SAMPLE_SIZE:
        return decode_column(column)
    indices = (_SAMPLE_POSITIONS * len(column)).astype(int).tolist()
    if column.num_chunks > 1 and is_text(column):  # `take` would concatenate all chunks first
        return pa.chunked_array([[column[index].as_py() for index in indices]], TEXT)
    return decode_column(column.take(indices))


def concatenate_columns(columns: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Concatenate text columns, so that one Arrow call can process thousands of them."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    joined = pa.chunked_array(chunks, TEXT)
    is_fragmented = len(chunks) > 100 and len(joined) < 1000 * len(chunks)
    return pa.chunked_array([joined.combine_chunks()]) if is_fragmented else joined


def strip_whitespace(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Strip the cells of text columns of equal length, and replace empty text with null."""

    def is_stripped(column: pa.ChunkedArray) -> bool:
        return column.type == DICTIONARY_TEXT and all(
            pc.utf8_trim(chunk.dictionary, WHITESPACE).equals(chunk.dictionary)
            for chunk in column.chunks
        )

    pending = [index for index, column in enumerate(columns) if not is_stripped(column)]
    text = concatenate_columns(decode_column(columns[index]) for index in pending)
    text = pc.utf8_trim(text, WHITESPACE)
    if pc.any(is_empty := pc.equal(text, "")).as_py():
        text = pc.if_else(is_empty, None, text)
    stripped = list(columns)
    for position, index in enumerate(pending):
        row_count = len(columns[index])
        stripped[index] = text.slice(position * row_count, row_count)
    return stripped

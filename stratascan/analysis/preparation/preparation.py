"""The decisions between a table and the points that are clustered, applied to any rows.

The steps are `measure`, `transform`, `fill` and `points`. Each treats every row by itself.
"""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import scipy  # Its slow parts load on first use.
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from stratascan.analysis.preparation import cytometry, measuring
from stratascan.analysis.preparation.choosing.places import MOST_DEGREES
from stratascan.analysis.preparation.choosing.roles import Roles
from stratascan.analysis.preparation.columns import Column, Place, off_the_map
from stratascan.analysis.preparation.gaps import Mixture, fill_gaps
from stratascan.core.arrays import Floats
from stratascan.core.errors import InputError
from stratascan.core.threads import map_blocks
from stratascan.geometry.components import Components
from stratascan.io.table import origin
from stratascan.io.vectors import sparse_matrix


def _packed(kind: Any) -> GetPydanticSchema:
    """In JSON, a named tuple of arrays is an .npz file in base 64."""

    def pack(arrays: Any) -> str:
        np.savez(file := io.BytesIO(), **arrays._asdict())
        return base64.b64encode(file.getvalue()).decode()

    def unpack(text: str) -> Any:
        return kind(**np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False))

    packing = core_schema.plain_serializer_function_ser_schema(pack)
    schema = core_schema.no_info_plain_validator_function(unpack, serialization=packing)
    return GetPydanticSchema(lambda *_: schema)


@dataclass(frozen=True)
class Preparation:
    """Every decision between a table and its array, so that further tables get the same."""

    columns: tuple[Column, ...]
    compensate: bool
    already_transformed: bool | None
    """Whether the markers came transformed; ``None`` where that decided nothing."""
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()
    embedding: bool = False
    """Whether the columns mean something only together."""
    roles: Roles = field(default_factory=Roles)
    fills: bool = False
    """Whether rows with gaps are to be labelled. That takes a ``mixture``."""
    mixture: Annotated[Mixture, _packed(Mixture)] | None = None
    gap_codes: dict[int, int] = field(default_factory=dict)
    """By a column's position, the number that stands for a missing value in it."""
    sparse_width: int = 0
    components: Annotated[Components, _packed(Components)] | None = None
    """Of a sparse matrix of ``sparse_width`` columns. They are the ``columns``."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def measure(self, tables: Sequence[pa.Table], threads: int = 1) -> Floats:
        """The chosen columns of the pooled tables in their own units, NaN where missing."""
        if self.components:
            return self.components.project(pooled_sparse(tables, self.sparse_width))
        names = self.names
        for table in tables:
            known = self.already_transformed
            if known is not None and known != cytometry.is_transformed(table):
                state, other = ("raw", "transformed") if known else ("transformed", "raw")
                raise InputError(
                    f"{origin(table).path}: its markers are {state}, but those it is to be "
                    f"clustered with were {other}. Use files of one kind."
                )
            for place in self.places:
                for index, limit in zip(
                    (place.latitude, place.longitude), MOST_DEGREES, strict=True
                ):
                    measuring.require_degrees(table, names[index], limit, self.gap_codes.get(index))
        measuring.require_same_units(tables, names)
        found = measuring.measure(tables, names, self.compensate, threads, compact=self.embedding)
        return measuring.blank_codes(found, self.gap_codes)

    def transform(self, measured: Floats, threads: int = 1) -> Floats:
        """On the clustered scale, with the gaps still there. It may be ``measured`` itself."""
        if self.embedding and all(column == Column(column.name) for column in self.columns):
            return measured
        prepared = np.empty(measured.shape)

        def fill(start: int, stop: int) -> None:
            for index, column in enumerate(self.columns):
                prepared[start:stop, index] = column.transform(measured[start:stop, index])

        map_blocks(fill, len(measured), measuring.BLOCK_ROWS, threads)
        return prepared

    def fill(self, prepared: Floats) -> Floats:
        """With stand-ins in the gaps, if there is a mixture. A row with no value stays empty."""
        return fill_gaps(prepared, self.mixture) if self.mixture else prepared

    def restore(self, prepared: Floats, measured: Floats) -> None:
        """Overwrite the known values of ``measured`` with ``prepared``, in their own units."""
        for own, column, moved in zip(measured.T, self.columns, prepared.T, strict=True):
            np.copyto(own, column.restore(moved), where=np.isfinite(own))

    def points(self, prepared: Floats) -> tuple[Floats, list[str]]:
        """What a method is given, and its columns' names: each place becomes x, y and z."""
        if not self.places:
            return prepared, self.names
        others = off_the_map(self.places, len(self.columns))
        points = [prepared[:, others], *(place.coordinates(prepared) for place in self.places)]
        axes = [f"{self.names[p.latitude]} ({axis})" for p in self.places for axis in "xyz"]
        return np.hstack(points), [*(self.names[index] for index in others), *axes]


def pooled_sparse(tables: Sequence[pa.Table], width: int) -> Any:
    for table in tables:
        if origin(table).sparse_width != width:
            raise InputError(
                f"{origin(table).path}: it is not a sparse matrix of {width:,} columns, as the "
                "rows are that it is to be clustered with."
            )
    return scipy.sparse.vstack(list(map(sparse_matrix, tables)), format="csr")

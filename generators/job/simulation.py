"""The physics of a scattering job: its engine, its cost, and the columns that it adds to a row."""

import math
import socket
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from ... import solvers
from ...schemas import Column, InputError, ScatteringRecipe
from ...schemas.errors import naming
from ...schemas.medium import SOUND_SPEED, properties_among
from ...schemas.scattering import PREVIEW_SIZE, simulated_columns
from ..plan import Row, seeded_rng
from ..world.teams import Solver, Team

WRITING_BYTES_PER_COMPLEX_VALUE = 40
"""The memory that a value takes on its way from the solver through the Parquet encoder."""


class Simulation:
    def __init__(self, recipe: ScatteringRecipe, columns: tuple[Column, ...]) -> None:
        """Check that the grid resolves the slowest speed that the plan's columns allow.

        The recipe's `solver` names an engine, and is never `auto`.
        """
        by_name, acquisition = {column.name: column for column in columns}, recipe.acquisition
        if SOUND_SPEED.name not in by_name:
            raise InputError(f"The plan of {recipe.kind} has no column {SOUND_SPEED.name}.")
        if acquisition.positions_m:
            acquisition.region.check_usable()
        slowest = by_name[SOUND_SPEED.name].minimum or acquisition.water_speed_m_s
        solvers.check_resolution(acquisition, slowest)
        self.recipe, self.engine = recipe, recipe.solver
        self.properties = properties_among(by_name)
        """The properties of which each row holds a map."""
        self.columns = simulated_columns(recipe)
        self.nodes_per_row = math.prod(acquisition.map_shape) * len(acquisition.frequencies_hz)
        signals, fields = math.prod(acquisition.signal_shape), math.prod(recipe.wavefield_shape)
        self.wavefield_bytes_per_row = 2 * np.dtype(recipe.wavefield_dtype).itemsize * fields
        self.stored_bytes_per_row = 8 * signals + self.wavefield_bytes_per_row
        """Of the signals and the wavefields, before compression."""
        self._writing_bytes = WRITING_BYTES_PER_COMPLEX_VALUE * (signals + fields)

    def bytes_per_rank(self, ranks_per_solve: int) -> int:
        cost = solvers.estimate_cost(
            self.recipe.acquisition,
            self.engine,
            properties=self.properties,
            wavefields=self.recipe.wavefields,
            ranks_per_solve=ranks_per_solve,
        )
        return cost.bytes_per_rank + self._writing_bytes

    def set_up(self, team: Team) -> Solver:
        """Rank 0 does the set-up for the geometry, and all ranks receive it. Call on every rank."""
        world, acquisition = team.world, self.recipe.acquisition
        if self.engine == "torch":
            from ...solvers.torch.engine import share_gpus

            hosts = world.on_each(socket.gethostname)
            share_gpus(hosts[: world.rank].count(hosts[world.rank]))
        self.simulator = solvers.Simulator(
            acquisition, self.engine, comm=team.comm, share=world.on_root
        )
        return self._complete

    def _complete(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Add the signals, any wavefields and the thumbnails to rows that have their maps."""
        count = self.simulator.batched.rows_at_once if self.engine == "torch" else 1
        while batch := list(islice(rows, count)):
            media = []
            for row in batch:
                with naming(_names(row)):
                    media.append(self.simulator.medium(**self._maps(row)))
            with naming(_names(*batch)):
                solved = self.simulator.signals_of(media=media)
            for row, signals in zip(batch, solved, strict=True):
                yield self._with_results(row, signals)

    def _maps(self, row: Row) -> dict[str, Any]:
        """They are solved as they are stored, so that anyone can reproduce a row from that row."""
        return {each.name: np.asarray(row[each.name], np.float32) for each in self.properties}

    def _with_results(self, row: Row, signals: np.ndarray) -> Row:
        maps = self._maps(row)
        with naming(_names(row)):
            wavefields = self._wavefields(row.get("twin_id") or row["id"], maps)
        return row | {
            "signal_real": signals.real.astype(np.float32),
            "signal_imag": signals.imag.astype(np.float32),
            **wavefields,
            "map_preview": _thumbnail(maps[SOUND_SPEED.name]),
            "signal_preview": _thumbnail(np.log(np.abs(signals[0]) + np.finfo(float).tiny)),
        }

    def _wavefields(self, row_id: str, maps: dict[str, Any]) -> Row:
        """A tumour row is given its twin's id, so that the two have the same sources."""
        recipe, window = self.recipe, self.recipe.wavefield_window
        if not recipe.wavefields:
            return {}
        rng = seeded_rng(recipe.seed, "wavefields", row_id)
        choices = recipe.wavefield_sources or recipe.acquisition.source_elements()
        sources = sorted(rng.choice(choices, recipe.wavefields, False))
        fields = self.simulator.wavefields(**maps, sources=sources)[..., window, window]
        return {
            "wavefield_real": fields.real.astype(recipe.wavefield_dtype),
            "wavefield_imag": fields.imag.astype(recipe.wavefield_dtype),
            "wavefield_sources": np.array(sources, np.int32),
        }


def _names(*rows: Row) -> str:
    return "Row " + " or ".join(f"{row['id']}, from {row['source']}" for row in rows)


def _thumbnail(values: np.ndarray) -> np.ndarray:
    stretched = (values - values.min()) * (255 / (np.ptp(values) or 1))
    image = Image.fromarray(np.rint(stretched).astype(np.uint8))
    return np.asarray(image.resize((PREVIEW_SIZE, PREVIEW_SIZE), Image.Resampling.BOX))

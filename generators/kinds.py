"""The table of dataset kinds. Each entry joins a recipe, a planner, a card section and a title."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..schemas import BmodeRecipe, InputError, MapsRecipe, PhantomsRecipe, PhotosRecipe, Recipe
from ..schemas.scattering import ScatteringRecipe
from .plan import Plan
from .world import World

Sources = Sequence[Path | str] | Path | str


@dataclass(frozen=True)
class Kind:
    """One kind of dataset. Add an entry to `KINDS` to generate a kind of your own."""

    recipe: type[Recipe]
    plan: Callable[..., Plan] | str
    """`plan(recipe, sources, world)`, whose keyword-only parameters are the kind's own options.

    `"module:function"` delays the import, since each kind needs libraries that others do not.
    """
    title: str = "Simulated ultrasound signals of sound-speed maps"
    card_section: str = "scattering.md.j2"
    """The template, in `cards/card/templates`, that fills this kind's parts of the card."""


KINDS: dict[str, Kind] = {
    "photos": Kind(
        PhotosRecipe,
        f"{__package__}.photos:plan_photos",
        "Simulated ultrasound signals of sound-speed maps made from photos",
        "photos.md.j2",
    ),
    "phantoms": Kind(
        PhantomsRecipe,
        f"{__package__}.phantoms:plan_phantoms",
        "Simulated ultrasound signals of breast phantoms",
        "phantoms.md.j2",
    ),
    "maps": Kind(MapsRecipe, f"{__package__}.maps:plan_maps", card_section="maps.md.j2"),
    "bmode": Kind(
        BmodeRecipe,
        f"{__package__}.bmode:plan_bmode",
        "Breast ultrasound B-mode images with entropy and phase maps",
        "bmode.md.j2",
    ),
}


def kind_named(name: str) -> Kind:
    """The table's entry. A kind that another program defined can be read, but not generated."""

    def refuse(*_: object) -> Plan:
        raise InputError(
            f"The kind {name!r} is none of {', '.join(KINDS)}. To generate a kind of your own, "
            "add it to sonoset.generators.kinds.KINDS."
        )

    return KINDS.get(name, Kind(ScatteringRecipe, refuse))


def plan_rows(
    recipe: Recipe,
    sources: Sources,
    world: World,
    options: Mapping[str, Any],
    context: Mapping[str, Any],
) -> Plan:
    """Run the planner of the recipe's kind. Call on every rank.

    The planner must accept each of `options` that is not None. Of `context`, it is given the
    entries for which it has a parameter.
    """
    kind = kind_named(recipe.kind)
    if not isinstance(recipe, kind.recipe):
        raise InputError(f"The recipe of a {recipe.kind} dataset is a {kind.recipe.__name__}.")
    planner = pkgutil.resolve_name(kind.plan) if isinstance(kind.plan, str) else kind.plan
    given = {name: value for name, value in options.items() if value is not None}
    accepted = inspect.signature(planner).parameters
    if unknown := sorted(given.keys() - accepted.keys()):
        option = {"previous": "extend"}.get(unknown[0], unknown[0])
        raise InputError(f"The option {option} does not apply to {recipe.kind} datasets.")
    given |= {name: value for name, value in context.items() if name in accepted}
    listed = [sources] if isinstance(sources, str | Path) else sources
    plan = planner(recipe, [Path(each).expanduser() for each in listed], world, **given)
    split_rows = {split: rows for split, rows in plan.split_rows.items() if rows}
    if not split_rows:
        raise InputError("Every split has 0 rows, so there is nothing to make.")
    return dataclasses.replace(plan, split_rows=split_rows)

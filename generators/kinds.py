"""The table of dataset kinds. Each entry joins a recipe, a planner, a card section and a title."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import schemas
from ..schemas import InputError, Recipe
from ..schemas.value import explained
from .pipeline import plan_sources
from .plan import Plan
from .previous import Previous
from .scanning import Scan
from .sources.key import read_key
from .sources.withdrawals import Exclusions
from .world import World

Sources = Sequence[Path | str] | Path | str


@dataclass(frozen=True)
class Kind:
    """One kind of dataset. Add an entry to `KINDS` to generate a kind of your own."""

    recipe: type[Recipe]
    plan: Callable[..., Plan] | str
    """`plan(recipe, sources, world)`, whose keyword-only parameters are the kind's own options.

    A built-in kind names its `SourceKind` class instead, as `"module:Class"`. That delays the
    import, since each kind needs libraries that others do not.
    """
    title: str = "Simulated ultrasound signals of sound-speed maps"
    card_section: str = "scattering.md.j2"
    """The template, in `cards/card/templates`, that fills this kind's parts of the card."""


_BUILT_IN: dict[str, tuple[type[Recipe], str]] = {
    "photos": (schemas.PhotosRecipe, f"{Kind.title} made from photos"),
    "phantoms": (schemas.PhantomsRecipe, "Simulated ultrasound signals of breast phantoms"),
    "maps": (schemas.MapsRecipe, Kind.title),
    "bmode": (schemas.BmodeRecipe, "Breast ultrasound B-mode images with entropy and phase maps"),
}
KINDS = {
    name: Kind(recipe, f"{__package__}.{name}.kind:{name.title()}", title, f"{name}.md.j2")
    for name, (recipe, title) in _BUILT_IN.items()
}


def kind_named(name: str) -> Kind:
    """The table's entry. A kind that another program defined can be read, but not generated."""
    return KINDS.get(name, Kind(schemas.ScatteringRecipe, plan=""))


def plan_rows(
    recipe: Recipe,
    sources: Sources,
    world: World | None = None,
    *,
    previous: Previous | None = None,
    exclude: Sequence[str] = (),
    proposal: Path = Path("dataset.sources.csv"),
    **options: Any,
) -> Plan:
    """Plan a dataset without solving or writing it. Call on every rank.

    Args:
        recipe: The kind of dataset and its settings.
        sources: The folders or files to make it from.
        world: The ranks that share the work. By default, this process alone.
        previous: The version to extend.
        exclude: The lines of `--exclude`.
        proposal: Where to write the table of sources, if the files leave a question open.
        **options: Those of the kind, as `generate` takes them.
    """
    planner, world = _kind_of(recipe).plan, world or World()
    if isinstance(planner, str):
        scan = start_scan(recipe, sources, world, previous=previous, exclude=exclude, **options)
        plan = plan_sources(scan, proposal)
    else:
        accepted = inspect.signature(planner).parameters
        if exclude or "exclude" in accepted:
            options["exclude"] = Exclusions(exclude, previous)
        options = _given(options | {"previous": previous}, accepted, recipe)
        plan = planner(recipe, as_paths(sources), world, **options)
    split_rows = {split: rows for split, rows in plan.split_rows.items() if rows}
    if not split_rows:
        raise InputError("Every split has 0 rows, so there is nothing to make.")
    return dataclasses.replace(plan, split_rows=split_rows)


def start_scan(recipe: Recipe, sources: Sources, world: World, **options: Any) -> Scan:
    """The scan of a built-in kind's sources. With none, those of the earlier version are taken.

    The options are those of `plan_rows`, and `key`, which replaces the earlier version's own.
    """
    previous, exclude, key = (options.pop(name, None) for name in ("previous", "exclude", "key"))
    class_name, paths = _kind_of(recipe).plan, as_paths(sources)
    if not isinstance(class_name, str):
        raise InputError(f"The kind {recipe.kind} has a plan of its own, and no table of sources.")
    if key and not previous:
        raise InputError("--key is the key of the dataset that --extend names.")
    if key:
        previous = dataclasses.replace(previous, key=Path(key).expanduser())
    kind = pkgutil.resolve_name(class_name)
    tables = (options.pop(name, None) or () for name in ("table", "labels"))
    options["table"] = [path for each in tables for path in as_paths(each)]
    with explained("The option"):
        known = kind.options_type(**_given(options, kind.options_type.model_fields, recipe))
    if not paths and not previous:
        raise InputError("Give a folder or a file to make the dataset from.")
    if not paths and (path := previous.key):
        roots = world.on_root(lambda: {each.source.file.root for each in read_key(path)} - {""})
        # A root that is not absolute is no folder, but a name such as `synthetic`.
        paths = [root for root in as_paths(sorted(roots)) if root.exists() or not root.anchor]
    return Scan(kind(recipe, paths, known, previous), Exclusions(exclude or (), previous), world)


def _kind_of(recipe: Recipe) -> Kind:
    if not (kind := KINDS.get(recipe.kind)):
        raise InputError(
            f"The kind {recipe.kind!r} is none of {', '.join(KINDS)}. To generate a kind of your "
            "own, add it to sonoset.generators.kinds.KINDS."
        )
    if not isinstance(recipe, kind.recipe):
        raise InputError(f"The recipe of a {recipe.kind} dataset is a {kind.recipe.__name__}.")
    return kind


def as_paths(sources: Sources) -> list[Path]:
    listed = [sources] if isinstance(sources, str | Path) else sources
    return [Path(each).expanduser() for each in listed]


def _given(options: dict[str, Any], accepted: Container[str], recipe: Recipe) -> dict[str, Any]:
    """The options that are not None. One that the kind does not accept is an error."""
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(name for name in given if name not in accepted):
        option = {"previous": "extend"}.get(unknown[0], unknown[0])
        raise InputError(f"The option {option} does not apply to {recipe.kind} datasets.")
    return given

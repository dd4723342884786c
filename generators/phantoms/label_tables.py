"""Which collection a volume provably comes from, and which tissue each of its labels is."""

from ...schemas import InputError, PhantomsRecipe
from ...schemas.labels import LABEL_TABLES, ROLES
from ...schemas.text import printable_line
from ..public_collections import COLLECTIONS
from . import oa_breast
from .anatomy import Surface
from .volume import IF_NOT_LABELS, Volume

MAX_LISTED_LABELS = 64


def water_labels(recipe: PhantomsRecipe) -> set[int]:
    """The labels of the background. No built-in table uses another's water for a tissue."""
    tables = LABEL_TABLES.values() if isinstance(recipe.labels, str) else [recipe.labels]
    return {label for table in tables for label, name in table.items() if name == "water"}


def proven_origin(volume: Volume, surface: Surface) -> str | None:
    """The collection whose labels and format the volume has, if any."""
    for name, table in LABEL_TABLES.items():
        if not COLLECTIONS[name].labels <= surface.labels <= set(table):
            continue
        if name == "oa-breast":
            return name if oa_breast.orientation_of(volume.values.shape) else None
        if surface.covering_label is None or table[surface.covering_label] == "skin":
            return name
    return None


def choose_table(
    volume: Volume, surface: Surface, origin: str | None, recipe: PhantomsRecipe
) -> tuple[str, dict[int, str]]:
    """The recipe's table, or else that of the volume's origin, with its name."""
    name, table = "recipe", recipe.labels
    if isinstance(table, str):
        name = (origin or table) if table == "auto" else table
        table = LABEL_TABLES.get(name, {0: "water"})
    if not (unknown := sorted(surface.labels - set(table))):
        return name, table
    if len(unknown) > MAX_LISTED_LABELS:
        raise InputError(f"{volume.name} holds {len(unknown):,} unknown labels. {IF_NOT_LABELS}")
    # No built-in table is suggested, since the same numbers can mean other tissues.
    notes = {surface.covering_label: "covers the breast, as skin does"} | dict(volume.label_names)
    lines = [f'{label} = "{tissue}"' for label, tissue in table.items()]
    for label in unknown:
        lines.append(f'{label} = "?"  # {printable_line(notes.get(label, ""))}'.rstrip("# "))
    raise InputError(
        f"{volume.name} holds the unknown label {unknown[0]:g}. {IF_NOT_LABELS} For labels, put "
        f"this table in a recipe, with one of {', '.join((*recipe.all_tissues, *ROLES))} for each "
        "?, and give --recipe:\n[labels]\n" + "\n".join(lines)
    )

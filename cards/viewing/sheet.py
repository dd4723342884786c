"""A contact sheet: many rows in one picture, with no FiftyOne, browser or screen."""

import math

from PIL import Image, ImageDraw

from ...schemas.errors import InputError
from ...schemas.progress import Progress
from ..dataset import StoredDataset
from .fields import ERROR_FIELD, prediction_fields, row_fields
from .selection import Selection, Shown
from .strip import BACKGROUND, GAP, INK, OUTLINE_COLOUR, font

MAX_SHEET_ROWS = 200
CAPTION_HEIGHT = 30
MAX_CAPTION_CHARACTERS = 200


def contact_sheet(selection: Selection, progress: Progress | None = None) -> Image.Image:
    """The rows in reading order, each under its id, label, prediction and source."""
    if len(selection) > MAX_SHEET_ROWS:
        raise InputError(f"A contact sheet holds up to {MAX_SHEET_ROWS} rows. Lower the limit.")
    progress = progress or Progress()
    progress.start("Drawing rows", len(selection))
    sheet = None
    for index, shown in enumerate(selection):
        cell = _cell(selection.dataset, shown)
        if sheet is None:
            across = max(1, round(math.sqrt(len(selection) * cell.height / cell.width)))
            size = (across * cell.width, math.ceil(len(selection) / across) * cell.height)
            sheet = Image.new("RGB", size, BACKGROUND)
        sheet.paste(cell, (index % across * cell.width, index // across * cell.height))
        progress.advance()
    if sheet is None:
        raise InputError(f"{selection.dataset.name} has none of the rows asked for.")
    return sheet


def caption(dataset: StoredDataset, shown: Shown) -> str:
    fields = row_fields(dataset, shown) | prediction_fields(dataset, shown)
    parts = [fields["row_id"]]
    if label := fields.get("label"):
        parts.append(label.name)
    if ERROR_FIELD in fields:
        parts.append(f"error {fields[ERROR_FIELD]:.1f} m/s")
    if predicted := fields.get("predicted"):
        sure = "" if predicted.confidence is None else f" ({predicted.confidence:.0%})"
        parts.append(f"{'right' if fields['correct'] else 'WRONG'}: {predicted.name}{sure}")
    parts.append(fields["source"])
    return " ".join(" · ".join(parts).split())[:MAX_CAPTION_CHARACTERS]


def _cell(dataset: StoredDataset, shown: Shown) -> Image.Image:
    picture = shown.strip.picture
    cell = Image.new("RGB", (picture.width + GAP, CAPTION_HEIGHT + picture.height), BACKGROUND)
    cell.paste(picture, (0, CAPTION_HEIGHT))
    cell.paste(OUTLINE_COLOUR, (0, CAPTION_HEIGHT), Image.fromarray(shown.strip.outline))
    pen = ImageDraw.Draw(cell)
    pen.line([(GAP, 4), (picture.width - GAP, 4)], "grey")
    pen.text((GAP, CAPTION_HEIGHT - 5), caption(dataset, shown), INK, font(), "ls")
    return cell

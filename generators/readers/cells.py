"""Cells that a spreadsheet has changed: respelled numbers, and errors in place of values."""

import re
import unicodedata

from ...schemas.errors import InputError

# In any language, an error is # and a word that ends in ! or ?, or the local spelling of #N/A.
# A row of # is a column too narrow for its number, and Err:502 is LibreOffice's.
_ERROR = re.compile(
    r"#[¡¿]?[^\W\d_][\w/ .]*[!?]|#(?:N/[ABD]|NV|Н/Д|BRAK|SAKNAS|I/T|GETTING_DATA)|#{3,}|Err:\d{3}",
    re.IGNORECASE,
)
_KEPT_AS_TEXT = re.compile(r"""'(.+)|="(.+)\"""")
_WHOLE = re.compile(r"\+?(\d+)(?:[.,]0+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,' ’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")
_THOUSAND_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]000")
# With neither a point nor a sign, as in 12E34, it is more likely a code than a number.
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+)[eE]\+?|[eE]\+)(\d{1,3})")


def is_error_cell(cell: str) -> bool:
    """Whether the cell holds a spreadsheet's error, such as #REF! or #N/A."""
    return bool(_ERROR.fullmatch(cell.strip()))


def identifier(cell: str, where: str) -> str:
    """One spelling for an identifier that a spreadsheet may have taken for a number.

    901, 0901, 901.0 and 9.01E+02 all give "901". Any other text is returned as it is. An error
    cell, or a number that has lost digits, raises an `InputError` that starts with `where`.
    """
    if is_error_cell(cell):
        raise InputError(
            f"{where}: the identifier is a spreadsheet's error, {cell}. Correct that cell."
        )
    text = unicodedata.normalize("NFKC", cell).strip()
    if quoted := _KEPT_AS_TEXT.fullmatch(text):
        text = quoted[1] or quoted[2]
    if _THOUSAND_OR_DECIMALS.fullmatch(text):
        raise InputError(
            f"{where}: the identifier {cell} could be {text[:-4]} or {text[:-4]}000. Format the "
            "column as text, without separators or decimals."
        )
    if grouped := _THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    if scientific := _SCIENTIFIC.fullmatch(text):
        first, decimals, exponent = scientific[1], scientific[2] or "", int(scientific[3])
        if len(decimals) < exponent:
            raise InputError(
                f"{where}: a spreadsheet has rounded the identifier {cell}, so its last digits are "
                "lost. Export the table again from its origin, with that column formatted as text."
            )
        text = f"{first}{decimals[:exponent]}.{decimals[exponent:]}0"
    whole = _WHOLE.fullmatch(text)
    return (whole[1].lstrip("0") or "0") if whole else cell

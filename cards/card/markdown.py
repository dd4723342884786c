"""Escaping users' text, so that a Markdown page shows it and never interprets it."""

import re

from ...schemas.text import printable_line

# Entities and not backslashes: the Hub reads a doubled backslash as the start of mathematics.
_ACTIVE = re.compile(
    r"""[\\`*\[\]<>&|~$\#{}@]        # markup anywhere
    | (?<![^\W_])_ | _(?![^\W_])     # an underscore, unless inside a word
    | :(?=//) | (?<=www)\.           # what would become a link
    | ^[-+=] | (?<=\d)[.)](?=\s|$)   # what would start a list or underline a heading
    """,
    re.VERBOSE | re.IGNORECASE,
)


def as_text(value: object) -> str:
    """One line that renders as it reads, in a paragraph, a list or a table's cell."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", printable_line(str(value)))

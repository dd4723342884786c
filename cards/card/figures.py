"""Matplotlib charts, such as ROC curves, in repeatable bytes. `drawing` draws maps and images."""

import io
from contextlib import AbstractContextManager

import matplotlib.style
from matplotlib.figure import Figure


def figure_style() -> AbstractContextManager[None]:
    """A user's own matplotlibrc must not change a dataset's bytes."""
    return matplotlib.style.context(["default", {"font.size": 8, "text.parse_math": False}])


def png_bytes(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with figure_style():
        figure.savefig(buffer, format="png", dpi=90, metadata={"Software": None})
    return buffer.getvalue()

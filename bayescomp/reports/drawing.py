"""Turns a picture into an image, the same whatever the user's matplotlib settings."""

import io
import warnings
from typing import Any

from bayescomp.reports.document import Picture

_STYLE: Any = {
    "font.size": 9.5,
    "axes.edgecolor": "#555555",
    "svg.fonttype": "none",  # the browser sets the text, so that every script has its glyphs
    "svg.hashsalt": "bayescomp",
}


def image(picture: Picture, kind: str) -> bytes | None:
    """Return "svg" or "png" bytes. A figure that fails is a warning, and spares the report."""
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    buffer = io.BytesIO()
    try:
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            layout = ConstrainedLayoutEngine()
            figure = Figure(picture.size, layout=layout)
            picture.draw(figure if picture.whole else figure.add_subplot())
            layout.execute(figure)
            figure.set_layout_engine(None)  # or saving would draw everything twice
            figure.savefig(buffer, format=kind, dpi=150, metadata={"Date": None})
    except Exception as error:
        warnings.warn(f"a figure is left out of the report: {error!r}", stacklevel=1)
        return None
    return buffer.getvalue()

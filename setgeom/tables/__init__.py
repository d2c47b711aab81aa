"""Tables as text: for a terminal, for LaTeX and for Markdown."""

from setgeom.tables.paper import to_latex, to_markdown

__all__ = ["to_latex", "to_markdown"]

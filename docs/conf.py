"""Sphinx settings for the manual."""

project = "setgeom"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme = "alabaster"
html_theme_options = {"description": "The geometry of confidence sets", "page_width": "1100px"}

"""Sphinx's settings for `make docs`. The README is the front page, and its table of pages is the site's menu."""

import re
from importlib.metadata import version as installed_version
from pathlib import Path

project = "swar-pulse"
release = installed_version(project)
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "docs/generated/*.rst"]
exclude_patterns = [".*", "build"]
templates_path = [str(Path(__file__).with_name("_templates"))]
myst_heading_anchors = 3
highlight_language = "text"
smartquotes = False  # quoted values are typed as they stand

html_theme = "furo"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False
html_copy_source = False

default_role = "literal"
autoclass_content = "class"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
numpydoc_show_class_members = False
# Each public name has a docstring, which describes every argument and the result.
numpydoc_validation_checks = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR07", "RT01", "RT03"}


def add_menu(app, docname, source):
    if docname == root_doc:
        manual = source[0].partition("## Manual")[2]
        for part, links in re.findall(r"^\| ([\w ]+) \| (\[.*) \|$", manual, re.MULTILINE):
            pages = "\n".join(re.findall(r"\((\S+\.md)\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def skip_other_libraries(app, kind, name, member, skip, options):
    """What a class inherits from scikit-learn, torch or Gymnasium is in their manuals."""
    definition = getattr(member, "fget", member)
    is_ours = str(getattr(definition, "__module__", "")).startswith(("pulse.", "swar."))
    return skip or not is_ours


def setup(app):
    app.connect("autodoc-skip-member", skip_other_libraries)
    app.connect("source-read", add_menu)

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("docs/**/*.md"))


def tokens(page):
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n\n".join("".join(cell["source"]) for cell in cells)
    return MarkdownIt().enable("table").parse(text)


def links(page):
    """Each local link, as a path and an anchor."""
    for child in (child for token in tokens(page) for child in token.children or ()):
        if (target := child.attrGet("href") or child.attrGet("src")) is not None:
            url = urlsplit(target)
            if not url.scheme:
                yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub derives them from the headings."""
    found = tokens(page)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page",
    [*sorted(ROOT.glob("*.md")), *PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_links_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@pytest.mark.parametrize(
    ("index", "folder"), [("README.md", "docs"), ("docs/internals/README.md", "docs/internals")]
)
def test_a_readme_leads_to_every_page(index, folder):
    linked = {ROOT / index, *(path for path, _ in links(ROOT / index))}
    assert [page.name for page in ROOT.glob(f"{folder}/*.md") if page not in linked] == []

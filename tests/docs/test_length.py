from pathlib import Path

ROOT = Path(__file__).parents[2]
MOST_WORDS = 17_960


def test_the_users_manual_stays_short():
    """Make room by merging what overlaps, or by moving contributors' material to docs/internals."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    words = {page.name: len(page.read_text("utf-8").split()) for page in pages}
    assert sum(words.values()) <= MOST_WORDS, words

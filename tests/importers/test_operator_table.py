from scripts.operator_table import pages


def test_the_pages_are_up_to_date():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run: python scripts/operator_table.py"

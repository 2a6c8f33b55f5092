"""The outside models that are shaped like public bug reports."""

import pytest

from benchmarks import reported


@pytest.mark.slow
@pytest.mark.parametrize("name", reported.cases() if reported.FOLDER.is_dir() else ["absent"])
def test_a_reported_model_is_right_by_default(shared, tmp_path, name):
    findings = reported.judge(reported.cases()[name], tmp_path)
    assert [finding.text for finding in findings if not finding.passed] == []

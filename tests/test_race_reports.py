"""`make test-races` is worth something only if a race gets reported."""
import pytest

from support.harness import SANITIZE


@pytest.mark.concurrent
@pytest.mark.skipif(SANITIZE != "thread", reason="needs ThreadSanitizer")
def test_a_race_is_reported_though_nobody_looks_at_the_program(judder, race_reports):
    judder.record(judder.build("planted_race.c", packages=["judder-kit"]), flags=["--no-sample"], status=None)
    [report] = race_reports.iterdir()
    assert "data race" in report.read_text()
    report.unlink()

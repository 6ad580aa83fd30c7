"""A wait that fails says enough to be understood from a CI log."""

import pytest

from tests.support.cluster import eventually


def test_it_says_what_it_waited_for_and_what_it_last_saw():
    def phase():
        return "Pending"

    with pytest.raises(AssertionError) as raised:
        eventually(lambda: phase() == "Ready", seconds=0)
    assert 'phase() == "Ready"' in str(raised.value)
    assert "phase() returned 'Pending'" in str(raised.value)

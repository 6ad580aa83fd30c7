"""The molecule scenario that needs no pods."""

from tests.support.make import make


def test_the_default_scenario_passes_and_is_idempotent(tmp_path):
    output = make("molecule", env={"MOLECULE_EPHEMERAL_DIRECTORY": tmp_path})

    assert "idempotence: Executed: Successful" in output
    assert "verify: Executed: Successful" in output
    assert not (tmp_path / "cluster").exists()

"""The order in which the workers get the files. A long file that came last would leave all workers but one idle."""

LONGEST_FIRST = [
    "pods/test_feast_versions.py",
    "pods/test_shared_stores.py",
    "pods/test_backups",
    "pods/test_releases.py",
    "pods/test_plain_store.py",
    "pods/test_smallest_store.py",
    "pods/test_release_operator.py",
    "pods/test_waves.py",
    "pods/test_tokens.py",
    "pods/test_quickstart.py",
    "pods/test_init_script.py",
    "pods/test_release_manual.py",
    # Only one operator can run at a time, so the fleet's turn comes when the runtime's tests have ended.
    "operator/test_runtime.py",
    "operator/test_tenants.py",
    "operator/test_walks.py",
    "operator/test_other_peoples_things.py",
    "operator/test_wanted_and_deployed.py",
    "operator/test_upgrade.py",
    "operator/test_fleet.py",
    "operator/test_takeover.py",
    "operator/test_cases.py",
    "releases/test_oracle.py",
    "releases/test_real_feast.py",
    "integration/test_playbook.py",
    "integration/test_recordings.py",
    "integration/faults/",
    "integration/",
]


def rank(item):
    """Files that are not listed come last."""
    places = (place for place, start in enumerate(LONGEST_FIRST) if item.nodeid.startswith(f"tests/{start}"))
    return next(places, len(LONGEST_FIRST))

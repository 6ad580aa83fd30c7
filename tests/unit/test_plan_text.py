"""Plans in the words of Feast 0.66."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._commands.job_request import registry_differs

END = "\nNo changes to infrastructure\n"


def source(seconds, uri="drivers.parquet"):
    meta = f"meta {{\n  created_timestamp {{\n    seconds: {seconds}\n  }}\n}}\n"
    return f'type: BATCH_FILE\nfile_options {{\n  uri: "{uri}"\n}}\nname: "a -> b"\n{meta}'


def updated(name="drivers", **properties):
    return f"Updated feature view {name}\n" + "".join(
        f"\t{key}: {old} -> {new}\n" for key, (old, new) in properties.items()
    )


RESTAMPED = source(1), source(2)


@pytest.mark.parametrize(
    ("plan", "differs"),
    [
        ("No changes to registry", False),
        ("No changes to registry\nCreated sqlite table features_drivers\n", False),
        (updated(batch_source=RESTAMPED), False),
        (updated(batch_source=RESTAMPED, stream_source=RESTAMPED) + updated("riders", batch_source=RESTAMPED), False),
        (updated(batch_source=(source(1), source(2, "other.parquet"))), True),
        (updated(batch_source=(source(1), source(2) + 'owner: "me"\n')), True),
        (updated(batch_source=RESTAMPED, online=(True, False)), True),
        (updated(description=("", "new")), True),
        (updated(description=("old", "")), True),
        (updated(batch_source=RESTAMPED) + "Deleted on demand feature view rates\n", True),
        ("Created entity rider\n", True),
        ("Something that a later Feast says", True),
    ],
)
def test_only_a_real_difference_counts(plan, differs):
    assert registry_differs(f"No project found in the repository.\n{plan}{END}") == differs

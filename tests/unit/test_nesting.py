"""JSON that is nested deeper than Python can follow."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.feastops.k8s.plugins.module_utils._input.limits import is_deeper, read_folded, unfolded

TEXT = st.text('[]{}"\\aé')
DATA = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=20)


def depth(node):
    if not isinstance(node, dict | list):
        return 0
    return 1 + max(map(depth, node.values() if isinstance(node, dict) else node), default=0)


def compact(data):
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False)


@given(DATA, st.integers(0, 5))
def test_depth_is_measured_whatever_the_strings_hold(data, levels):
    assert is_deeper(compact(data), levels) == (depth(data) > levels)


@given(DATA, st.sampled_from([0, 60, 93, 94, 95, 96, 500, 9000]))
def test_any_depth_is_read_and_written_back_unchanged(data, levels):
    text = f"[{compact(data)},{'[' * levels}{compact(data)}{']' * levels},{compact(data)}]"
    read = read_folded(text)
    assert (read[0], read[2]) == (data, data)
    assert depth(read) == min(96, 1 + levels + depth(data))
    assert unfolded(compact(read)) == text


@pytest.mark.parametrize("text", ["[" * 5000, "[" * 5000 + "]" * 4990, "[" * 5000 + "]" * 5001])
def test_deep_text_that_is_cut_short_is_no_json(text):
    with pytest.raises(json.JSONDecodeError):
        read_folded(text)

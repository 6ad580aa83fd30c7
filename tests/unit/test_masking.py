"""What is left of a container's output."""

from types import SimpleNamespace

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._observe.diagnosis import LOG_LINES, log_end
from ansible_collections.feastops.k8s.plugins.module_utils._observe.masking import mask, readable, secret_values
from tests.support.manifests import SHARED_STORES, secret, store
from tests.support.modules import config_text, pod_of, render


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("auth failed for canary-p@ss", "auth failed for ***"),
        ("GET /?key=canary-p%40ss", "GET /?key=***"),
        ("postgresql://feast:unknown@db/feast", "postgresql://feast:***@db/feast"),
        ("redis:6379,password=unknown,ssl=true", "redis:6379,password=***,ssl=true"),
        ("[input_value='canary-p...', input_type=str]", "[input_value=***, input_type=str]"),
        ("canary-\x1b[1mp@ss", "***"),
        ("10%\r50%\r100%\r\ndone", "100%\ndone"),
    ],
)
def test_secrets_colours_and_progress_bars_go(text, shown):
    assert mask(readable(text), {"canary-p@ss"}) == shown


@pytest.mark.parametrize(
    "settings",
    [
        "connection_string: r:6379,password=Zx9&canary;canary,ssl=true",
        "connection_string: r:6379,ssl_password=canary",
        "connection_string: r:6379,access_key=canary",
        """password: "*it's-canary\"""",
        "password: canary\nother: {password: {}}",
        "password: cänary-canary",
    ],
)
def test_a_printed_configuration_shows_no_part_of_a_password(settings):
    objects = render(store(SHARED_STORES), secret(redis=settings, sql="path: x"))
    rendered = SimpleNamespace(get=lambda ref: objects[f"Secret/{ref.name}"])
    values = secret_values(rendered, "default", pod_of(objects["Deployment/feast-demo"]))
    assert "canary" in config_text(objects)
    assert "canary" not in mask(config_text(objects), values)


def test_a_message_ends_with_the_last_lines_only():
    lines = log_end("\n".join(map(str, range(100))) + "\n").splitlines()

    assert (len(lines), lines[-1]) == (LOG_LINES + 1, "    99")
    assert log_end("\n") == ""

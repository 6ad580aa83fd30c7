"""The manual's code blocks."""

import re
import subprocess
import textwrap

from tests.support.modules import leaks
from tests.support.paths import ROOT


def snippets(page, language="yaml"):
    text = (ROOT / "docs" / page).read_text()
    return [textwrap.dedent(block) for block in re.findall(f"```{language}\n(.*?) *```", text, re.DOTALL)]


def follow(commands, printed, folder, env, *, fails=False):
    """Run a block of commands, and check that they print each line that the page shows."""
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{commands}"], cwd=folder, env=env, input="", capture_output=True, text=True
    )
    output = " ".join(done.stdout.split())
    assert (done.returncode != 0) == fails, done.stdout[-4000:]
    assert [line for line in printed.splitlines() if line not in output] == [], done.stdout[-4000:]
    assert not leaks(done.stdout)

"""A job template, started through ansible-runner as AWX starts it."""

import base64
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import yaml

from tests.support.modules import ansible_environment
from tests.support.paths import ROOT

DATA = yaml.safe_load((ROOT / "awx" / "templates.yml").read_text())
TEMPLATES = {template["name"].removeprefix("Feast: "): template for template in DATA["feast_awx_templates"]}


def credential(space):
    """What AWX's bearer-token credential sets, for a new account with a cluster admin's rights."""
    space.kubectl("create", "serviceaccount", "awx")
    account = f"--serviceaccount={space.name}:awx"
    space.kubectl("create", "clusterrolebinding", f"{space.name}-awx", "--clusterrole=cluster-admin", account)
    cluster = yaml.safe_load(space.kubectl("config", "view", "--flatten", "--minify"))["clusters"][0]["cluster"]
    ca_cert = space.kube.cluster.directory / f"{space.name}-ca.crt"
    ca_cert.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    return {
        "K8S_AUTH_HOST": cluster["server"],
        "K8S_AUTH_API_KEY": space.kubectl("create", "token", "awx").strip(),
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": ca_cert,
    }


def launch(name, variables, folder, /, *, fails=False, artifacts=None, **answers):
    """Unanswered questions get their defaults, as in AWX's form. `artifacts` are those of earlier jobs."""
    template = TEMPLATES[name]
    questions = {question["variable"]: question for question in template["survey_spec"]["spec"]}
    given = {f"featurestore_{variable}": answer for variable, answer in answers.items()}
    assert given.keys() <= questions.keys()
    survey = {variable: given[variable] if variable in given else it["default"] for variable, it in questions.items()}

    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "awx" / "project", folder / "project")
    (folder / "env").mkdir()
    lines = [f"{variable}: !unsafe {json.dumps(answer)}\n" for variable, answer in survey.items()]
    extra = template.get("extra_vars", {}) | (artifacts or {})
    lines += [f"{variable}: {json.dumps(value)}\n" for variable, value in extra.items()]
    (folder / "answers.yml").write_text("".join(lines))
    flags = ["--check"] * (template["job_type"] == "check") + ["--diff"] * template["diff_mode"]
    (folder / "env" / "cmdline").write_text(" ".join([*flags, "-e", f"@{folder / 'answers.yml'}"]))

    env = ansible_environment(variables | {"HOME": folder})
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    del env["KUBECONFIG"]
    command = [Path(sys.executable).with_name("ansible-runner"), "run", folder, "-p", template["playbook"], "-i", "job"]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    events = [json.loads(path.read_text()) for path in (folder / "artifacts" / "job" / "job_events").glob("*.json")]
    (stats,) = (event for event in events if event["event"] == "playbook_on_stats")
    return SimpleNamespace(
        output=done.stdout, events=json.dumps(events), artifacts=stats["event_data"]["artifact_data"]
    )

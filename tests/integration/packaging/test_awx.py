"""The job templates, through the runner that AWX uses."""

import yaml

from tests.support.awx import DATA, TEMPLATES, credential, launch
from tests.support.awx_api import serving
from tests.support.manifests import SHARED_STORES, secret
from tests.support.modules import leaks, playbook
from tests.support.paths import ROOT


def test_the_templates_plan_deploy_report_on_and_remove_a_store(space, tmp_path):
    def run(name, /, **answers):
        job = launch(name, variables, tmp_path / "job", namespace=space.name, **answers)
        assert not leaks(job.events)
        assert variables["K8S_AUTH_API_KEY"] not in job.events
        return job

    variables = credential(space)
    overrides = yaml.safe_dump({"services": {**SHARED_STORES["services"], "podAnnotations": {"note": "{{ 7*7 }}"}}})
    (failed,) = run("deploy", overrides=overrides, wait="false", fails=True).artifacts["featurestore_report"]
    assert (failed["phase"], failed["changes"]) == ("Failed", [])

    space.create(secret())
    plan = run("plan", overrides=overrides)
    assert f"after: Deployment {space.name}/feast-demo" in plan.output
    assert space.get("Deployment") is None

    (deployed,) = run("deploy", overrides=overrides, wait="false").artifacts["featurestore_report"]
    assert [deployed] == plan.artifacts["featurestore_report"]
    assert "created Deployment feast-demo" in deployed["changes"]
    assert deployed["endpoints"] == {"onlineStore": f"feast-demo-online.{space.name}.svc.cluster.local:80"}
    assert space.get("Deployment")["spec"]["template"]["metadata"]["annotations"] == {"note": "{{ 7*7 }}"}

    assert run("status").artifacts["featurestore_report"] == [{**deployed, "changes": []}]
    assert run("remove", name="demo").artifacts["featurestore_report"][0]["phase"] == "Absent"
    assert space.get("Deployment") is None


def test_the_surveys_and_the_workflow_are_well_formed():
    for template in TEMPLATES.values():
        assert (ROOT / "awx" / "project" / template["playbook"]).is_file()
        assert template["survey_spec"].keys() == {"name", "description", "spec"}
        for question in template["survey_spec"]["spec"]:
            assert {"type", "question_name", "variable"} <= question.keys()
            assert isinstance(question["required"], bool)
    for workflow, steps in (("workflow", ("plan", "deploy")), ("restore_workflow", ("plan a restore", "restore"))):
        nodes, (plan, change) = DATA[f"feast_awx_{workflow}"]["nodes"], map(TEMPLATES.get, steps)
        assert [node.get("success_nodes") for node in nodes] == [*([node["identifier"]] for node in nodes[1:]), None]
        assert [node.get("unified_job_template") for node in nodes] == [plan["name"], None, change["name"]]
        assert (plan["job_type"], plan["survey_spec"]) == ("check", change["survey_spec"])


def test_the_playbook_creates_the_templates_and_the_linked_workflow_and_may_run_again():
    with serving() as awx:
        env = {
            "CONTROLLER_HOST": awx.url,
            "CONTROLLER_OAUTH_TOKEN": "t",
            "ANSIBLE_COLLECTIONS_PATH": ROOT / ".cache/bench",
        }
        runs = [playbook(ROOT / "awx" / "create_templates.yml", env=env) for _ in range(2)]

    assert [bool(run.changed) for run in runs] == [True, False]
    assert {it["name"]: it["survey"] for it in awx.all("job_templates")} == {
        it["name"]: it["survey_spec"] for it in TEMPLATES.values()
    }
    nodes = {it["identifier"]: it for it in awx.all("workflow_job_template_nodes")}
    assert {name: [awx.items[to]["identifier"] for to in it["success_nodes"]] for name, it in nodes.items()} == {
        "plan": ["approve"],
        "approve": ["deploy"],
        "deploy": [],
        "plan-restore": ["approve-restore"],
        "approve-restore": ["restore"],
        "restore": [],
    }
    assert [awx.items[it["unified_job_template"]]["name"] for it in nodes.values()] == [
        "Feast: plan",
        "Deploy what the plan shows",
        "Feast: deploy",
        "Feast: plan a restore",
        "Restore what the plan shows",
        "Feast: restore",
    ]

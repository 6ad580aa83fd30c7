"""What reviewers and the playbook `status` learn of releases, and the Role that can preview one."""

import re

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._commands import probe
from tests.support.cluster import eventually
from tests.support.features import view
from tests.support.manifests import extensions, services
from tests.support.modules import changes, leaks
from tests.support.paths import EXAMPLES
from tests.support.pod_faults import ending, hanging, reporting
from tests.support.projects import WIDER
from tests.support.releases import ADDED
from tests.support.releasing import only
from tests.support.reports import blocks, entries, headings, report_of
from tests.support.samples import share

ROLE = EXAMPLES / "reviewing" / "role.yaml"


def fail_once(space, cron_job):
    """Start a run as its schedule would, and wait until that has failed."""
    space.kubectl("create", "job", "due", f"--from=cronjob/{cron_job}")
    started = {"status": {"lastScheduleTime": space.get("Job", "due")["metadata"]["creationTimestamp"]}}
    space.kube.client.patch(space.ref("CronJob", cron_job), started, "status")
    space.kubectl("wait", "job/due", "--for=condition=Failed", "--timeout=120s")


def test_a_plan_that_lacks_consent_still_tells_all_and_its_lines_are_enough(new):
    project = new()
    project.release(view(), view("old"), view("older"), view("moved"))
    moved = view("moved").replace("source=source", "source=other")
    other = 'other = FileSource(name="other", path="./drivers.parquet", timestamp_field="event_timestamp")\n'

    refused = project.step("plan", WIDER, view("fresh"), other, moved, allow_deletion=["older"], fails=True)
    consents = yaml.safe_load("\n".join(refused["consents"]))
    allowed = project.step("plan", allow_deletion=consents["allowDeletion"], allow_rebuild=consents["allowRebuild"])

    assert consents == {"allowDeletion": ["old", "older"], "allowRebuild": ["moved"]}
    assert allowed["consents"] == []
    for report in (refused, allowed):
        assert report["losses"] == ["feature view old", "feature view older", "the rows of view moved"]
        assert sorted(report["fills"]) == [
            f"{it}, from 2025-01-01" for it in (f"column {ADDED}", "view fresh", "view moved")
        ]
        assert report["notes"][0] == "changed modules: features.py"


@only("playbook")
def test_the_role_previews_a_release_and_needs_each_of_its_rights(runner, site, kubelet, good):
    space, client = runner.space, runner.space.kube.client
    # Two revisions and a new setting, so that the preview reads the history and copies the Job's inputs.
    runner.release(site.released(site.push()))
    manifest = site.released("main", extensions(featureStoreYaml={"coerce_tz_aware": True}))
    site.push()
    space.kubectl("apply", "-f", ROLE)
    token = space.kubectl("create", "token", "feast-preview").strip()
    rules = space.get("Role", "feast-preview")["rules"]
    rights = [(rule["apiGroups"][0], it, verb) for rule in rules for it in rule["resources"] for verb in rule["verbs"]]

    def grant(granted):
        narrow = [{"apiGroups": [group], "resources": [it], "verbs": [verb]} for group, it, verb in granted]
        marker = {"apiGroups": ["example.com"], "resources": [f"version-{next(versions)}"], "verbs": ["get"]}
        client.patch(space.ref("Role", "feast-preview"), {"rules": [*narrow, marker]})
        action = {"namespace": space.name, "group": "example.com", "resource": marker["resources"][0], "verb": "get"}
        eventually(lambda: space.kube.allows(space.name, "feast-preview", action))

    def preview(**options):
        return space.deploy(manifest, **{**runner.proxy.options, "check": True, "fails": None, **options})

    versions = iter(range(100))
    grant(rights)
    plan = kubelet.script("plan", reporting(changes=["create feature view fresh"], fills=["view fresh, from 2025"]))
    before = space.names("Secret")
    whole, narrow = preview(), preview(api_key=token)

    assert not narrow.get("failed"), narrow["msg"]
    assert [it for it in changes(whole) if it not in changes(narrow)] == []
    found = entries(report_of(narrow))
    assert found["Definitions and modules"] == ["create feature view fresh"]
    assert found["Feast's settings"] == ["coerce_tz_aware: not set -> true"]
    assert (found["Fills"], found["Restarts"]) == (["view fresh, from 2025"], ["the pods of Deployment feast-demo"])
    eventually(lambda: (space.names("Job"), space.names("Secret")) == ([], before))

    first = manifest | {"metadata": {"name": "new"}}
    assert preview(api_key=token, definition=first, fails=False)["stores"][0]["definitions"]

    spare = []
    for right in share(rights, 0, range(8)):
        grant(it for it in rights if it != right)
        messages = (preview(api_key=token, definition=it).get("msg", "") for it in (manifest, first))
        if not any(f'cannot {right[2]} resource "{right[1]}"' in it for it in messages):
            spare.append(right)
    assert spare == []

    plan.lift()
    grant(rights)
    password = site.online["connection_string"].partition("password=")[2]
    kubelet.script("plan", reporting(error="it would delete", consents=['allowDeletion: ["a:b"]'], losses=[password]))
    refused = report_of(preview(api_key=token))
    assert headings(refused)[1].endswith("needs consent")
    consent = blocks(refused)["To consent, add under `spec.extensions`"]
    assert yaml.safe_load(consent) == {"release": {"allowDeletion": ["a:b"]}}
    assert entries(refused)["Deletions (planned)"] == ["***"]


@only("playbook")
def test_status_shows_the_releases_the_feast_that_serves_and_a_failed_jobs_log(runner, site, kubelet, monkeypatch):
    monkeypatch.setattr(probe, "run_in_pod", lambda *_where, **_given: {"views": []})  # This kubelet has no exec.
    space = runner.space
    scheduled = extensions(jobs=[{"name": "fill", "schedule": "0 0 29 2 *", "args": ["materialize-incremental"]}])
    older = extensions(image="quay.io/feastdev/feature-server:0.66.0")
    runner.release(site.released(first := site.push(), scheduled, older))
    kubelet.script("apply", reporting(error="a check has failed", feast_version="0.69.0"), times=1)
    runner.release(site.released(second := site.push(), scheduled), "Failed")

    def status(**options):
        return space.info(**runner.proxy.options, name="demo", **options)

    runner.reach(site.released(second, scheduled), rolling := kubelet.script("serve", hanging))
    during = status()["stores"][0]["status"]["feastVersion"]
    rolling.lift()
    runner.release(site.released(second, scheduled))
    assert (during, status()["stores"][0]["status"]["feastVersion"]) == ("0.66.0", "0.69.0")

    well = "\n".join(status(strict=True)["summary"])
    kubelet.script("other", ending(1, f"Traceback\n  at {site.online['connection_string']}\nValueError: no table\n"))
    fail_once(space, "feast-demo-fill")
    lines = status()["summary"]

    history = re.findall(r" ago +(\w+) +\w{12} +(\w{40}) +(\S+) +\S+feature-server", well)
    assert history == [("Released", second, "-"), ("Failed", second, "0.69.0"), ("Released", first, "-")]
    start = lines.index("        Traceback")
    assert (lines[start + 1].split()[0], lines[start + 2]) == ("at", "        ValueError: no table")
    assert "the scheduled job fill did not succeed" in (message := status(strict=True, fails=True)["msg"])
    assert not leaks(message + str(lines))


@only("playbook")
def test_status_masks_the_servers_passwords_in_the_log_of_a_job_that_works_in_their_pod(runner, site, kubelet):
    cron = {"schedule": "0 0 29 2 *", "jobSpec": {"backoffLimit": 0}, "containerConfigs": {"commands": ["feast plan"]}}
    runner.finish(site.plain(site.push(), services(runFeastApplyOnInit=False), {"cronJob": cron}))
    password = site.online["connection_string"].partition("password=")[2]
    kubelet.script(lambda pod: pod.job == "due", ending(1, f"ValueError: cannot log in with {password}\n"))
    fail_once(runner.space, "feast-demo")

    (job,) = runner.space.info(**runner.proxy.options, name="demo")["stores"][0]["jobs"]

    assert job["failure"].endswith("ValueError: cannot log in with ***")

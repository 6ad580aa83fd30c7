"""As much of AWX's API as its own collection needs to create templates and a workflow. Any other route is 404."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

LINKS = {
    "job_templates": ("credentials", "labels", "instance_groups"),
    "workflow_job_templates": ("labels",),
    "workflow_job_template_nodes": ("success_nodes", "failure_nodes", "always_nodes"),
    "workflow_approval_templates": (),
}
GIVEN = {"organizations": "Default"} | dict.fromkeys(
    ("inventories", "projects", "credentials", "execution_environments"), "Feast"
)


class Awx:
    def __init__(self):
        self.items, self.url = {}, ""
        for kind, name in GIVEN.items():
            self.add(kind, {"name": name, "organization": 1})

    def all(self, kind):
        kinds = ("job_templates", "workflow_job_templates") if kind == "unified_job_templates" else (kind,)
        return [item for item in self.items.values() if item["kind"] in kinds]

    def add(self, kind, fields):
        number = len(self.items) + 1
        url = f"/api/v2/{kind}/{number}/"
        links = {link: [] for link in LINKS.get(kind, ())}
        related = {name: f"{url}{name}/" for name in (*links, "survey_spec")}
        own = {"id": number, "kind": kind, "type": kind[:-1], "url": url, "related": related, "summary_fields": {}}
        if kind == "job_templates":  # It takes its organization from its project.
            own["organization"] = self.items[fields["project"]]["organization"]
        self.items[number] = {**fields, **own, **links}
        return self.items[number]

    def answer(self, method, path, query, body):
        match method, *path.strip("/").split("/")[2:]:
            case "GET", kind if kind in (*LINKS, *GIVEN, "unified_job_templates"):
                return page([it for it in self.all(kind) if all(str(it.get(key)) == text for key, text in query)])
            case "POST", kind if kind in LINKS:
                return 201, self.add(kind, body)
            case _, kind, number, *below if self.items.get(int(number), {}).get("kind") == kind:
                return self._of_item(method, self.items[int(number)], "".join(below), body)
        return 404, {"detail": "Not found."}

    def _of_item(self, method, item, below, body):
        if not below:
            item |= body
            return 200, item
        if below == "survey_spec":
            item["survey"] = body or item.get("survey", {})
            return 200, item["survey"]
        if below == "create_approval_template" and item["kind"] == "workflow_job_template_nodes":
            approval = self.add("workflow_approval_templates", body)
            item["unified_job_template"], item["related"]["unified_job_template"] = approval["id"], approval["url"]
            return 201, approval
        if below not in LINKS[item["kind"]]:
            return 404, {"detail": "Not found."}
        if method == "GET":
            return page([self.items[number] for number in item[below]])
        item[below].append(body["id"])
        return 204, None


def page(items):
    return 200, {"count": len(items), "next": None, "results": items}


@contextmanager
def serving():
    awx = Awx()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address, size = urlsplit(self.path), int(self.headers.get("Content-Length") or 0)
            body = json.loads(self.rfile.read(size) or "{}")
            code, answer = awx.answer(self.command, address.path, parse_qsl(address.query), body)
            self.send_response(code)
            self.send_header("X-API-Product-Name", "AWX")
            self.send_header("X-API-Product-Version", "24.6.1")
            self.end_headers()
            self.wfile.write(b"" if answer is None else json.dumps(answer).encode())

        do_POST = do_PATCH = do_GET  # noqa: N815 - The server looks for these names.

        def log_message(self, *_arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        awx.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield awx
        finally:
            server.shutdown()

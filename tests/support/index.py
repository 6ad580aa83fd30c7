"""A Python package index with made-up wheels, which a test serves on loopback or from a pod."""

import base64
import hashlib
import io
import threading
import zipfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, version, code="", needs=(), files=None):
    """Return the file name and the contents of a wheel, whose one module has `VERSION` and that code."""
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    contents = {
        f"{name}.py": f"VERSION = {version!r}\n{code}",
        **(files or {}),
        f"{info}/METADATA": "".join(f"{it}\n" for it in (*metadata, *(f"Requires-Dist: {it}" for it in needs))),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*contents, f"{info}/RECORD"))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in contents.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-py3-none-any.whl", buffer.getvalue()


def page(files):
    """Return a project's page of the simple API, for its files by name."""
    links = (f'<a href="{name}#sha256={hashlib.sha256(it).hexdigest()}">{name}</a>' for name, it in files.items())
    return "\n".join(links)


class Index:
    """A context manager. It asks for its password, and notes the paths that it is asked for."""

    PASSWORD = "canary-index-pw"

    def __init__(self):
        self.files, self.asked, self.is_down = {}, [], False
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = index._answer(self.path, self.headers.get("Authorization"))
                self.send_response(status)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            def do_HEAD(self):
                self.do_GET()

            def do_CONNECT(self):
                index.asked.append(self.path)
                self.send_error(HTTPStatus.NOT_IMPLEMENTED)

            def log_message(self, *_arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://team:{self.PASSWORD}@127.0.0.1:{self._server.server_port}/"

    def publish(self, *arguments, **keywords):
        name, content = wheel(*arguments, **keywords)
        self.files[name] = content
        return name

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, authorization):
        self.asked.append(path)
        if self.is_down:
            return HTTPStatus.SERVICE_UNAVAILABLE, b""
        if authorization != "Basic " + base64.b64encode(f"team:{self.PASSWORD}".encode()).decode():
            return HTTPStatus.UNAUTHORIZED, b""
        project, _slash, name = path.lstrip("/").partition("/")
        files = {it: content for it, content in self.files.items() if it.startswith(project.replace("-", "_") + "-")}
        body = files.get(name) if name else page(files).encode()
        return (HTTPStatus.OK, body) if body else (HTTPStatus.NOT_FOUND, b"")

"""A stand-in for the Hub on this machine, for its real client."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

COMMIT = "c0" * 20


class _Hub(BaseHTTPRequestHandler):
    """Serves `files` by their paths, with the headers that the client reads."""

    def do_HEAD(self):
        content = self.server.files.get(self.path.partition("?")[0])
        self.send_response(404 if content is None else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("ETag", f'"{hashlib.sha256(content or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content or b""

    def do_GET(self):
        content = self.do_HEAD()
        self.server.downloads += bool(content) and not self.path.startswith("/api/")
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def local_hub(folder, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.files, server.downloads, server.url = {}, 0, f"http://127.0.0.1:{server.server_port}"
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("FOICE_CACHE", str(folder / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def publish(hub, name, folder):
    """Make the folder's files a repository."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    tree = [
        {"type": "file", "path": file, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for file, data in files.items()
    ]
    described = json.dumps({"id": name, "sha": COMMIT}).encode()
    hub.files |= {f"/api/models/{name}{ending}": described for ending in ("", "/revision/main")}
    hub.files[f"/api/models/{name}/tree/{COMMIT}"] = json.dumps(tree).encode()
    hub.files |= {f"/{name}/resolve/{COMMIT}/{file}": data for file, data in files.items()}

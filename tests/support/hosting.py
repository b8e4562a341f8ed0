"""The plainest of static hosts, on loopback: a site under a sub-path, with no compression and no extra headers."""

import contextlib
import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

SUB_PATH = "/a%20class/collviz/"


class _Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return super().translate_path(path.removeprefix(SUB_PATH) if path.startswith(SUB_PATH) else "missing")

    def copyfile(self, source, target):
        with contextlib.suppress(ConnectionError):
            super().copyfile(source, target)
        self.server.sent.append((self.path.removeprefix(SUB_PATH), source.tell()))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def hosted(folder):
    """Yields the server. `address` is the site's, and `sent` has the name and bytes of each file served."""
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, directory=folder)) as server:
        server.address, server.sent = f"http://127.0.0.1:{server.server_port}{SUB_PATH}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

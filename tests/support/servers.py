"""HTTP and XRootD servers for the tests. All listen on loopback alone."""

import os
import re
import shutil
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

DROP = "drop"  # as an answer: the connection is reset


class Handler(SimpleHTTPRequestHandler):
    """Serves `server.folder`, with ranges. `server.answer(path)` may give a status or `DROP`."""

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server, self.directory = self.server, str(self.server.folder)
        server.asked.append(self.path)
        server.logins.add(self.headers["Authorization"])
        answer, path = server.answer(self.path), Path(self.translate_path(self.path))
        if answer == DROP:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif isinstance(answer, tuple):
            self._send(*answer)
        elif answer:
            self.send_error(answer)
        elif path.is_file():
            self._send_file(path)
        else:
            super().do_GET()

    def _send_file(self, path):
        server, content = self.server, path.read_bytes()
        headers = {"ETag": f'"{path.stat().st_ctime_ns}"'} if server.has_tags else {}
        span = server.has_ranges and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if span:
            start, stop = int(span[1]), min(int(span[2]) + 1, len(content))
            if server.states_ranges:
                headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
            content = content[start:stop]
        self._send(206 if span else 200, headers, content)

    def _send(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            content = content[: max(self.server.limit - self.server.sent, 0)]
            self.server.sent += len(content)
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def http_server(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.answer = folder, lambda path: None
        server.has_ranges = server.states_ranges = server.has_tags = True
        server.asked, server.logins, server.sent, server.limit = [], set(), 0, 10**12
        server.url = f"http://127.0.0.1:{server.server_port}"
        with _serving(server):
            yield server


@contextmanager
def _serving(server):
    server.handle_error, server.daemon_threads = lambda *_: None, True
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}).start()
    try:
        yield
    finally:
        server.shutdown()


@contextmanager
def public_folder():
    """One that any user may use, since XRootD does not run as root."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextmanager
def xrootd_server(folder):
    """The process of a data server, whose ``/store`` is that of `folder`."""
    if not shutil.which("xrootd"):
        pytest.skip("the XRootD server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as listener, public_folder() as own:
        port, user = listener.getsockname()[1], "nobody" if os.getuid() == 0 else None
        (own / "config").write_text(
            f"all.export /store r/o\noss.localroot {folder}\n"
            f"all.adminpath {own}\nall.pidpath {own}\n"
        )
        # Handed a socket, as by systemd, the server listens on loopback alone.
        command = (
            f"LISTEN_FDS=1 LISTEN_PID=$$ exec xrootd -p {port} -c config -l log 3<&0 </dev/null"
        )
        options = {"cwd": own, "user": user, "stdin": listener, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["sh", "-c", command], **options) as server:
            listener.close()
            try:
                for _ in range(600):
                    if any("initialization completed" in p.read_text() for p in own.glob("log")):
                        break
                    time.sleep(0.05)
                server.folder, server.port = folder, port
                server.url = f"root://127.0.0.1:{port}//store"
                yield server
            finally:
                server.kill()


class Redirection(socketserver.StreamRequestHandler):
    """The part of XRootD's protocol that a redirector needs.

    A real one has a `cmsd` beside each data server, and that listens on every interface.
    """

    PROTOCOL, LOGIN, LOCATE, REDIRECT, VERSION = 3006, 3007, 3027, 4004, 0x400

    def handle(self):
        self.rfile.read(20)
        self._send(0, 0, struct.pack(">ii", self.VERSION, 0))
        while head := self.rfile.read(24):
            stream, request, length = struct.unpack(">HH16xi", head)
            self._send(stream, *self._answer(request, self.rfile.read(length)))

    def _answer(self, request, argument):
        servers = self.server.data_servers
        if request == self.PROTOCOL:
            return 0, struct.pack(">ii", self.VERSION, 2)
        if request == self.LOGIN:
            return 0, bytes(16)
        self.server.asked.append(argument.decode())
        if request == self.LOCATE:
            return 0, " ".join(f"Sr127.0.0.1:{own.port}" for own in servers).encode() + b"\0"
        path = argument.decode().partition("?")[0].lstrip("/")
        chosen = next((own for own in servers if (own.folder / path).exists()), servers[0])
        return self.REDIRECT, struct.pack(">i", chosen.port) + b"127.0.0.1"

    def _send(self, stream, status, content):
        self.wfile.write(struct.pack(">HHi", stream, status, len(content)) + content)


@contextmanager
def xrootd_redirector(*data_servers):
    """It sends each request to the first of its `data_servers` that has the path."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Redirection) as server:
        server.data_servers, server.asked = list(data_servers), []
        server.url = f"root://127.0.0.1:{server.server_address[1]}//store"
        with _serving(server):
            yield server

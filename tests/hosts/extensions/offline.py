"""Run a real host where it can reach nothing but a scripted model.

The host gets a network namespace with only loopback. Run as a script in there, this file opens the
model's port, hands the listening socket out to the test, and runs the host. It is also the first process
of a namespace of their own, so that a host's daemons end with it.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8642
MODEL_URL = f"http://127.0.0.1:{PORT}"
TIMEOUT = 240
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@contextmanager
def started(command, model, *, env, cwd, terminal=None):
    """The host's process. `model(path, body)` answers with a JSON object, or a list of stream events.

    It talks through pipes, and is waited for. On a `terminal`, which is a descriptor, it is killed instead.
    """
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] * (os.geteuid() != 0)
    ours, theirs = socket.socketpair()
    with ours, theirs, (cwd.parent / "stderr.txt").open("a") as errors:
        process = subprocess.Popen(
            [*unshare, sys.executable, "-I", __file__, str(theirs.fileno()), *map(str, command)],
            env=env,
            cwd=cwd,
            stdin=terminal or subprocess.PIPE,
            stdout=terminal or subprocess.PIPE,
            stderr=errors,
            text=True,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()
        _, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
    assert descriptors, (cwd.parent / "stderr.txt").read_text()
    watchdog = threading.Timer(TIMEOUT, _end, [process])
    watchdog.start()
    try:
        with process, _serving(socket.socket(fileno=descriptors[0]), model):
            try:
                yield process
                if not terminal:
                    process.stdin.close()
                    process.stdout.read()
                    process.wait()
            finally:
                _end(process)
    finally:
        watchdog.cancel()


def _end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _serving(listener, model):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            answer = model(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if isinstance(answer, list):
                kind = "text/event-stream"
                text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in answer)
            else:
                kind, text = "application/json", json.dumps(answer)
            self.send_response(400 if "error" in answer else 200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _run_host(descriptor, *command):
    with socket.socket(fileno=int(descriptor)) as test, socket.socket() as listener:
        fcntl.ioctl(listener, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        listener.bind(("127.0.0.1", PORT))
        listener.listen()
        socket.send_fds(test, [b"."], [listener.fileno()])
    host = os.spawnvp(os.P_NOWAIT, command[0], command)
    while (ended := os.wait())[0] != host:  # orphans are ours to reap
        pass
    sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    _run_host(*sys.argv[1:])

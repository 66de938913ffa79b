"""Replicas of the server on one PostgreSQL, behind a real nginx that keeps no client on any of them."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.postgres import find_free_port, find_program
from bench.serving import COMMAND, HttpServer, environment

_NGINX = """
{user} daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{
    access_log off;
    {temporary}
    upstream hermes {{ {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://hermes;
            proxy_http_version 1.1;
            proxy_set_header Host $host;
            client_max_body_size 0;
            proxy_request_buffering off;
            proxy_buffering off;
            proxy_read_timeout 300s;
        }}
    }}
}}
"""


class Replica:
    """A server with a home of its own, which comes back on the same port."""

    def __init__(self, home: Path, settings: Mapping[str, str], port: int = 0) -> None:
        home.mkdir()
        self.port, self.log, self._environment = (
            port or find_free_port(),
            home / "server.log",
            environment(home, settings),
        )
        self.start()

    @property
    def server(self) -> HttpServer:
        return HttpServer(self.process, f"http://127.0.0.1:{self.port}", self.log)

    def start(self) -> None:
        command = [*COMMAND, "serve", "--transport", "http", "--port", str(self.port)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env=self._environment, stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass(frozen=True)
class Fleet:
    replicas: list[Replica]
    front: HttpServer


def wait_until_listening(server: HttpServer) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", int(server.url.rpartition(":")[2]))) == 0:
                return
        if server.process.poll() is not None:
            raise RuntimeError(f"It did not start: {server.log.read_text()[-2_000:]}")
        time.sleep(0.05)


@contextmanager
def start_fleet(folder: Path, url: str, count: int = 3) -> Iterator[Fleet]:
    """Start the replicas all at once, so that they race to create the tables."""
    with ExitStack() as stack:
        replicas = []
        for number in range(count):
            replicas.append(Replica(folder / f"replica-{number}", {"store.url": url}))
            stack.callback(replicas[-1].kill)
        port, config, log = find_free_port(), folder / "nginx.conf", folder / "nginx.log"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config.write_text(
            _NGINX.format(
                user="user root;" if os.geteuid() == 0 else "",  # its default group may not exist
                folder=folder,
                port=port,
                temporary=" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds),
                servers=" ".join(f"server 127.0.0.1:{each.port} max_fails=0;" for each in replicas),
            )
        )
        command = [find_program("HERMES_TEST_NGINX"), "-p", folder, "-c", config, "-e", log]
        nginx = stack.enter_context(subprocess.Popen(command, env={}))
        stack.callback(nginx.kill)
        front = HttpServer(nginx, f"http://127.0.0.1:{port}", log)
        for server in (front, *(each.server for each in replicas)):
            wait_until_listening(server)
        yield Fleet(replicas, front)

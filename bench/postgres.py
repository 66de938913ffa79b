"""A real PostgreSQL on loopback, in a scratch folder. `.ci/fleet.sh` installs the programs."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PASSWORD = "dummy-pw-4711"
_PATIENCE_SECONDS = 60


def find_program(variable: str) -> Path:
    if not (path := os.environ.get(variable)):
        raise ValueError(f'{variable} is not set. First run: eval "$(.ci/fleet.sh)"')
    return Path(path)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.programs, self.folder = find_program("HERMES_TEST_POSTGRES"), folder
        self.port, self.log = find_free_port(), folder / "postgres.log"
        (folder / "password").write_text(PASSWORD)
        options = [
            "-U",
            "hermes",
            f"--pwfile={folder}/password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(self._command("initdb", *options), env={}, check=True, capture_output=True)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://hermes:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def run(self, statement: str, url: str = "", parameters: Any = None) -> list[Any]:
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description is not None else []

    def create_database(self, options: str = "") -> str:
        """Create an empty database, and return its URL."""
        name = f"scratch_{secrets.token_hex(4)}"
        self.run(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self) -> None:
        import psycopg

        command = self._command("postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, env={}, stderr=log, start_new_session=True)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                self.run("SELECT 1")
                return
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"PostgreSQL did not start: {self.log.read_text()[-2_000:]}") from None
                time.sleep(0.05)

    def crash(self) -> None:
        """Stop it with no checkpoint, so that the next start must recover from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def freeze(self) -> Iterator[None]:
        """Stop every process of the server for a while. Its connections stay open."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        children = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
        for child in children:
            os.kill(child, signal.SIGSTOP)
        try:
            yield
        finally:
            for each in (*children, pid):
                os.kill(each, signal.SIGCONT)

    def _command(self, program: str, *arguments: str) -> list[str]:
        # It refuses to run as root. In a user namespace it has another id, and can still read its programs.
        disguise = ["/usr/bin/unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
        return [*disguise, str(self.programs / program), "-D", str(self.folder / "data"), *arguments]


@contextmanager
def scratch_postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()

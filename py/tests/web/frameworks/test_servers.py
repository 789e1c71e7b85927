"""Real servers on loopback, with several workers."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import PATIENCE, together, until

GUNICORN = "gunicorn -c python:served --no-control-socket -b fd://{fd} served:with_flask()"
COMMANDS = {
    "gunicorn": GUNICORN,
    "preloaded": f"{GUNICORN} --preload",
    "uvicorn": "uvicorn --fd {fd} --no-proxy-headers --no-access-log "
    "--timeout-worker-healthcheck 20 --factory served:with_starlette",
}


class Server:
    def __init__(self, port, folder):
        self.port, self.folder = port, folder

    def workers(self):
        return sorted(int(path.stem) for path in self.folder.glob("*.worker"))

    def admitted(self):
        """The worker of each request that reached the app."""
        return list(map(int, (self.folder / "admitted").read_text().split()))

    def get(self, **headers):
        """The status, or None if the worker died first."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            connection.request("GET", "/", headers=headers)
            with connection.getresponse() as response:
                return response.status

    def flood(self, count, victim=None):
        """Requests from eight threads. One kills the `victim` early on."""

        def work(thread):
            for number in range(count // 8):
                if victim and (thread, number) == (0, 4):
                    os.kill(victim, signal.SIGKILL)
                yield self.get()

        return [status for batch in together(8, lambda it: list(work(it))) for status in batch]

    @contextlib.contextmanager
    def only(self, chosen):
        """Stops every other worker, so that this one has to answer."""
        others = [worker for worker in self.workers() if worker != chosen]
        for worker in others:
            os.kill(worker, signal.SIGSTOP)
        try:
            until(lambda: all(state(worker) == "T" for worker in others))
            yield
        finally:
            for worker in others:
                os.kill(worker, signal.SIGCONT)


def state(process):
    return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0]


@contextlib.contextmanager
def serving(kind, workers, rate, store, folder):
    environment = {**os.environ, "STORE": store, "RATE": rate, "FOLDER": str(folder)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = COMMANDS[kind].format(fd=listener.fileno()).split()
        with subprocess.Popen(
            [sys.executable, "-m", *words, "--workers", str(workers)],
            cwd=Path(__file__).parent,
            env=environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ) as process:
            try:
                server = Server(listener.getsockname()[1], folder)
                until(lambda: len(server.workers()) == workers or process.poll() is not None)
                assert process.poll() is None
                yield server
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("kind", ["preloaded", "uvicorn"])
def test_eight_workers_admit_five_of_eighty(kind, store, tmp_path):
    with serving(kind, 8, "5/minute", store, tmp_path) as server:
        assert sorted(server.flood(80)) == [200] * 5 + [429] * 75
        assert server.get(**{"X-Forwarded-For": "203.0.113.9"}) == 429


@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_four_workers_admit_exactly_the_limit_while_one_is_killed(kind, store, tmp_path):
    with serving(kind, 4, "100/hour", store, tmp_path) as server:
        workers = server.workers()
        for worker in workers:
            with server.only(worker):
                assert server.get() == 200
        assert server.admitted() == workers

        statuses = server.flood(240, victim=workers[0])
        assert set(statuses) - {None} == {200, 429}
        # Only a request that died with its worker can have been charged and not answered.
        answered, lost = len(workers) + statuses.count(200), statuses.count(None)
        assert 100 - lost <= answered <= len(server.admitted()) <= 100
        assert lost <= 8

        until(lambda: len(server.workers()) == 5)
        (tmp_path / f"{workers[0]}.worker").unlink()
        (successor,) = set(server.workers()) - set(workers)
        with server.only(successor):
            assert server.get() == 429

"""A real Redis server on loopback, from `make servers`. The benchmark uses it too."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

PROGRAM = Path(__file__).parents[2] / "target/servers/redis/bin/redis-server"


class Server:
    def __init__(self, process, port, password):
        self.process, self.port, self.password = process, port, password

    def url(self, timeout="20s", password=None):
        """A store that no other has. By default a busy machine never looks like an outage."""
        address = f":{password or self.password}@127.0.0.1:{self.port}"
        return f"redis://{address}?prefix={uuid.uuid4().hex[:8]}&timeout={timeout}"

    def ask(self, command):
        """The raw reply to a command."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"AUTH {self.password}\r\n{command}\r\nQUIT\r\n".encode())
            with connection.makefile() as reply:
                return "".join(reply.readlines()[1:-1])

    @contextlib.contextmanager
    def paused(self):
        """It takes connections, and answers nothing until the block ends."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def running(password="open-sesame"):
    # Another program may take the port first.
    for _ in range(10):
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        words = [PROGRAM, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        words += ["--requirepass", password]
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process,
        ):
            try:
                if any("Ready to accept" in line for line in process.stdout):
                    yield Server(process, port, password)
                    return
            finally:
                process.kill()
    raise RuntimeError(f"{PROGRAM} did not start")

"""A program on a real pseudo-terminal, timed from key to paint."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path


class Terminal:
    def __init__(self, command):
        self._fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            list(map(str, command)), stdin=child, stdout=child, stderr=child, env=environment
        )
        os.close(child)
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._fd)

    def until(self, pattern, seconds=120):
        """Wait for output, and return the clock's time."""
        seen, deadline = b"", time.perf_counter() + seconds
        while not re.search(pattern, seen):
            if not select.select([self._fd], [], [], max(0, deadline - time.perf_counter()))[0]:
                raise TimeoutError(f"{pattern} never showed; the last output was {seen[-300:]}")
            seen = seen[-2000:] + os.read(self._fd, 2**20)
        return time.perf_counter()

    def rest(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                os.read(self._fd, 2**20)

    def press(self, keys, pattern):
        self.rest(0.06)
        began = time.perf_counter()
        os.write(self._fd, keys)
        return self.until(pattern, 20) - began

    def settle(self):
        """Wait for the work that follows loading, such as the findings."""
        while self.busy_share(0.3) > 0.2:
            pass

    def busy_share(self, seconds):
        def used():
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        before = used()
        self.rest(seconds)
        return (used() - before) / seconds

"""Starting an engine by forking a process that has loaded torch already, which saves 3 to 5 s each time.

A forked engine is still a new process that runs the real launcher, behind real pipes, and can be killed.
Engines in qgis_process, on Dask workers and in newly installed Pythons start in the ordinary way.
"""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from archaeo_detect_plugin.runtime import client
from archaeo_detect_plugin.runtime.environment import python_command, start

SERVER = Path(__file__).with_name("server.py")


class EngineForks:
    def __init__(self, python):
        self._python = python
        self._channel, far_end = socket.socketpair()
        self._lock = threading.Lock()
        with far_end:
            self._server = start(python_command(python, str(SERVER)), client._TUNING, stdin=far_end)

    def start(self, command, variables, **streams):
        """Stands in for the runtime's `start`."""
        launcher = command[-1]
        if command == python_command(self._python, launcher) and variables == client._TUNING:
            return ForkedEngine(self, launcher)
        return start(command, variables, **streams)

    def ask(self, action, argument, pipes=()):
        with self._lock:
            socket.send_fds(self._channel, [json.dumps([action, argument]).encode()], pipes)
            return json.loads(self._channel.recv(64))

    def close(self):
        self._channel.close()
        self._server.wait()


class ForkedEngine:
    """As much of `subprocess.Popen` as the runtime uses."""

    def __init__(self, forks, launcher):
        self._forks, self._lock, self.returncode = forks, threading.Lock(), None
        (their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe(), os.pipe()
        theirs = [their_stdin, their_stdout, their_stderr]
        self.pid = forks.ask("fork", [launcher, str(Path.cwd())], theirs)
        for pipe in theirs:
            os.close(pipe)
        self.stdin = os.fdopen(stdin, "wb")
        self.stdout = os.fdopen(stdout, "rb")
        self.stderr = os.fdopen(stderr, "rb")

    def poll(self):
        with self._lock:
            if self.returncode is None:
                self.returncode = self._forks.ask("poll", self.pid)
            return self.returncode

    def wait(self, timeout=None):
        started = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired("the engine", timeout)
            time.sleep(0.005)
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

"""A script that loads the engine's libraries once, and forks an engine whenever asked.

Standard input is a socket. Each request gets one reply, and both are JSON.
"""

import gc
import json
import os
import runpy
import socket
import sys
from importlib import import_module

# Only libraries: the plugin's own modules are left to the launcher. torch's optimisers load its compiler.
LIBRARIES = (
    "torch",
    "torch._dynamo",
    "scipy.ndimage",
    "scipy.spatial",
    "skimage.morphology",
    "skimage.segmentation",
)


def serve(channel):
    while True:
        text, pipes, *_ = socket.recv_fds(channel, 65536, 3)
        if not text:
            os._exit(0)
        action, argument = json.loads(text)
        if action == "poll":
            ended, status = os.waitpid(argument, os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if ended else None
        else:
            reply = os.fork()
            if reply == 0:
                become_engine(pipes, *argument)
        for pipe in pipes:
            os.close(pipe)
        channel.sendall(json.dumps(reply).encode())


def become_engine(pipes, launcher, folder):
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.chdir(folder)
    runpy.run_path(launcher, run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    sys.modules["triton"] = None  # as the launcher does
    gc.disable()
    for name in LIBRARIES:
        import_module(name)
    serve(socket.socket(fileno=0))

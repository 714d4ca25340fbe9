"""Start `snapline lessons` and Debian's chromium, for the benchmark and the tests."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")


@contextmanager
def served(*arguments):
    """Yield the address of a server that starts with no saved answers."""
    command = [sys.executable, "-m", "snapline", "lessons", "--no-browser", *arguments]
    with (
        tempfile.TemporaryDirectory() as settings,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"XDG_CONFIG_HOME": settings},
        ) as server,
    ):
        try:
            yield server.stdout.readline().strip()
            server.send_signal(signal.SIGINT)
            if server.wait(timeout=20):
                raise subprocess.CalledProcessError(server.returncode, command)
        finally:
            server.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)

"""Serve the lessons to the one person who started them.

The server runs the code that a learner types, so every address starts with a secret.
A cookie would not do: browsers send it to every port of 127.0.0.1, whoever listens.
"""

import contextlib
import gc
import html
import importlib
import os
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from pathlib import Path

import marimo
import matplotlib as mpl
import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from snapline.lessons.catalogue import LESSONS, Lesson

HOST = "127.0.0.1"
SAFEGUARDS = {
    "Content-Security-Policy": (
        "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}
# marimo's menu and badge lead to pages that need the internet.
LESSON_HEAD = """
<style>
[data-testid="watermark"], [data-testid="notebook-actions-dropdown"] { display: none }
#contents { position: fixed; top: 0.6rem; left: 1rem; z-index: 100; color: #0072b2 }
@media (max-width: 60rem) { #contents { display: none } }
</style>
<a id="contents" href="../">All lessons</a>
"""
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>snapline lessons</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<body style="font: 1.1rem/1.5 system-ui; max-width: 42rem; margin: 3rem auto">
<h1>Linear models, hands on</h1>{}
"""
REFUSAL = (
    "<p>These lessons run the code that you type, so their address holds a secret. "
    "Open the whole address that <code>snapline lessons</code> printed in your "
    "terminal. It changes each time the command starts.</p>"
)


class Gate:
    """Let through only requests that know the secret and come from no other site."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self.app, self.secret = app, secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFEGUARDS)
            await send(message)

        await self._answerer(scope)(scope, receive, guarded)

    def _answerer(self, scope: Scope) -> ASGIApp:
        given, slash, rest = scope["path"].removeprefix("/").partition("/")
        knows_secret = secrets.compare_digest(given.encode(), self.secret.encode())
        if not (knows_secret and _is_from_here(Headers(scope=scope))):
            return HTMLResponse(PAGE.format(REFUSAL), 403)
        if not slash:
            return RedirectResponse(f"/{self.secret}/")
        return self.app if rest else HTMLResponse(PAGE.format(_contents()))


def _is_from_here(headers: Headers) -> bool:
    """Any port will do as the host's, so that `ssh -L` may change it."""
    host = headers.get("host", "")
    is_local = host.partition(":")[0] in (HOST, "localhost")
    return is_local and headers.get("origin", f"http://{host}") == f"http://{host}"


def _contents() -> str:
    items = "".join(
        f'<li><p><a href="{lesson.name}/"><b>{lesson.title}</b></a><br>{lesson.summary}'
        for lesson in LESSONS
    )
    return f"<p>Move the sliders, then try the exercises.</p><ol>{items}</ol>"


def application(secret: str) -> ASGIApp:
    builder = marimo.create_asgi_app(quiet=True, html_head=LESSON_HEAD)
    for lesson in LESSONS:
        builder.with_app(path=f"/{secret}/{lesson.name}", root=str(lesson.path))
    return Gate(builder.build(), secret)


def serve(
    first: Lesson | None, port: int, browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve all lessons until Ctrl-C. Port 0 is any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise OSError(
            f"Cannot use port {port}: {reason}. Choose another, or leave out --port."
        ) from None
    # Small replies would otherwise wait 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    mpl.use("agg")
    secret = secrets.token_hex(16)
    address = f"http://{HOST}:{listener.getsockname()[1]}/{secret}/"
    address += f"{first.name}/" if first else ""
    config = uvicorn.Config(
        application(secret),
        lifespan="off",
        log_level="error",
        ws_per_message_deflate=False,  # pictures are compressed already
        timeout_graceful_shutdown=1,
    )
    with (
        listener,
        _redirect_to(address) as link,
        contextlib.suppress(KeyboardInterrupt),
    ):
        announce(address)
        if browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        _warm_up()
        uvicorn.Server(config).run([listener])


def _warm_up() -> None:
    """Import while the browser starts, and spare the garbage collector those objects.

    Scanning them would hold up a slider for 150 ms every few moves.
    """
    for module in ("page", "exercises.learning"):
        importlib.import_module(f"snapline.lessons.{module}")
    gc.freeze()


@contextlib.contextmanager
def _redirect_to(address: str) -> Iterator[str]:
    """Yield a private file that leads there: anyone can read a browser's arguments."""
    with tempfile.TemporaryDirectory(prefix="snapline-") as folder:
        path = Path(folder, "lessons.html")
        target = html.escape(address)
        path.write_text(f'<meta http-equiv="refresh" content="0; url={target}">')
        yield path.as_uri()

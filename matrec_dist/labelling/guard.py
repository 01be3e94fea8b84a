"""Letting only the person who started the page use it."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_REQUEST = 16 * 2**20  # bytes
#: Any port, since ``ssh -L`` may forward from another one.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """ASGI middleware that checks Host, Origin and the token.

    The token travels in the address and not in a cookie, which every other server on this machine would be sent.
    Only the page's own scripts and styles, under ``/static/``, need none.

    Attributes
    ----------
    token
        Opens the page for as long as the server runs.
    ticket
        Leads to the page once. A browser is started with this, since other users can read its command line.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.token, self.ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        responder = self._own_answer(Request(scope)) or self.app
        await responder(scope, receive, send_with_headers)

    def _own_answer(self, request: Request) -> Response | None:
        """None lets the request pass."""
        host = request.headers.get("host", "")
        if not LOOPBACK.fullmatch(host):
            return PlainTextResponse("This page answers only at 127.0.0.1 and localhost.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Other sites cannot use this page.", 403)
        given = request.query_params.get("token", "").encode()
        if secrets.compare_digest(given, self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/?token={self.token}")
        public = request.method == "GET" and request.scope["path"].startswith("/static/")
        if not public and not secrets.compare_digest(given, self.token.encode()):
            return PlainTextResponse("Open the address that matrec label printed last, with its token.", 403)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
            return PlainTextResponse(f"A request must state its length, of {LARGEST_REQUEST} bytes at most.", 413)
        return None

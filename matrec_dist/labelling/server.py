"""The labelling page's web server: Starlette on uvicorn, on loopback, in a thread of its own."""

import io
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import uvicorn
from PIL import Image as Pillow
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from matrec_dist.data.photos import Photo
from matrec_dist.errors import MatrecError, UnreadablePhoto, UsageError
from matrec_dist.labelling import messages
from matrec_dist.labelling.guard import Guard
from matrec_dist.labelling.session import Session

Asked = TypeVar("Asked", bound=BaseModel)
STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
SIZES = {"small": 256, "medium": 512, "large": 1600}  # pixels on the longer side


@dataclass(frozen=True)
class Server:
    """Where a running server can be reached."""

    port: int
    guard: Guard

    @property
    def url(self) -> str:
        """The page's address, with its token."""
        return f"http://127.0.0.1:{self.port}/?token={self.guard.token}"

    @property
    def url_for_once(self) -> str:
        """An address that is safe on a browser's command line."""
        return f"http://127.0.0.1:{self.port}/?token={self.guard.ticket}"


@contextmanager
def serving(session: Session, port: int = 0) -> Iterator[Server]:
    """Serve the page on ``port`` of 127.0.0.1; 0 takes any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); give another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each small answer waits 40 ms
    guard = Guard(_application(session))
    config = uvicorn.Config(
        guard, loop="asyncio", ws="none", lifespan="off", log_config=None, proxy_headers=False, interface="asgi3"
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="matrec-label", daemon=True)
    with listener:
        thread.start()
        try:
            yield Server(listener.getsockname()[1], guard)
        finally:
            server.should_exit = True
            thread.join(timeout=10)


def _application(session: Session) -> Starlette:
    decoders = threading.Semaphore(min(4, os.cpu_count() or 1))  # large photos take much memory each

    def photo(request: Request) -> Response:
        found, size = session.photo(request.path_params["id"]), SIZES.get(request.path_params["size"])
        if not found or not size:
            return PlainTextResponse("There is no such photo.", 404)
        with decoders:
            return _picture(found, size)

    routes = [
        _static_route("/", STATIC / "index.html"),
        *(_static_route(f"/static/{path.name}", path) for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES),
        Route("/photos/{id:int}/{size}", photo),
        _json_route("screen", messages.ScreenRequest, session.screen),
        _json_route("state", messages.StateRequest, session.state),
        _json_route("label", messages.LabelRequest, session.label),
        _json_route("class", messages.ClassRequest, session.add_class),
        _json_route("rename", messages.RenameRequest, session.rename),
        _json_route("undo", messages.UndoRequest, session.undo),
    ]
    return Starlette(routes=routes)


def _static_route(address: str, path: Path) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])

    return Route(address, endpoint)


def _json_route(name: str, form: type[Asked], answer: Callable[[Asked], messages.Screen | messages.Receipt]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            asked = form.model_validate_json(await request.body())
        except ValidationError as error:
            return PlainTextResponse(f"The request is malformed: {error.errors()[0]['msg']}", 400)
        try:
            return JSONResponse(asdict(await run_in_threadpool(answer, asked)))
        except UsageError as error:
            return PlainTextResponse(f"Nothing was changed: {error}.", 409)
        except (MatrecError, OSError) as error:
            return PlainTextResponse(f"That did not work: {error}.", 500)

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _picture(photo: Photo, size: int) -> Response:
    """The photo as matrec reads it, dimmed outside its mask. The file's own bytes are never sent."""
    try:
        # The store's reduced copy of a large photo is quick to read, but too small for enlarging.
        image = Photo.preview(photo, size) if size == SIZES["large"] else photo.preview(size)
    except UnreadablePhoto as error:
        return PlainTextResponse(str(error), 404)
    except MatrecError as error:
        return PlainTextResponse(str(error), 500)
    pixels = image.rgb if image.mask.all() else np.where(image.mask[..., None], image.rgb, image.rgb // 3)
    encoded = io.BytesIO()
    Pillow.fromarray(pixels).save(encoded, "jpeg", quality=85)
    return Response(encoded.getvalue(), media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

"""The page's HTTP server. It answers only this computer, and only those who know the token in the printed address."""

import base64
import secrets
import socket
from typing import Annotated, Any

import waitress
from flask import Blueprint, Flask, Response, abort, request
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from wfil.data.images import encoded
from wfil.errors import WfilError
from wfil.evaluation.pictures import shrunk
from wfil.label.session import IMAGE_SIDE, Session

HOST = "127.0.0.1"
USUAL_PORT = 8427  # A browser keeps unsent strokes for each port, so a restart should get the same one.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class Edit(BaseModel):
    edit: str = Field(max_length=64)


class Stroke(Edit):
    label: int = Field(ge=0, le=255)
    radius: float = Field(ge=0, le=4096)
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1)


class Naming(BaseModel):
    name: str = Field(max_length=100)
    label: int | None = Field(default=None, ge=1)
    key: str = ""


def _inline(picture: Image.Image, kind: str = "PNG") -> str:
    return f"data:image/{kind.lower()};base64,{base64.b64encode(encoded(picture, kind)).decode()}"


def _routes(session: Session) -> Blueprint:
    page = Blueprint("page", __name__, static_folder="static")

    @page.get("/")
    def index() -> Response:
        return page.send_static_file("index.html")

    page.get("/about")(session.about)
    page.get("/state")(session.state)

    @page.post("/classes")
    def name_class() -> dict[str, Any]:
        session.name_class(**dict(Naming.model_validate(request.json)))
        return session.state()

    @page.post("/save")
    def save() -> dict[str, Any]:
        session.fine.save()
        return session.state()

    @page.get("/images/<key>")
    def image(key: str) -> dict[str, Any]:
        pages, image = len(session.folder.pages(key)), session.image(key)
        shown = _inline(shrunk(image, IMAGE_SIDE), "PNG" if max(image.size) <= 1024 else "JPEG")
        return {"width": image.width, "height": image.height, "pages": pages, "picture": shown} | paint(key)

    @page.get("/images/<key>/paint")
    def paint(key: str) -> dict[str, Any]:
        return {"state": session.state(), "paint": _inline(session.paint(key))}

    @page.get("/images/<key>/prediction")
    def prediction(key: str) -> dict[str, Any]:
        return {"picture": _inline(session.prediction(key, ask_fine="fine" in request.args)[0])}

    @page.get("/images/<key>/thumbnail")
    def thumbnail(key: str) -> dict[str, Any]:
        picture, doubt = session.thumbnail(key, predict="predict" in request.args)
        return {"picture": _inline(picture, "JPEG"), "doubt": doubt}

    @page.post("/images/<key>/<any(stroke, accept, undo):action>")
    def edit(key: str, action: str) -> dict[str, Any]:
        given = (Stroke if action == "stroke" else Edit).model_validate(request.json)
        getattr(session, action)(key=key, **dict(given))
        return paint(key)

    return page


def create_app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=1 << 22)
    app.register_blueprint(_routes(session), url_prefix=f"/{token}")

    @app.before_request
    def refuse_strangers() -> None:
        given, own_origin = request.path.split("/")[1], f"http://{request.host}"
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that `wfil label` printed.")
        if request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "Other sites may not use this page.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    for kind in (WfilError, ValidationError):
        app.register_error_handler(kind, lambda error: ({"error": str(error)}, 400))
    return app


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise WfilError(f"Port {port} cannot be used ({error.strerror}). Choose another, or leave it out.") from None


def serve(session: Session, token: str, listener: socket.socket) -> None:
    """Until Ctrl-C."""
    session.fine.start()
    waitress.serve(create_app(session, token), sockets=[listener], threads=12, _quiet=True)

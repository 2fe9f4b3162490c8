"""The HTTP server, and who may see what. A home's events are private, as are its metrics."""

import base64
import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamphi.daemon.api import Api
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.metrics import Metrics
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.settings import Http
from streamphi.views.html import live_page

_MONITORING = ("/metrics", "/healthz", "/readyz")
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_CLOSED = "The page is closed beyond loopback: set http.token, or http.open = true to let anyone in"
_OPEN_METRICS = (
    "Anyone who reaches this address can read /metrics, which show when each stream is active: "
    "set http.token, or http.open_metrics = true if that is meant"
)


@asynccontextmanager
async def serving(config: Config, status: Status, registry: Registry) -> AsyncIterator[None]:
    """Answer on `http.address`. Raises OSError if it can't be listened on."""
    http, metrics, html = config.settings.http, Metrics(config, status, registry), live_page()

    async def scrape(request: web.Request) -> web.Response:
        if not _may_monitor(http, request):
            raise _unauthorized()
        return web.Response(body=await metrics.scrape(), headers={"Content-Type": _EXPOSITION})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        problem = status.why_not_ready
        if problem and not _may_monitor(http, request):
            problem = "not ready"  # The cause may name the broker, a topic or a path.
        return web.Response(text=f"{problem or 'ready'}\n", status=503 if problem else 200)

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    app = web.Application(middlewares=[_guard(http)])
    app.add_routes(map(web.get, _MONITORING, (scrape, alive, ready)))
    app.on_response_prepare.append(_add_headers)
    if http.page:
        app.add_routes([web.get("/", page), *Api(config, status, registry).routes()])
    runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, http.host, http.port).start()
        if http.page and _is_closed(http):
            log.warning(_CLOSED)
        if _is_closed(http) and not http.open_metrics:
            log.warning(_OPEN_METRICS)
        yield
    finally:
        await runner.cleanup()


def _guard(http: Http) -> Middleware:
    machine = socket.gethostname()
    names = ("localhost", http.host, machine, f"{machine}.local", *http.allowed_hosts)
    expected = {_host_name(name) for name in names} - {""}
    exposed, closed = not _is_loopback(http.host), _is_closed(http)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        monitoring = request.path in _MONITORING
        # Another site's script can reach us by pointing its own name at our address. It can't
        # choose the Host header, so an unknown name gives it away. Scrapers use many names.
        host = _host_name(request.host)
        if not (host in expected or _is_address(host) or (monitoring and exposed)):
            raise web.HTTPForbidden(text="Unexpected host name: add it to http.allowed_hosts\n")
        if http.page and not monitoring:
            if closed:
                raise web.HTTPForbidden(text=f"{_CLOSED}\n")
            if _lacks_token(http, request):
                raise _unauthorized()
        return await handler(request)

    return guard


def _may_monitor(http: Http, request: web.Request) -> bool:
    return http.open_metrics or not _lacks_token(http, request)


def _lacks_token(http: Http, request: web.Request) -> bool:
    if http.token is None:
        return False
    return not hmac.compare_digest(_offered_token(request), http.token.get_secret_value().encode())


def _unauthorized() -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(
        text="Give http.token as the password, with any user name, or as a Bearer\n",
        headers={"WWW-Authenticate": 'Basic realm="streamphi", charset="UTF-8"'},
    )


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _offered_token(request: web.Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return value.strip().encode()
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return b""


def _host_name(host: str) -> str:
    try:
        return (urlsplit(host if "//" in host else f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if _is_address(host) else host.lower() == "localhost"


def _is_closed(http: Http) -> bool:
    return not (_is_loopback(http.host) or http.token or http.open)

"""The HTTP server, and who may see and change what. A home's events and metrics are private."""

import base64
import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from streamphi.daemon.alerts_api import AlertsApi
from streamphi.daemon.answers import Answers
from streamphi.daemon.api import Api
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log
from streamphi.daemon.metrics import Metrics
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.settings import Http
from streamphi.views.html import live_page

_HEALTH_CHECKS = ("/healthz", "/readyz")
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_PROXIES_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")
_CLOSED = (
    "Beyond loopback the page and /metrics are closed until you set http.token. "
    "To let anyone in, set http.open = true, or http.open_metrics = true for /metrics alone"
)


@asynccontextmanager
async def serving(
    config: Config, status: Status, registry: Registry, answers: Answers
) -> AsyncIterator[None]:
    """Answer on `http.address`. Raises OSError if it can't be listened on."""
    http, metrics, html = config.settings.http, Metrics(config, status, registry), live_page()
    guard = _Guard(http)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await metrics.scrape(), headers={"Content-Type": _EXPOSITION})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        problem = status.why_not_ready
        if problem and guard.refusal(request, "/metrics") is not None:
            problem = "not ready"  # The cause may name the broker, a topic or a path.
        return web.Response(text=f"{problem or 'ready'}\n", status=503 if problem else 200)

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if (refusal := guard.refusal(request, request.path)) is not None:
            raise refusal
        if request.method == "POST" and http.page and (objection := guard.objection(request)):
            raise web.HTTPForbidden(text=f"{objection}\n")
        return await handler(request)

    app = web.Application(middlewares=[guarded])
    app.add_routes(map(web.get, ("/metrics", *_HEALTH_CHECKS), (scrape, alive, ready)))
    app.on_response_prepare.append(_add_headers)
    if http.page:
        app.add_routes([web.get("/", page), *Api(config, status, registry).routes()])
        app.add_routes(AlertsApi(status, answers, guard.may_change).routes())
    runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, http.host, http.port).start()
        if guard.closed and (http.page or not http.open_metrics):
            log.warning(_CLOSED)
        yield
    finally:
        await runner.cleanup()


class _Guard:
    """The rules of who may see what. `docs/page.md` has them as a table."""

    def __init__(self, http: Http) -> None:
        machine = socket.gethostname()
        names = ("localhost", http.host, machine, f"{machine}.local", *http.allowed_hosts)
        self._hosts = {_host_name(name) for name in names} - {""}
        self._http = http
        self._exposed = not _is_loopback(http.host)
        self.closed = self._exposed and not (http.token or http.open or http.proxies)

    def refusal(self, request: web.Request, path: str) -> web.HTTPError | None:
        """The answer for a client that may not see `path`, or None if it may."""
        http, scrape = self._http, path == "/metrics"
        if http.proxies:  # They log users in, and bring host names of their own.
            if request.remote in [str(proxy) for proxy in http.proxies]:
                return None
            return web.HTTPForbidden(text="Only http.proxies may connect\n")
        public = path in _HEALTH_CHECKS or (scrape and http.open_metrics)
        # Another site's script can reach us by pointing its own name at our address. It can't
        # choose the Host header, so an unknown name gives it away. Nor does it have the token,
        # so a scraper that has may use any name.
        any_host = self._exposed and (public or (scrape and http.token))
        host = _host_name(request.host)
        if not (any_host or host in self._hosts or _is_address(host)):
            return web.HTTPForbidden(text="Unexpected host name: add it to http.allowed_hosts\n")
        if public or not (scrape or http.page):
            return None
        if self.closed:
            return web.HTTPForbidden(text=f"{_CLOSED}\n")
        token = http.token.get_secret_value().encode() if http.token else None
        if token and not hmac.compare_digest(_offered_token(request), token):
            return _unauthorized()
        return None

    def may_change(self, request: web.Request) -> bool:
        """Whether a client that may see the page may also acknowledge, mute and label."""
        if self._http.token or self._http.proxies:
            return True
        # A proxy would lend its own place on loopback to all of its visitors.
        relayed = any(name in request.headers for name in _PROXIES_HEADERS)
        return not (self._exposed or relayed) and _is_loopback(_host_name(request.host))

    def objection(self, request: web.Request) -> str | None:
        """Why a change is refused. A browser adds the token to another site's requests too."""
        if not self.may_change(request):
            return "Beyond loopback, and through a proxy, changes need http.token"
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if site is None and origin is not None:  # Browsers send only Origin over plain HTTP.
            own = (request.host, request.headers.get("X-Forwarded-Host"))
            site = "same-origin" if origin.partition("://")[2] in own else "cross-site"
        if site not in (None, "same-origin"):
            return "Another site may not change anything"
        # No form can send this type, and a script can only where we had allowed its site.
        if request.content_type != "application/json":
            return "Send the header Content-Type: application/json"
        return None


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

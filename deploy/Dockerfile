# From the repository's root: docker build -f deploy/Dockerfile -t streamphi .
# Debian, because numba has no wheels for Alpine's musl.
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/streamphi && /opt/streamphi/bin/pip install --no-cache-dir /src

FROM python:3.11-slim-bookworm
COPY --from=build /opt/streamphi /opt/streamphi
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin streamphi \
 && install -d -o streamphi -g streamphi -m 700 /var/lib/streamphi \
 && install -d -o streamphi -g streamphi /var/cache/streamphi

# Kernels compiled for a generic CPU stay warm on machines other than the one that built them.
# On this address the page and /metrics stay closed until STREAMPHI_HTTP_TOKEN or
# STREAMPHI_HTTP_OPEN is set.
ENV PATH=/opt/streamphi/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamphi \
    NUMBA_CPU_NAME=generic \
    STREAMPHI_STATE_DIR=/var/lib/streamphi \
    STREAMPHI_HTTP_ADDRESS=0.0.0.0:16180
USER 10001:10001
RUN python -c "from streamphi.core.warming import warm_up; warm_up()"

# numba needs to be able to write to its cache even when it has nothing to add.
VOLUME /var/lib/streamphi /var/cache/streamphi
EXPOSE 16180
HEALTHCHECK --interval=15s --timeout=5s --start-period=3m \
  CMD ["python", "-c", "import os, sys, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['STREAMPHI_HTTP_ADDRESS'].rpartition(':')[2])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["streamphi"]
CMD ["run"]

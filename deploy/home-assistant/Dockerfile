# The Supervisor builds this on the user's machine, and shows it this folder alone.
# Debian, because numba has no wheels for the musl of Home Assistant's own base images.
FROM python:3.11-slim-bookworm

# What pip installs: a wheel in this folder, or the URL of an archive of the repository.
ARG SOURCE=/app/streamphi-*.whl
COPY . /app
RUN pip install --no-cache-dir $SOURCE

# 172.30.32.2 is ingress, which has logged the user in.
ENV NUMBA_CACHE_DIR=/var/cache/streamphi \
    NUMBA_CPU_NAME=generic \
    STREAMPHI_HTTP_ADDRESS=0.0.0.0:16180 \
    STREAMPHI_HTTP_PROXIES='["172.30.32.2"]'
RUN python -c "from streamphi.core.warming import warm_up; warm_up()"

CMD ["python", "-u", "/app/start.py", "http://supervisor", "/data", "/config"]

# From the repository's root:
#   docker build -f deploy/flink/Dockerfile -t streamphi-flink .
# For other connectors than Kafka's, put all their jars in a folder, and add
#   --build-context connectors=FOLDER
FROM maven:3.9-eclipse-temurin-17 AS maven
RUN mvn --batch-mode org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
    -Dartifact=org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2 -DoutputDirectory=/jars

FROM scratch AS connectors
COPY --from=maven /jars/ /

# The version is that of apache-flink in the extra `flink`: the two must be the same.
FROM flink:2.3.0-scala_2.12-java17
USER root
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3 python3-venv libpython3-dev \
 && rm -rf /var/lib/apt/lists/*
# Python runs inside the JVM. That takes its shared library, its jar in lib/, and PYTHONPATH.
COPY . /src
RUN python3 -m venv /opt/streamphi \
 && /opt/streamphi/bin/pip install --no-cache-dir "/src[flink]" \
 && ln -s /opt/streamphi/lib/python3.*/site-packages /opt/streamphi/packages \
 && cp /opt/flink/opt/flink-python-*.jar /opt/flink/lib/ \
 && install -d -o flink -g flink /var/cache/streamphi
COPY --from=connectors *.jar /opt/flink/lib/

# Kernels compiled for a generic CPU stay warm on machines other than the one that built them.
# A pool of threads in numpy would only spin, and take time from the other slots.
ENV PATH=/opt/streamphi/bin:$PATH \
    PYTHONPATH=/opt/streamphi/packages \
    NUMBA_CACHE_DIR=/var/cache/streamphi \
    NUMBA_CPU_NAME=generic \
    OPENBLAS_NUM_THREADS=1
USER flink
RUN python -c "from streamphi.core.warming import warm_up; warm_up()"

# From the repository's root: docker build --file docker/Dockerfile --tag edformer .
FROM python:3.11-slim-bookworm AS build
# `logs` serves, imports and exports with no TensorFlow. `all` trains too.
ARG EXTRAS=logs
WORKDIR /source
COPY LICENSE README.md pyproject.toml requirements.lock ./
COPY src src
RUN python -m venv /opt/edformer \
    && /opt/edformer/bin/pip install --no-cache-dir --constraint requirements.lock ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/edformer /opt/edformer
COPY docker/ensure-model /opt/edformer/bin/
# LightGBM's wheel, which training uses, needs the system's OpenMP.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN install --directory --owner 10001 --group 10001 /data /models \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp edformer
USER 10001:10001
WORKDIR /data
# The user cannot write beside the code, where Numba would keep what it compiles. With a volume on /data,
# only the first container has to compile.
ENV PATH=/opt/edformer/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/data/numba \
    EDFORMER_HOST=0.0.0.0 \
    EDFORMER_PORT=8000 \
    EDFORMER_MODEL=/models/current \
    EDFORMER_STORE=sqlite:////data/edformer.db
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['EDFORMER_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["edformer"]
CMD ["serve"]

ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ARG PIP_INDEX_URL=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /source
COPY constraints.txt pyproject.toml README.md LICENSE docker/install.sh ./
COPY models models
COPY service service
RUN sh install.sh /opt/tandem

FROM ${BASE_IMAGE}
RUN useradd --uid 10001 --create-home tandem \
    && install -d -o tandem /artifacts /secrets /cache /load
COPY --from=build /opt/tandem /opt/tandem
COPY docker/entrypoint.sh docker/first-run.sh /opt/tandem/bin/
ENV PATH=/opt/tandem/bin:$PATH \
    HF_HOME=/cache \
    TANDEM_ARTIFACTS=/artifacts \
    TANDEM_HOST=0.0.0.0 \
    TANDEM_WORKERS=0
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', os.environ.get('TANDEM_PORT', 8000)); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["entrypoint.sh"]
CMD ["tandem", "serve"]

# The first release's source and scripts, over today's dependencies, which saves a whole build.
ARG TRAINER_IMAGE
FROM ${TRAINER_IMAGE}
USER root
COPY . /source
RUN pip install --quiet --no-cache-dir --constraint /source/constraints.txt /source \
    && install -m 755 /source/docker/entrypoint.sh /source/docker/first-run.sh /opt/tandem/bin/
USER 10001

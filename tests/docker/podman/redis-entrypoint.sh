#!/bin/sh
# As in the official image, the server runs as `redis` and without protected mode.
set -eu
[ "$1" = redis-server ] || exec "$@"
chown -R redis .
exec setpriv --reuid redis --regid redis --clear-groups "$@" --protected-mode no

#!/bin/sh
# Runs a command as the user `tandem`, who joins the data folder's group on the way. That lets it
# read a shop's files which only their owner and group may read.
set -eu
[ "$(id -u)" -eq 0 ] || exec entrypoint.sh "$@"
data="${DATA_FOLDER:-/data}"
group=tandem
[ ! -d "$data" ] || group="$(stat -c %g "$data")"
export HOME=/home/tandem
exec setpriv --reuid tandem --regid tandem --groups "$group" entrypoint.sh "$@"

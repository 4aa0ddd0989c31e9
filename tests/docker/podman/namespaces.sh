#!/bin/sh
# The first process in new mount, network and process namespaces. It serves Docker's API on the
# socket $1, and every container ends when it does.
set -eu

# Podman keeps its state in /run. That may also hold the resolver's settings, which builds need.
resolver="$(readlink -f /etc/resolv.conf)"
settings="$(cat "$resolver")"
mount -t tmpfs tmpfs /run
if [ ! -e "$resolver" ]; then
    mkdir -p "$(dirname "$resolver")"
    echo "$settings" >"$resolver"
fi

# crun refuses a mix of both versions of cgroups. This changes only this namespace's copy.
if mountpoint -q /sys/fs/cgroup/unified; then
    umount /sys/fs/cgroup/unified
fi
ip link set lo up

podman system service --time 0 "unix://$1" &

# Podman leaves health checks to systemd, which is not here. Compose waits only for the first pass.
while sleep 2; do
    for container in $(podman ps --quiet --filter health=starting --filter status=running); do
        podman healthcheck run "$container" >/dev/null || true
    done
done

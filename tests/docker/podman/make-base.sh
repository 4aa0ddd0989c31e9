#!/bin/sh
# Writes a small Debian with Python, Redis and HAProxy to the tar file $1. No image is pulled.
set -eu
root="$1.root"
rm -rf "$root"
debootstrap --variant=minbase \
    --include=python3,python3-venv,python-is-python3,ca-certificates,redis-server,haproxy \
    bookworm "$root"
rm "$root"/var/cache/apt/archives/*.deb
# A mirror of the package index may be signed by an authority that only this machine trusts.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
tar --create --one-file-system --directory "$root" --file "$1.partial" .
mv "$1.partial" "$1"
rm -rf --one-file-system "$root"

#!/bin/sh
# Makes the secrets and the first bundle: from the data folder's files, or else the sample shop.
set -eu
secrets="${SECRETS_FOLDER:-/secrets}"
for name in TANDEM_SECRET_KEY TANDEM_TOKEN_SECRET TANDEM_EMAIL_KEY; do
    [ -s "$secrets/$name" ] || python -c 'import secrets; print(secrets.token_hex(32))' >"$secrets/$name"
done
[ ! -e "$TANDEM_ARTIFACTS/current" ] || exit 0

set --
for kind in events items; do
    for file in "${DATA_FOLDER:-/data}/$kind".*; do
        [ ! -f "$file" ] || set -- "$@" "--$kind" "$file"
    done
done
if [ $# -gt 0 ]; then
    entrypoint.sh tandem import "$@"
    entrypoint.sh tandem train "$@"
else
    entrypoint.sh tandem demo --out "$TANDEM_ARTIFACTS" --no-serve
    entrypoint.sh tandem import --events "$TANDEM_ARTIFACTS/generated-events.csv"
fi

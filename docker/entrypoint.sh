#!/bin/sh
# Each file in the secrets folder sets the variable of its name, unless that is already set.
set -eu
for file in "${SECRETS_FOLDER:-/secrets}"/TANDEM_*; do
    if [ -f "$file" ] && [ -z "$(printenv "${file##*/}")" ]; then
        export "${file##*/}=$(cat "$file")"
    fi
done
exec "$@"

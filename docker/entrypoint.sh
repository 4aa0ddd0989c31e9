#!/bin/sh
# Each file in the secrets folder sets the variable of its name, unless that is already set.
set -eu
for file in "${SECRETS_FOLDER:-/secrets}"/TANDEM_*; do
    if [ -f "$file" ] && [ -z "$(printenv "${file##*/}")" ]; then
        export "${file##*/}=$(cat "$file")"
    fi
done

# numba reads no cache that it cannot also write to, so the image's kernels are copied out.
built="${KERNELS_FOLDER:-/opt/kernels}"
if [ -d "$built" ] && mkdir -p "${NUMBA_CACHE_DIR:-}" 2>/dev/null; then
    cp -Rn "$built/." "$NUMBA_CACHE_DIR" || true
fi

# A worker keeps idle connections up to a quarter of its open files, and some engines start a
# container with 1,024 of those. Where the hard limit is lower, it keeps fewer.
[ "$(ulimit -n)" -ge 16384 ] || ulimit -S -n 16384 2>/dev/null || true
exec "$@"

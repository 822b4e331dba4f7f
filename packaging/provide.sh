#!/bin/sh
# Installs what a make target needs and this machine lacks.
#   provide.sh debian PACKAGE...
#   provide.sh conda PREFIX SPECIFICATION...
set -eu

fail() {
    echo "$0: $*" >&2
    exit 1
}

debian() {
    command -v apt-get > /dev/null || fail "this needs Debian or a derivative, to install: $*"
    for package; do
        shift
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2> /dev/null | grep -qx installed ||
            set -- "$@" "$package"
    done
    [ $# -gt 0 ] || return 0
    # One unreachable source is no reason to give up on the others.
    as_root apt-get update || echo "$0: going on with the package lists at hand" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

conda_prefix() {
    prefix=$1
    shift
    complete=true
    for specification; do
        # A package's record is NAME-VERSION-BUILD.json, and is written once it is in place.
        record=$(echo "$specification" | tr '=' -)
        ls "$prefix/conda-meta/$record"[-.]*json > /dev/null 2>&1 || complete=false
    done
    if $complete; then return; fi
    client=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "put micromamba, mamba or conda in PATH, to install from conda-forge: $*"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
}

source=${1-}
case $source in
debian) shift && debian "$@" ;;
conda) shift && conda_prefix "$@" ;;
*) fail "the first argument is debian or conda" ;;
esac

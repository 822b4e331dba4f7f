#!/bin/sh
# Tries the Debian packages in a throwaway root of this machine's release. Needs root.
#   debian-root.sh DIRECTORY-OF-THE-PACKAGES
set -eu
here=$(dirname "$0")
"$here/../provide.sh" debian debootstrap
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

debootstrap --variant=minbase "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root"
cp -r "$here" "$root/test"
cp "$1"/ocl-loader_*.deb "$1"/ocl-loader-libopencl1_*.deb "$root/test"
# The mounts, and any process that a package starts, end with these namespaces.
unshare --fork --pid --root="$root" --mount-proc \
    env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive /test/debian-steps.sh

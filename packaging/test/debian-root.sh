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
# shellcheck disable=SC2016 # for the inner shell
unshare --fork --pid --mount env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive sh -ec '
    mount -t proc none "$0/proc"
    mount -t sysfs -o ro none "$0/sys"
    HOME=/root exec chroot "$0" /test/debian-steps.sh' "$root"

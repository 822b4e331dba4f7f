#!/bin/sh
# Shows the loader at work on this machine's drivers and three broken ones.
#   run.sh DIRECTORY-OF-THE-BUILD
set -eu
build=$1
sources=$(dirname "$0")
demo=$(mktemp -d "${TMPDIR:-/tmp}/demo.XXXX")
trap 'rm -rf "$demo"' EXIT

compile() { ${CC:-cc} -Wall -Werror "$@"; }

mkdir "$demo/vendors"
echo /opt/uninstalled/libdriver.so > "$demo/vendors/uninstalled.icd"

compile -shared -fPIC "$sources/broken_driver.c" -o "$demo/libaborts.so"
echo "$demo/libaborts.so" > "$demo/vendors/aborts.icd"

compile -shared -x c /dev/null -o "$demo/libruntime.so"
compile -shared -fPIC "$sources/broken_driver.c" -o "$demo/libincomplete.so" \
    -Wl,--no-as-needed -L"$demo" -lruntime
rm "$demo/libruntime.so"
echo "$demo/libincomplete.so" > "$demo/vendors/incomplete.icd"

compile "$sources/devices.c" "$build/libOpenCL.so" -o "$demo/devices"

export OCL_ICD_VENDORS="$demo/vendors:${OCL_ICD_VENDORS:-${OPENCL_VENDOR_PATH:-/etc/OpenCL/vendors}}"
export OCL_LOADER_CACHE=off

printf "\nThree broken drivers now stand before this machine's own. A program carries on:\n\n"
echo '$ ocl-loader run -- ./devices'
"$build/ocl-loader" run -- "$demo/devices"

printf '\nThe doctor explains each of them:\n\n'
echo '$ ocl-loader doctor'
status=0
"$build/ocl-loader" doctor || status=$?
# 1 says that it found something broken.
[ "$status" = 1 ]

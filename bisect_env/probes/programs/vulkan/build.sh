# Builds the C++ program $1 of this folder as $BUILD_DIR/probe, with the C that reaches Vulkan. It needs no headers.
set -eu
. "$PROBE_DIR/shell.sh"

program=$PROBE_DIR/vulkan/$1
set --
for source in c/outcome c/tools vulkan/device vulkan/module vulkan/step vulkan/compute; do
    object=$TMPDIR/${source#*/}.o
    gxx -x c -std=gnu11 -O1 -c "$PROBE_DIR/$source.c" -o "$object"
    set -- "$@" "$object"
done
gxx -O1 "$program" "$@" -ldl -pthread -o "$BUILD_DIR/probe"

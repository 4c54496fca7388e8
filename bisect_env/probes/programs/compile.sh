# Does ocloc build the kernel for the GPU? No GPU need be present.
. "$PROBE_DIR/shell.sh"
choose_ocloc
file=${PROBE_FILE:-$PROBE_DIR/sample.cl}
work=$(mktemp -d) || untestable "there is no folder to compile into"

set -- compile -file "$file" -device "$target" -out_dir "$work" -output kernel
[ "$(od -An -N4 -tx1 "$file" | tr -d ' ')" = 03022307 ] && set -- "$@" -spirv_input
[ -n "${PROBE_OPTIONS:-}" ] && set -- "$@" -options "$PROBE_OPTIONS"

# ocloc's exit codes are its negative error numbers.
BUILD_FAILED=245
INVALID_DEVICE=223
"$ocloc" "$@"
status=$?
case $status in
    0) ;;
    "$INVALID_DEVICE") untestable "this ocloc does not know the GPU $target" ;;
    "$BUILD_FAILED") exit 1 ;;
    *) exit $status ;;
esac

# For several GPUs ocloc writes one archive, with no suffix.
for made in "$work"/kernel*.bin "$work/kernel"; do
    if [ -s "$made" ]; then
        echo "bisect-env note: compiled, not executed"
        exit 0
    fi
done
echo "wrong: ocloc reported success and wrote no binary"
exit 1

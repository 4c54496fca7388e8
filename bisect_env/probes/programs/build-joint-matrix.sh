# Builds joint_matrix.cpp with the stack's SYCL compiler, or else with g++ for libsycl's run-time compiler.
set -eu
. "$PROBE_DIR/shell.sh"

if [ -z "${SYCL_CXX:-}" ]; then
    [ "$PROBE_AOT" != true ] || untestable "ahead-of-time code needs a sycl-compiler, and none fits this libsycl"
    exec sh "$PROBE_DIR/build-sycl.sh" joint_matrix.cpp
fi

if [ "$PROBE_AOT" = true ]; then
    choose_ocloc
    # The compiler looks for it under its plain name.
    tools=$(mktemp -d)
    ln -s "$ocloc" "$tools/ocloc"
    PATH=$tools:$PATH
    set -- -DAHEAD_OF_TIME -fsycl-targets=spir64_gen -Xs "-device $target"
fi
"$SYCL_CXX" -fsycl $REPRODUCIBLE -O2 "$@" "$PROBE_DIR/joint_matrix.cpp" -o "$BUILD_DIR/probe"

# Sourced by the shell programs and commands.

untestable() {
    printf 'bisect-env untestable: %s\n' "$*"
    exit 125
}

# Built without symbols, assertions or a build id, a program holds no path: equal inputs give equal bytes.
REPRODUCIBLE="-std=c++17 -DNDEBUG -w -s -Wl,--build-id=none"

gxx() {
    command -v g++ >/dev/null || untestable "there is no g++ to build the probe with"
    g++ $REPRODUCIBLE "$@"
}

# Runs through_dpctl/$1.py. No module in the matrix's folder may stand in for one that it imports.
with_dpctl() {
    python=${DPCTL_PYTHON:-python3}
    command -v "$python" >/dev/null || untestable "the stack has no Python with dpctl: no dpctl fits its libsycl"
    export PYTHONPATH="$PROBE_DIR${PYTHONPATH:+:$PYTHONPATH}" PYTHONSAFEPATH=1
    exec "$python" -B -u -m "through_dpctl.$1"
}

# Prints the name of the stack's offline compiler, which some packages install only with its version: ocloc-26.27.1.
find_ocloc() {
    printf '%s\n' "$PATH" | tr : '\n' | while IFS= read -r folder; do
        for file in "$folder/ocloc" "$folder"/ocloc-[0-9]* "$folder"/ocloc-legacy*; do
            if [ -f "$file" ] && [ -x "$file" ]; then
                printf '%s\n' "$file"
                return
            fi
        done
    done
}

# Sets $ocloc, and $target to the GPU to compile for: the option's, else the stack's.
choose_ocloc() {
    target=${PROBE_TARGET:-${BISECT_ENV_PCI_ID:-}}
    [ -n "$target" ] || untestable "there is no Intel GPU to compile for: give the option target, or set the device"
    ocloc=$(find_ocloc)
    [ -n "$ocloc" ] || untestable "the stack has no ocloc: add the factor compute-runtime"
}

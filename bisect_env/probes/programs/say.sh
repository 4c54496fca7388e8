# Sourced by the shell programs.

untestable() {
    printf 'bisect-env untestable: %s\n' "$*"
    exit 125
}

# Built without debug data, assertions or a build id, a program holds no path: equal inputs give equal bytes.
REPRODUCIBLE="-std=c++17 -DNDEBUG -w -s -Wl,--build-id=none"

gxx() {
    command -v g++ >/dev/null || untestable "there is no g++ to build the probe with"
    g++ $REPRODUCIBLE "$@"
}

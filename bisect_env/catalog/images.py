"""Public images to run in, and what any image can be relied on to have."""

DEFAULT_IMAGE = "ubuntu:24.04"
_GLIBC = {DEFAULT_IMAGE: (2, 39), "debian:trixie": (2, 41)}
_NEWEST = "debian:sid"

# Globs for Debian packages that a layer leaves to the image. An older copy on the search path would break the
# image's own programs, and the rest only serve installing.
BASE_PACKAGES = (
    "libc6", "libc6-dev", "libc-bin", "libcrypt1", "libgcc-s1", "libgcc1", "libstdc++6", "gcc-*-base",
    "zlib1g", "libzstd1", "liblzma5", "libbz2-1.0", "liblz4-1", "libtinfo6", "libmd0", "libselinux1", "libpcre2-8-0",
    "libacl1", "libattr1", "libcap2", "libgmp10", "libsystemd0", "libudev1", "libuuid1", "libblkid1", "libmount1",
    "debconf", "debconf-2.0", "adduser", "ucf", "init-system-helpers", "install-info", "sensible-utils", "systemd*",
)  # fmt: skip


def image_for_glibc(version: str) -> str:
    """A public image whose glibc is at least `version`."""
    needed = tuple(int(part) for part in version.split("."))
    return next((image for image, glibc in _GLIBC.items() if glibc >= needed), _NEWEST)

// Names a client of the first render node. A kernel that does not know the request answers EINVAL.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// Spelled out, since the headers of the machine that builds this may be older than the request.
struct drm_set_client_name {
    std::uint64_t name_len;
    std::uint64_t name;
};
#define DRM_IOCTL_SET_CLIENT_NAME _IOWR('d', 0xD1, drm_set_client_name)

int main() {
    const char *node = "/dev/dri/renderD128", *name = "bisect-env";
    int gpu = open(node, O_RDWR);
    if (gpu < 0) {
        std::perror(node);
        return 125;
    }
    auto *request = static_cast<drm_set_client_name *>(std::malloc(sizeof(drm_set_client_name)));
    *request = {std::strlen(name), reinterpret_cast<std::uintptr_t>(name)};
    int result = ioctl(gpu, DRM_IOCTL_SET_CLIENT_NAME, request);
    if (result < 0) std::perror("DRM_IOCTL_SET_CLIENT_NAME");
    std::free(request);
    return result < 0;
}

#ifndef BISECT_ENV_NODES_H
#define BISECT_ENV_NODES_H

#define ROCM_NODE "/dev/kfd"

/* Stands for `open` on a GPU's node that is not a chosen one. Without a virtual GPU there is no such file. */
int open_virtual_node(const char *path, int flags);

#endif

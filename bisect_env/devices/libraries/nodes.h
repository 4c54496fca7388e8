#ifndef BISECT_ENV_NODES_H
#define BISECT_ENV_NODES_H

/* Stands for `open` on a path under /dev/dri that is not a chosen node. Without a virtual GPU there is no such file. */
int open_virtual_node(const char *path, int flags);

#endif

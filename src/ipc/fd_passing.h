/* Passes descriptors over a Unix socket that keeps the bounds of packets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Never waits. Fails with errno. */
bool descriptors_send(int socket, const int *fds, size_t count);
/* Waits for exactly as many as were sent. They close on exec. */
bool descriptors_receive(int socket, int *fds, size_t count);

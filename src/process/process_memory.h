/* What one process holds in memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In bytes. Page cache that nobody has mapped is in none of these. */
struct resident {
    uint64_t anonymous;
    uint64_t shared; /* Shared memory, and mapped files of a tmpfs. */
    uint64_t files;  /* Other mapped files, such as programs. */
};

struct process_memory {
    pid_t pid;
    pid_t parent;
    pid_t session;
    struct resident resident;
    uint64_t peak_bytes;
};

/* False if it has gone. Unlike a read of smaps, this cannot wait on a process that is stuck. */
bool process_memory_read(pid_t pid, struct process_memory *memory);

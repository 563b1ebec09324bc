/*
 * What newer kernels offer. Each is tried first and has one fallback, which a test forces by naming
 * it in DROVER_WITHOUT: "cgroups", "clone-into-cgroup", "cgroup-kill", "memory-peak", "pidfd",
 * "close-range" or "device-bpf", separated by commas.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define KERNEL_WITHOUT_VARIABLE "DROVER_WITHOUT"
#define MAX_KERNEL_CPUS 8192 /* The size of every bitmap of the kernel's CPU numbers. */

bool kernel_may_use(const char *feature);

/* These three return -1 where the kernel lacks the call. */
pid_t kernel_fork_into(int cgroup_dir); /* As fork(), but runs no atfork handler. */
int kernel_pidfd_open(pid_t pid);
int kernel_pidfd_signal(int pidfd, int number);

/* These two are async-signal-safe. */
bool kernel_close_from(int first, bool try_close_range); /* Every descriptor from `first` up. */
void kernel_signal_reset(int number); /* Also for the two signals that glibc keeps to itself. */

/*
 * Starts a program as a child, from any thread. It inherits each descriptor that is not
 * close-on-exec. A child that must first run code of Drover's own needs a fork() instead, and says
 * why. A job's processes are such: see node/launch.h.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SPAWN_DEV_NULL (-1)

/* What is left zero is inherited. */
struct spawn {
    char *const *arguments; /* From the program, ending in NULL. */
    char *const *environment;
    int input;        /* Borrowed, or SPAWN_DEV_NULL. */
    int output;       /* Borrowed. */
    bool search_path; /* For a program with no slash. */
    bool detached;    /* It leads a process group, and ignores no signal. */
    const sigset_t *signal_mask;
};

pid_t spawn_start(const struct spawn *spawn); /* The caller reaps it. Fails with -1 and errno. */
/* Its input is a Unix socket of that type, whose other end is put in *socket. Fails with -1. */
pid_t spawn_connected(struct spawn spawn, int type, int *socket, GError **error);

/* Reaps it, unless it outlasts the monotonic deadline. It polls, so no job should wait for it. */
bool spawn_await(pid_t pid, int64_t deadline, int *wait_status);
/* Fails, and says how the program ended, unless it exited with 0. */
bool spawn_status_check(const char *program, int wait_status, GError **error);

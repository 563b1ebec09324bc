/* The pipes and terminals between a shepherd and a job's processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/host.pb-c.h"
#include "proto/tasks.pb-c.h"

/* Ours never blocks. Theirs belongs to the user, who can so open it again as /dev/stdout. */
struct task_pipe {
    int ours;
    int theirs;
};

bool task_pipe_open(struct task_pipe *pipe, const User *user, bool they_read, GError **error);
/* With the size and modes of the setup. With none, it passes every byte unchanged. */
bool task_terminal_open(struct task_pipe *pipe, const User *user, const TaskSetup *setup,
                        GError **error);
void task_terminal_resize(int terminal, const WindowSize *size);

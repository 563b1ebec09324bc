/*
 * srun --x11 on a node: an X display whose connections go to srun. It is an abstract Unix socket,
 * so the kernel vouches for the user, and there is no port, cookie or file.
 */
#pragma once

#include "shepherd/task/step_hooks.h"

extern const struct step_hooks x11_step_hooks;

/*
 * srun --x11 on a node: an X display whose connections go to srun. It is an abstract Unix socket,
 * so the kernel vouches for the user, and there is no port, cookie or file.
 */
#pragma once

#include "shepherd/plan/step_plan.h"
#include "shepherd/task/stream.h"

struct display;

bool display_is_wanted(const struct step_plan *plan);
/* Adds DISPLAY to the plan's variables. Borrows the stream. */
struct display *display_open(struct step_plan *plan, struct stream *stream, GError **error);
void display_receive(struct display *display, const TunnelMessage *update);
void display_close(struct display *display);

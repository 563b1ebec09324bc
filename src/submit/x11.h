/* --x11: the display where srun runs. Its cookie never leaves this host. */
#pragma once

#include "cli/options.h"
#include "proto/tasks.pb-c.h"

struct x11_display;

/* The setter of --x11. It also tells each srun that this command starts, in the environment. */
option_setter x11_nodes_set;

/* The nodes that were asked for, or else those that an outer srun or salloc was. */
TaskSetup__X11 x11_nodes(const char *asked);

struct x11_display *x11_display_find(GError **error); /* From DISPLAY, and xauth. */
void x11_display_free(struct x11_display *display);   /* Accepts NULL. */

/* As tunnels_handler.connect. It puts the display's cookie into the greeting. */
int x11_display_connect(const struct x11_display *display, GByteArray *greeting, GError **error);

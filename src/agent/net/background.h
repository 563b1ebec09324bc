/* Calls that may hang, such as name look-ups, kept off the loop. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

typedef void background_step(void *context);

/* Runs `work` on a thread of its own, and then `done` on the loop. Neither can be cancelled. */
bool background_run(struct event_base *loop, background_step *work, background_step *done,
                    void *context, GError **error);

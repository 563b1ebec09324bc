/*
 * Notices a commit that has stopped moving, as on a frozen disk or without a synchronous replica.
 *
 * The commit is never cancelled: PostgreSQL would then report success for what only it has stored.
 */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/*
 * Called when the commit has stalled. `reader` is a connection that has just read the queue without
 * hanging. If it is NULL, there may be a second call with one.
 */
typedef void stall_handler(struct controller *controller, const GError *cause,
                           struct store *reader);

struct stall_watch;
/* Borrows `writer`, the connection that commits. */
struct stall_watch *stall_watch_new(struct controller *controller, const char *location,
                                    const struct store *writer, stall_handler *handler,
                                    GError **error);

/* Call these before and after each commit. */
void stall_watch_begin(struct stall_watch *watch, const struct config *config);
void stall_watch_end(struct stall_watch *watch);

bool stall_watch_has_fired(const struct stall_watch *watch); /* For the commit in flight. */

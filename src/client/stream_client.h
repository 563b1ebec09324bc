/*
 * A client's end of one step's stream: see docs/streams.md. It runs in client_poll_wait(), or in
 * the caller's own loop. It connects, and after any break connects and resumes, by itself.
 */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#include "client/client.h"
#include "proto/tasks.pb-c.h"

struct stream_client;
typedef struct stream_client StreamClient;

enum stream_role {
    STREAM_OWNER, /* The one command that the tasks wait for. */
    /*
     * Gets each node's usage, and then a copy of its output, exits, notices and `done`. Output that
     * it is too slow for is left out, with a notice. A node where the step is over sends only
     * `done`.
     */
    STREAM_OBSERVER,
};

/*
 * Called only from stream_client_serve(). Each may call anything here but that and
 * stream_client_free(). A node is an index in Step.nodes, and all arguments are borrowed.
 */
struct stream_client_handler {
    /* Each message comes once, and those of one node and lane come in order. */
    void (*received)(void *context, uint32_t node, const Upward *message);
    /*
     * Once for each outage of a node that has not sent `done`, or of the local agent, which counts
     * for every node. The node is tried again until it is given up. `was_reached` tells a break,
     * which an agent's restart also causes, from a node that has never answered.
     */
    void (*unreachable)(void *context, uint32_t node, const char *name, const char *cause,
                        bool was_reached);
    /* The last call: the step is unknown or over (INVALID_STEP), or the caller may not attach. */
    void (*refused)(void *context, const GError *error);
};

/* Reads only the step's job_id, attempt, id and nodes. Borrows the handler. */
struct stream_client *stream_client_new(struct client *client, const Step *step,
                                        enum stream_role role,
                                        const struct stream_client_handler *handler, void *context,
                                        GError **error);
/* Sends the last acknowledgements, which the shepherds wait for. Accepts NULL. */
void stream_client_free(struct stream_client *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StreamClient, stream_client_free)

/* Before each poll. Returns the monotonic time to wait until at most, or 0. */
int64_t stream_client_prepare(struct stream_client *stream, struct pollfd *poll);
void stream_client_serve(struct stream_client *stream, short revents); /* After each poll. */

/*
 * While held, no output, exit, notice or `done` is delivered, and so the tasks soon wait. The
 * messages that overtake these still come. It takes effect at once, even from within `received`.
 */
void stream_client_hold(struct stream_client *stream, bool held);

/* The most that one Downward.input should carry. */
#define STREAM_INPUT_BYTES (64U << 10)

/*
 * The owner broadcasts a copy of the message, also to nodes that are not reached yet. It never
 * refuses: whoever reads input asks stream_client_has_room() first, and again after each serve.
 */
void stream_client_send(struct stream_client *stream, const Downward *message);
bool stream_client_has_room(const struct stream_client *stream);

/* Whether the node answers now, which is how the end of an outage is seen. */
bool stream_client_node_is_reached(const struct stream_client *stream, uint32_t node);

/* Whether this host has never had an agent, as opposed to one that is away. */
bool stream_client_lacks_agent(const struct stream_client *stream);

/* Stops connecting to the node, reading from it and buffering for it. `done` does this too. */
void stream_client_node_give_up(struct stream_client *stream, uint32_t index);

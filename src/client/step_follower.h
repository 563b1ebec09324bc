/* A step's stream as sattach, sbcast and sstat follow it: until each node is done or given up. */
#pragma once

#include "client/step_session.h"
#include "client/stream_client.h"

struct step_follower;
typedef struct step_follower StepFollower;

struct step_follower_config {
    const Step *step;
    enum stream_role role;
    /* Reports the end of the step. An owner must have one. The follower takes it. */
    struct client_session *client_session;
    /* The remaining nodes are given up after this long with no activity. 0 means never. */
    uint32_t timeout_seconds;
    bool reports_unreachable; /* Names the first unreachable node in a note. */
    /* A node is an index in Step.nodes. Any `done` comes as a call of `ended` instead. */
    void (*received)(void *context, uint32_t node, const Upward *message);
    /* At most once for each node. `failure` is NULL if all went well. */
    void (*ended)(void *context, uint32_t node, const char *failure);
    void *context;
};

struct step_follower *step_follower_new(struct client *client,
                                        const struct step_follower_config *config, GError **error);
void step_follower_free(struct step_follower *follower); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepFollower, step_follower_free)

/* Waits once, also for `other` unless it is NULL, and hands over what came. Fails if refused. */
bool step_follower_poll(struct step_follower *follower, struct pollfd *other, GError **error);
bool step_follower_is_over(const struct step_follower *follower);

/* The name is borrowed, and lasts as long as the follower. */
const char *step_follower_node_name(const struct step_follower *follower, uint32_t node);
/* Stops following the node, with no call of `ended`. */
void step_follower_node_leave(struct step_follower *follower, uint32_t node);

/* As stream_client's. Sending counts as activity, and the timeout does not run while held. */
void step_follower_hold(struct step_follower *follower, bool held);
bool step_follower_has_room(const struct step_follower *follower);
void step_follower_send(struct step_follower *follower, const Downward *message);

/* A step's stream as sattach, sbcast and sstat follow it: until each node is done or given up. */
#pragma once

#include "tools/step_call.h"
#include "tools/stream_client.h"

struct step_line;
typedef struct step_line StepLine;

struct step_line_plan {
    const Step *step;
    enum stream_role role;
    /* To learn of the step's end from the controller too, as an owner must. The line takes it. */
    struct attendant *attendant;
    /* The nodes that are left are given up when nothing has moved for this long. 0 means never. */
    uint32_t patience_seconds;
    bool waits_aloud; /* The first node that cannot be reached is named on standard error. */
    /* A node is an index in Step.nodes. Any `done` comes as a call of `ended` instead. */
    void (*received)(void *context, uint32_t node, const Upward *message);
    /* At most once for each node. `failure` is NULL if all went well. */
    void (*ended)(void *context, uint32_t node, const char *failure);
    void *context;
};

struct step_line *step_line_new(const struct step_line_plan *plan, GError **error);
void step_line_free(struct step_line *line); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepLine, step_line_free)

/* Waits once, also for `other` unless it is NULL, and hands over what came. Fails if refused. */
bool step_line_turn(struct step_line *line, struct pollfd *other, GError **error);
bool step_line_is_over(const struct step_line *line);

const char *step_line_node_name(const struct step_line *line, uint32_t node); /* Borrowed. */
void step_line_node_leave(struct step_line *line, uint32_t node); /* With no call of `ended`. */

/* As stream_client's. Sending counts as movement, and patience does not run out while held. */
void step_line_hold(struct step_line *line, bool held);
bool step_line_has_room(const struct step_line *line);
void step_line_send(struct step_line *line, const Downward *message);

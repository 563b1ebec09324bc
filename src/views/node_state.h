/* A node's state as users read and name it, for sinfo and scontrol alike. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/node.pb-c.h"

/* A state is one base and any of the flags. As a number, it is in the order that sinfo sorts by. */
enum node_state {
    NODE_UNKNOWN,
    NODE_DOWN,
    NODE_IDLE,
    NODE_ALLOCATED,
    NODE_MIXED,
    NODE_FUTURE,
    NODE_BASE_MASK = 7,

    NODE_DRAIN = 1 << 3,
    NODE_COMPLETING = 1 << 4,
    NODE_NOT_RESPONDING = 1 << 5,
    NODE_FAIL = 1 << 6,
    NODE_REBOOT_REQUESTED = 1 << 7,
    NODE_REBOOT_ISSUED = 1 << 8,
    NODE_RESERVED = 1 << 9,
    NODE_MAINTENANCE = 1 << 10,
};

enum node_state node_state_of(const NodeInfo *node);
bool node_state_is_busy(enum node_state state);
bool node_state_is_unavailable(
    enum node_state state); /* Down or drained, so no CPU counts as idle. */

enum node_state_style {
    NODE_STATE_COMPACT,  /* drng* */
    NODE_STATE_LONG,     /* draining* */
    NODE_STATE_COMPLETE, /* mixed+drain+not_responding */
};
GString *node_state_format(GString *out, enum node_state state, enum node_state_style style);

GString *node_state_words(GString *out, enum node_state state); /* "MIXED,DRAIN" */

/* What --states selects: "idle,mixed" for any of them, or "idle&~drain" for all. */
struct node_state_filter {
    uint64_t matches[32]; /* A bit for each value of enum node_state. */
};
bool node_state_filter_parse(const char *text, struct node_state_filter *filter, GError **error);
bool node_state_filter_test(const struct node_state_filter *filter, enum node_state state);
void node_state_names_format(GString *out); /* Those that a filter takes, one to a line. */

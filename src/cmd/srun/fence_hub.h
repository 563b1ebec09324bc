/* srun's part in MPI start-up: collects each node's part of a Fence, and joins the parts. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/tasks.pb-c.h"

struct fence_hub;
typedef struct fence_hub FenceHub;

/* `complete` must send the whole, which it borrows, to every node of the step. */
struct fence_hub *fence_hub_new(uint32_t node_count,
                                void (*complete)(void *context, const Fence *whole), void *context);

/*
 * Takes the part that came from a node, given by its index in the step's. A failure, such as a
 * whole too large to send, leaves ranks waiting, so the caller must end the step.
 */
bool fence_hub_add(struct fence_hub *hub, uint32_t node, const Fence *part, GError **error);

void fence_hub_node_leave(struct fence_hub *hub, uint32_t node); /* Its tasks have all ended. */
/* A node that has left and that some fence waits for, so that it can never complete; or -1. */
int64_t fence_hub_missing_node(const struct fence_hub *hub);
int64_t fence_hub_laggard(const struct fence_hub *hub); /* Any that a fence waits for, or -1. */

void fence_hub_free(struct fence_hub *hub); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FenceHub, fence_hub_free)

/* An LRU cache of scripts and environments for launches. Misses are read from the store. */
#pragma once

#include "controller/support/workers.h"

struct payloads;

struct payloads *payloads_new(struct event_base *loop, struct workers *fetchers);

void payloads_cache(struct payloads *payloads, uint64_t id, const Payload *payload); /* Copies. */

/* The payload is borrowed for the call. It is NULL with an error. */
typedef void payload_ready(void *context, const Payload *payload, const GError *error);

/* Borrowed until the next event. NULL when it has to be fetched. */
const Payload *payloads_find(struct payloads *payloads, uint64_t id);
/* Calls back from the loop, never from within this call. */
void payloads_fetch(struct payloads *payloads, uint64_t id, payload_ready *ready, void *context);

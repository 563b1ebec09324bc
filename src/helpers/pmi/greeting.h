/* How a process that has connected to PMI_PORT says which rank it is. This does no I/O. */
#pragma once

#include <stdint.h>

#include "helpers/pmi/wire.h"

struct pmi_greeting {
    enum pmi_version version; /* Starts as PMI_1. */
    GString *unread;
    uint32_t rank;
};

enum pmi_greeting_state { GREETING_PARTIAL, GREETING_WHOLE, GREETING_BAD };

/*
 * Reads on, and appends whatever must be sent back meanwhile to `reply`. Once it is whole, `unread`
 * starts with the request that named the rank, which is the server's to answer.
 */
enum pmi_greeting_state pmi_greeting_read(struct pmi_greeting *greeting, GString *reply);

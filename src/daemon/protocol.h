/* Which versions of Drover may share a cluster: see PROTOCOL_LEVEL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Refuses a peer that is too old. Whether this end is too old is for a newer peer to say. */
bool protocol_check(const char *peer, const char *version, uint32_t level, GError **error);

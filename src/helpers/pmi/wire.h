/*
 * The two PMI protocols as bytes. A session starts in the first, and `init` may choose the second.
 *
 *   PMI-1   "cmd=put key=a value=b\n", or for spawn "mcmd=spawn\n", a pair a line, and "endcmd\n"
 *   PMI-2   six characters of length, then "cmd=kvs-put;key=a;value=b;", with ";;" for ";"
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum pmi_version { PMI_1 = 1, PMI_2 = 2 };

enum { PMI_MAX_MESSAGE_BYTES = 65536 };

/*
 * Reads the first message of any bytes. Returns its size, 0 if it has not all come, or -1. *pairs
 * gets its keys and values by turns, ending in NULL, for the caller to g_strfreev(). The first
 * value is the command.
 */
ssize_t pmi_message_parse(enum pmi_version version, const char *bytes, size_t size, char ***pairs,
                          GError **error);

const char *pmi_value_find(char *const *pairs, const char *key); /* Or NULL. */

void pmi_pair_append(GString *message, enum pmi_version version, const char *key,
                     const char *value);
void pmi_message_finish(GString *message, enum pmi_version version);

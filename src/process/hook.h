/*
 * Runs a site's or a user's program under drover-hook, which enforces its deadline and collects its
 * output. The hook and all that it has started are killed when the caller cancels it, or dies.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "proto/hook.pb-c.h"
#include "proto/message.h"

#define DEFAULT_HOOK_SECONDS 600

struct hook {
    pid_t supervisor;
    int socket; /* Readable once the hook has ended. */
};

/* Returns NULL, or at once the report of a hook that could not be started. Caller frees. */
HookReport *hook_start(struct hook *hook, const HookOrder *order);
void hook_cancel(const struct hook *hook); /* It must still be finished. */
/* Waits, unless the socket is readable. Never NULL. Caller frees. */
HookReport *hook_finish(struct hook *hook, const char *name);
HookReport *hook_run(const HookOrder *order); /* Both in one. */

/* Starts one of Drover's programs, with the other end of the socket as its standard input. */
bool helper_start(const char *name, char *const *environment, pid_t *pid, int *socket,
                  GError **error);

/* An order that borrows its arguments. The environment is packed as in Payload. */
HookOrder hook_order(const char *name, const char *program, const GString *environment,
                     uint32_t seconds);
void hook_environment_pack(GString *packed, char *const *environment);

/* Users write "none" to decline the site's program. */
static inline bool hook_is_given(const char *program)
{
    return program && *program && g_ascii_strcasecmp(program, "none") != 0;
}

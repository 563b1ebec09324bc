#include "process/hook.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "process/spawn.h"

static HookReport *failure_report(const char *name, const char *failure)
{
    HookReport *report = message_new(&hook_report__descriptor);
    message_text_set(&report->name, name);
    message_text_set(&report->failure, failure);
    return report;
}

bool helper_start(const char *name, char *const *environment, pid_t *pid, int *socket,
                  GError **error)
{
    g_autofree char *program = local_program_path(name);
    const struct spawn spawn = { (char *[]){ program, NULL }, environment };
    pid_t child = spawn_connected(spawn, SOCK_STREAM, socket, error);
    if (child > 0)
        *pid = child;
    return child > 0;
}

HookReport *hook_start(struct hook *hook, const HookOrder *order)
{
    g_autoptr(GError) error = NULL;
    *hook = (struct hook){ .socket = -1 };
    /* The supervisor may run as a user, who must not see a daemon's environment. */
    if (!helper_start("drover-hook", (char *[]){ NULL }, &hook->supervisor, &hook->socket, &error))
        return failure_report(order->name, error->message);
    if (!frame_send(hook->socket, order, NULL))
        hook_cancel(hook);
    return NULL;
}

void hook_cancel(const struct hook *hook)
{
    shutdown(hook->socket, SHUT_WR);
}

HookReport *hook_finish(struct hook *hook, const char *name)
{
    HookReport *report = frame_receive(hook->socket, &hook_report__descriptor, NULL, NULL);
    fd_close(&hook->socket);
    /* The report is the supervisor's last act. */
    TEMP_FAILURE_RETRY(waitpid(hook->supervisor, NULL, 0));
    return report ?: failure_report(name, "drover-hook died");
}

HookReport *hook_run(const HookOrder *order)
{
    struct hook hook;
    return hook_start(&hook, order) ?: hook_finish(&hook, order->name);
}

HookOrder hook_order(const char *name, const char *program, const GString *environment,
                     uint32_t seconds)
{
    HookOrder order = HOOK_ORDER__INIT;
    order.name = (char *)name;
    order.program = (char *)program;
    order.environment = (ProtobufCBinaryData){ environment->len, (uint8_t *)environment->str };
    order.seconds = seconds ?: DEFAULT_HOOK_SECONDS;
    return order;
}

void hook_environment_pack(GString *packed, char *const *environment)
{
    for (char *const *entry = environment; *entry; entry++)
        g_string_append_len(packed, *entry, (gssize)strlen(*entry) + 1);
}

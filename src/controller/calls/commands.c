#include "controller/calls/commands.h"

#include "base/fault.h"
#include "base/fd.h"
#include "controller/calls/call.h"
#include "controller/support/log_ratelimit.h"
#include "daemon/channel.h"
#include "daemon/daemon.h"
#include "daemon/request_kind.h"
#include "ipc/local.h"

enum {
    IDLE_SECONDS = 60,
    UNREAD_SECONDS = 1800, /* The end of a listing may wait for a pager. */
};

struct commands {
    struct controller *controller;
    struct listener *listener;
    struct quotas *quotas;
};

struct command {
    struct connection connection;
    struct commands *commands;
    struct channel *channel;
    Caller *caller;
    struct claim claim; /* For its request and its unsent reply. */
    bool refused;       /* It is hung up on once it has been told why. */
};

static void command_free(struct command *command)
{
    connection_hang_up(&command->connection);
    claim_release(&command->claim);
    channel_free(command->channel);
    message_free(command->caller);
    g_free(command);
}

static void command_drop_log(const struct command *command, const char *cause)
{
    log_ratelimited("hung up on a command of uid %u: %s", command->caller->uid, cause);
}

static void command_refuse(struct command *command, const GError *error)
{
    command_drop_log(command, error->message);
    Fault fault = fault_from(error);
    Reply reply = REPLY__INIT;
    reply.fault = &fault;
    reply.lacks_room = fault.code == FAULT__CODE__UNREACHABLE;
    channel_send(command->channel, &reply);
    channel_pause(command->channel, true);
    claim_resize(&command->claim, 0, NULL);
    connection_cut(&command->connection);
    command->refused = true;
}

static bool request_admit(struct command *command, size_t size)
{
    if (command->connection.call || channel_unsent(command->channel)) {
        command_drop_log(command, "it sent a request before the last one was answered");
        command_free(command);
        return false;
    }
    g_autoptr(GError) error = NULL;
    if (!claim_message_admit(&command->claim, size, &error))
        command_refuse(command, error);
    return !error;
}

static void request_announced(void *command, size_t size)
{
    request_admit(command, size);
}

static void request_take(void *context, const uint8_t *frame, size_t size)
{
    struct command *command = context;
    if (!request_admit(command, size))
        return;
    ProtobufCBinaryData request = { size, (uint8_t *)frame };
    g_autoptr(GError) error = NULL;
    if (!claim_kind_set(&command->claim, request_claim_kind(request), &error)) {
        command_refuse(command, error);
        return;
    }
    channel_silence_limit(command->channel, 0);
    connection_call(&command->connection, command->commands->controller, command->caller, request);
}

static void reply_send(struct connection *connection, ProtobufCBinaryData reply, bool more)
{
    struct command *command = (struct command *)connection;
    g_autoptr(GError) error = NULL;
    if (!claim_resize(&command->claim, (more ? command->claim.bytes : 0) + reply.len, &error) &&
        reply.len > SMALL_REPLY_BYTES) {
        command_refuse(command, error);
        return;
    }
    channel_send_packed(command->channel, reply.data, reply.len);
    if (!more)
        channel_silence_limit(command->channel, UNREAD_SECONDS);
}

static void command_drained(void *context)
{
    struct command *command = context;
    claim_resize(&command->claim, 0, NULL);
    if (command->refused)
        command_free(command);
    else if (command->connection.call)
        connection_drained(&command->connection);
    else
        channel_silence_limit(command->channel, IDLE_SECONDS);
}

static void command_closed(void *command, const GError *error)
{
    Fault__Code code = error ? fault_code(error) : FAULT__CODE__UNREACHABLE;
    if (code != FAULT__CODE__UNREACHABLE && code != FAULT__CODE__TIMED_OUT)
        command_drop_log(command, error->message);
    command_free(command);
}

static void command_accept(void *context, int accepted)
{
    static const struct channel_handler handler = {
        .announced = request_announced,
        .received = request_take,
        .drained = command_drained,
        .closed = command_closed,
    };
    struct commands *commands = context;
    AUTO_FD int socket = accepted;
    g_autoptr(GError) error = NULL;
    Caller *caller = local_peer(socket, &error);
    if (!caller) {
        log_ratelimited("%s", error->message);
        return;
    }
    struct command *command = g_new(struct command, 1);
    *command = (struct command){
        .connection = { reply_send, accepted },
        .commands = commands,
        .channel = channel_new(commands->controller->loop, fd_take(&socket), &handler, command),
        .caller = caller,
    };
    channel_silence_limit(command->channel, IDLE_SECONDS);
    if (!claim_open(&command->claim, commands->quotas, caller->uid, &error))
        command_refuse(command, error);
}

bool commands_listen(struct controller *controller, const char *run_dir, GError **error)
{
    int socket = local_listen(run_dir, CONTROLLER_SOCKET, error);
    if (socket < 0)
        return false;
    struct commands *commands = g_new(struct commands, 1);
    *commands = (struct commands){
        .controller = controller,
        .listener = listener_new(controller->loop, socket, command_accept, commands),
        .quotas = quotas_new("the controller"),
    };
    return true;
}

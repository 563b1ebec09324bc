#include "agent/relay.h"

#include "base/fault.h"
#include "base/fd.h"
#include "base/input_limits.h"
#include "daemon/daemon.h"
#include "daemon/request_kind.h"
#include "ipc/local.h"

enum { ENVELOPE_BYTES = 1 << 20 }; /* Room in a frame for the caller, with any number of groups. */

struct relay {
    struct event_base *loop;
    struct uplink *uplink;
    struct listener *listener;
    GHashTable *commands; /* By call. */
    struct quotas *quotas;
    uint64_t last_call;
};

enum command_state {
    COMMAND_IDLE,
    COMMAND_WAITING, /* For the controller's next reply. */
    COMMAND_READING, /* A reply that more will follow. */
    COMMAND_REFUSED, /* It is hung up on once it has been told why. */
};

struct command {
    struct relay *relay;
    uint64_t call;
    enum command_state state;
    struct channel *channel;
    Caller *caller;
    struct claim claim; /* For its request or latest reply. */
};

static bool command_is_calling(const struct command *command)
{
    return command->state == COMMAND_WAITING || command->state == COMMAND_READING;
}

static void command_free(void *data)
{
    struct command *command = data;
    if (command_is_calling(command)) {
        uplink_send_for(command->relay->uplink, command->caller->uid,
                        FROM_AGENT_OF(HUNG_UP, .hung_up = command->call));
    }
    claim_release(&command->claim);
    channel_free(command->channel);
    message_free(command->caller);
    g_free(command);
}

static void command_drop(struct command *command)
{
    g_hash_table_remove(command->relay->commands, &command->call);
}

/* With `lacks_room`, a command that would wait anyway, such as srun, retries. */
static void command_refuse(struct command *command, const GError *error, bool lacks_room)
{
    Fault fault = fault_from(error);
    Reply reply = REPLY__INIT;
    reply.fault = &fault;
    reply.lacks_room = lacks_room;
    channel_send(command->channel, &reply);
    channel_pause(command->channel, true);
    command->state = COMMAND_REFUSED;
}

static bool request_check(struct command *command, size_t size, GError **error)
{
    if (size > MAX_FRAME_BYTES - ENVELOPE_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "a request of %zu bytes is over the limit of %u", size,
                         MAX_FRAME_BYTES - ENVELOPE_BYTES);
    /* The backlog outlasts the commands that made it, so their claims do not bound it. */
    uid_t uid = command->caller->uid;
    size_t backlog = uplink_backlog(command->relay->uplink, uid);
    return claim_message_admit(&command->claim, channel_unsent(command->channel) + size, error) &&
           user_bytes_check(uid, backlog + size, "the link to the controller", error) &&
           uplink_room_check(command->relay->uplink, error);
}

/* Refuses the command, or hangs up on it, unless a request of this size may be passed on. */
static bool request_admit(struct command *command, size_t size)
{
    g_autoptr(GError) error = NULL;
    if (command->state != COMMAND_IDLE) {
        command_drop(command);
        return false;
    }
    if (!request_check(command, size, &error))
        command_refuse(command, error, false);
    return !error;
}

static void request_announced(void *command, size_t size)
{
    request_admit(command, size);
}

static void request_pass(void *context, const uint8_t *frame, size_t size)
{
    struct command *command = context;
    if (!request_admit(command, size))
        return;
    RelayedRequest request = RELAYED_REQUEST__INIT;
    request.call = command->call;
    request.caller = command->caller;
    request.request = (ProtobufCBinaryData){ .len = size, .data = (uint8_t *)frame };
    g_autoptr(GError) error = NULL;
    if (!claim_kind_set(&command->claim, request_claim_kind(request.request), &error)) {
        command_refuse(command, error, true);
        return;
    }
    uplink_send_for(command->relay->uplink, command->caller->uid,
                    FROM_AGENT_OF(REQUEST, .request = &request));
    command->state = COMMAND_WAITING;
}

static void command_drained(void *context)
{
    struct command *command = context;
    claim_resize(&command->claim, 0, NULL);
    if (command->state == COMMAND_REFUSED) {
        command_drop(command);
    } else if (command->state == COMMAND_READING) {
        uplink_send_for(command->relay->uplink, command->caller->uid,
                        FROM_AGENT_OF(DRAINED, .drained = command->call));
        command->state = COMMAND_WAITING;
    }
}

static void command_closed(void *command, const GError *error)
{
    command_drop(command);
}

static void command_accept(void *context, int accepted)
{
    static const struct channel_handler handler = {
        .announced = request_announced,
        .received = request_pass,
        .drained = command_drained,
        .closed = command_closed,
    };
    struct relay *relay = context;
    AUTO_FD int socket = accepted;
    g_autoptr(GError) error = NULL;
    Caller *caller = local_peer(socket, &error);
    if (!caller) {
        g_warning("%s", error->message);
        return;
    }
    struct command *command = g_new(struct command, 1);
    *command = (struct command){
        .relay = relay,
        .call = ++relay->last_call,
        .channel = channel_new(relay->loop, fd_take(&socket), &handler, command),
        .caller = caller,
    };
    g_hash_table_insert(relay->commands, &command->call, command);
    if (!claim_open(&command->claim, relay->quotas, caller->uid, &error))
        command_refuse(command, error, true);
}

struct relay *relay_new(struct event_base *loop, const char *run_dir, struct uplink *uplink,
                        struct quotas *quotas, GError **error)
{
    int socket = local_listen(run_dir, AGENT_SOCKET, error);
    if (socket < 0)
        return NULL;
    struct relay *relay = g_new(struct relay, 1);
    *relay = (struct relay){
        .loop = loop,
        .uplink = uplink,
        .listener = listener_new(loop, socket, command_accept, relay),
        .commands = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, command_free),
        .quotas = quotas,
    };
    return relay;
}

void relay_reply_deliver(struct relay *relay, const RelayedReply *reply)
{
    struct command *command = g_hash_table_lookup(relay->commands, &reply->call);
    if (!command || !command_is_calling(command))
        return;
    command->state = reply->more ? COMMAND_READING : COMMAND_IDLE;
    if (claim_message_admit(&command->claim, channel_unsent(command->channel) + reply->reply.len,
                            NULL))
        channel_send_packed(command->channel, reply->reply.data, reply->reply.len);
    else
        command_drop(command);
}

static gboolean call_is_in_flight(void *call, void *command, void *unused)
{
    return command_is_calling(command);
}

void relay_calls_abandon(struct relay *relay)
{
    g_hash_table_foreach_remove(relay->commands, call_is_in_flight, NULL);
}

#include "controller/agents/relayed.h"

#include "base/fault.h"
#include "controller/calls/call.h"
#include "daemon/quota.h"

struct relayed {
    struct connection connection;
    GHashTable *calls;
    struct channel *channel;
    uint64_t name;
    uint32_t uid;
};

static void relayed_free(void *data)
{
    struct relayed *relayed = data;
    connection_cut(&relayed->connection);
    g_free(relayed);
}

GHashTable *relayed_calls_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, relayed_free);
}

/* What to send in place of a reply for which its user has no room, or NULL. */
static GBytes *refusal_pack(const struct relayed *relayed, size_t size)
{
    g_autoptr(GError) error = NULL;
    size_t backlog = channel_backlog(relayed->channel, relayed->uid);
    if (size <= SMALL_REPLY_BYTES ||
        user_bytes_check(relayed->uid, backlog + size, "the link to this host", &error))
        return NULL;
    Fault fault = fault_from(error);
    Reply reply = REPLY__INIT;
    reply.fault = &fault;
    return message_pack(&reply);
}

static void relayed_reply_send(struct connection *connection, ProtobufCBinaryData packed, bool more)
{
    struct relayed *relayed = (struct relayed *)connection;
    g_autoptr(GBytes) refusal = refusal_pack(relayed, packed.len);
    RelayedReply reply = RELAYED_REPLY__INIT;
    reply.call = relayed->name;
    reply.reply = refusal ? binary_borrow(refusal) : packed;
    reply.more = more && !refusal;
    channel_send_for(relayed->channel, relayed->uid, TO_AGENT_OF(REPLY, .reply = &reply));
    if (!reply.more)
        g_hash_table_remove(relayed->calls, &reply.call);
}

bool relayed_begin(GHashTable *calls, struct controller *controller, struct channel *channel,
                   const char *relay, const RelayedRequest *request, GError **error)
{
    if (!request->caller)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "it relayed a request with no caller");
    struct relayed *relayed = g_new(struct relayed, 1);
    *relayed = (struct relayed){
        .connection = { relayed_reply_send, channel_socket(channel), .relay = relay },
        .calls = calls,
        .channel = channel,
        .name = request->call,
        .uid = request->caller->uid,
    };
    g_hash_table_replace(calls, &relayed->name, relayed);
    connection_call(&relayed->connection, controller, request->caller, request->request);
    return true;
}

void relayed_drained(GHashTable *calls, uint64_t name)
{
    struct relayed *relayed = g_hash_table_lookup(calls, &name);
    if (relayed)
        connection_drained(&relayed->connection);
}

void relayed_hang_up(GHashTable *calls, uint64_t name)
{
    struct relayed *relayed = g_hash_table_lookup(calls, &name);
    if (relayed)
        connection_hang_up(&relayed->connection);
    g_hash_table_remove(calls, &name);
}

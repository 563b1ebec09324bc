#include "agent/logins.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/order.h"
#include "daemon/channel.h"
#include "daemon/daemon.h"
#include "ipc/local.h"
#include "ipc/login.h"

struct logins {
    const struct runtime *runtime;
    GHashTable *attempts;
    struct listener *listener;
    GHashTable *callers; /* By ticket. */
    uint64_t last_ticket;
};

struct candidate {
    AttemptId id;
    int64_t since;
};

/* One pam_drover connection. It lasts until the module hangs up: the module has the timeout. */
struct caller {
    struct logins *logins;
    struct channel *channel;
    Adoption adoption;
    GArray *candidates; /* Those that have not refused. The last is being asked. */
    struct login_reply reply;
};

static void caller_free(void *data)
{
    struct caller *caller = data;
    channel_free(caller->channel);
    g_array_unref(caller->candidates);
    g_free(caller);
}

static int candidate_compare(const void *first_key, const void *second_key)
{
    const struct candidate *first = first_key;
    const struct candidate *second = second_key;
    return ORDER_OF(first->since, second->since) ?: ORDER_OF(first->id.job_id, second->id.job_id);
}

static void candidates_find(struct caller *caller, uid_t uid)
{
    const struct logins *logins = caller->logins;
    g_autoptr(GList) attempts = g_hash_table_get_values(logins->attempts);
    for (const GList *link = attempts; link; link = link->next) {
        struct candidate candidate = { *attempt_id(link->data) };
        uid_t owner;
        if (spool_owner_read(&logins->runtime->spool, &candidate.id, &owner, &candidate.since) &&
            owner == uid)
            g_array_append_val(caller->candidates, candidate);
    }
    g_array_sort(caller->candidates, candidate_compare);
}

static const AttemptId *candidate_current(const struct caller *caller)
{
    return &g_array_index(caller->candidates, struct candidate, caller->candidates->len - 1).id;
}

static void candidate_drop(struct caller *caller)
{
    g_array_set_size(caller->candidates, caller->candidates->len - 1);
}

static void reply_send(struct caller *caller)
{
    g_array_set_size(caller->candidates, 0);
    channel_send_packed(caller->channel, &caller->reply, sizeof(caller->reply));
}

static void candidate_ask(struct caller *caller)
{
    for (; caller->candidates->len > 0; candidate_drop(caller)) {
        struct attempt *attempt =
            g_hash_table_lookup(caller->logins->attempts, candidate_current(caller));
        if (attempt && attempt_adoption_offer(attempt, &caller->adoption))
            return;
    }
    reply_send(caller);
}

void logins_answer_take(struct logins *logins, const Adoption *adoption)
{
    struct caller *caller = g_hash_table_lookup(logins->callers, &adoption->ticket);
    if (!caller || caller->candidates->len == 0)
        return;
    struct login_reply *reply = &caller->reply;
    uint64_t job_id = candidate_current(caller)->job_id;
    if (*adoption->refusal) {
        g_snprintf(reply->refusal, sizeof(reply->refusal), "cannot enter job %" PRIu64 ": %s",
                   job_id, adoption->refusal);
        candidate_drop(caller);
        candidate_ask(caller);
        return;
    }
    *reply = (struct login_reply){ job_id, adoption->namespace_pid };
    reply_send(caller);
}

static void caller_closed(void *context, const GError *error)
{
    struct caller *caller = context;
    g_hash_table_remove(caller->logins->callers, &caller->adoption.ticket);
}

static void request_take(void *context, const uint8_t *frame, size_t size)
{
    struct caller *caller = context;
    struct login_request request;
    struct ucred peer;
    if (size != sizeof(request) || getsockopt(channel_socket(caller->channel), SOL_SOCKET,
                                              SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) })) {
        caller_closed(caller, NULL);
        return;
    }
    memcpy(&request, frame, size);
    if (request.adopt && peer.pid == 0) {
        caller->reply =
            (struct login_reply){ .refusal = "is outside the process table of drover-agent" };
        reply_send(caller);
        return;
    }
    caller->adoption.pid = request.adopt ? (uint32_t)peer.pid : 0;
    candidates_find(caller, request.uid);
    candidate_ask(caller);
}

static void caller_accept(void *context, int socket)
{
    static const struct channel_handler handler = { .received = request_take,
                                                    .closed = caller_closed };
    struct logins *logins = context;
    struct caller *caller = g_new(struct caller, 1);
    *caller = (struct caller){
        .logins = logins,
        .channel = channel_new(logins->runtime->loop, socket, &handler, caller),
        .adoption = ADOPTION__INIT,
        .candidates = g_array_new(false, false, sizeof(struct candidate)),
        .reply.refusal = "has no job on this node",
    };
    caller->adoption.ticket = ++logins->last_ticket;
    g_hash_table_insert(logins->callers, &caller->adoption.ticket, caller);
}

struct logins *logins_new(const struct runtime *runtime, GHashTable *attempts, GError **error)
{
    int socket = local_listen(runtime->spool.path, LOGIN_SOCKET, error);
    if (socket < 0)
        return NULL;
    struct logins *logins = g_new(struct logins, 1);
    *logins = (struct logins){
        .runtime = runtime,
        .attempts = attempts,
        .listener = listener_new(runtime->loop, socket, caller_accept, logins),
        .callers = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, caller_free),
    };
    return logins;
}

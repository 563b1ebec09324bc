#include "client/client.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/frame.h"
#include "ipc/local.h"
#include "ipc/request_table.h"

enum {
    RETRY_SECONDS = 5,           /* How long an unreachable controller is retried. */
    RESUBMIT_RETRY_SECONDS = 60, /* The same once a submission may have reached it. */
    REPLY_TIMEOUT_SECONDS = 60,
    SLOW_REPLY_SECONDS = 10,
    QUIET_OUTAGE_US = 2000000, /* A shorter outage is not reported. */
    NAMES_BYTES = 256,
    FIRST_PAUSE_US = 5000,
    LONGEST_PAUSE_US = 200000,
    REFUSED_PAUSE_US = 2000000, /* Each such try costs a daemon a whole request. */
};

struct client {
    client_note_handler *noted;
    void *context;
    int socket;
    uint32_t outage_wait_seconds;
    bool is_quiet;
    GStringChunk *names; /* Holds those below, and one copy of each that they have had. */
    const char *cluster_name;
    const char *replied_cluster;
    const char *chosen_run_dir;
    const char *found_run_dir; /* Where the last connection was made. */
    const char *known_run_dir; /* The same, or where a socket refused it. */
};

struct call {
    struct client *client;
    Request *request;
    struct arena *arena;
    reply_handler *each;
    void *context;
    int64_t start_us;
    bool sent;
    bool answered;
    bool lacks_room;   /* The last try hit the user's limit on open calls. */
    int64_t paused_us; /* Between its tries, in this outage. */
    bool outage_reported;
};

struct client *client_new(client_note_handler *noted, void *context)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        .noted = noted,
        .context = context,
        .socket = -1,
        .names = g_string_chunk_new(NAMES_BYTES),
        .cluster_name = "",
    };
    return client;
}

void client_free(struct client *client)
{
    if (!client)
        return;
    fd_close(&client->socket);
    g_string_chunk_free(client->names);
    g_free(client);
}

void client_note(const struct client *client, enum client_note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (client->noted)
        client->noted(client->context, kind, text);
}

static const char *name_keep(struct client *client, const char *name)
{
    return g_string_chunk_insert_const(client->names, name);
}

const char *client_cluster_name(const struct client *client)
{
    return client->replied_cluster;
}

void client_cluster_set(struct client *client, const char *name)
{
    client->cluster_name = strcmp(name, "all") == 0 ? "" : name_keep(client, name);
}

void client_run_dir_set(struct client *client, const char *dir)
{
    client->chosen_run_dir = name_keep(client, dir);
    fd_close(&client->socket);
}

void client_outage_wait_set(struct client *client, uint32_t seconds, bool quiet)
{
    client->outage_wait_seconds = seconds;
    client->is_quiet = quiet;
}

/* Keeps the most useful error: one from a socket that exists beats "no such file". */
static int dir_connect(struct client *client, const char *dir, GError **best)
{
    static const char *const names[] = { CONTROLLER_SOCKET, AGENT_SOCKET };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;
        int fd = local_connect(dir, names[i], &error);
        if (fd >= 0) {
            client->known_run_dir = client->found_run_dir = name_keep(client, dir);
            return fd;
        }
        if (errno != ENOENT && !*best) {
            client->known_run_dir = name_keep(client, dir);
            *best = g_steal_pointer(&error);
        }
    }
    return -1;
}

static int local_cluster_connect(struct client *client, uid_t uid, GError **best)
{
    g_autofree char *dir = local_cluster_dir(uid);
    g_autofree char *run_dir = g_build_filename(dir, "run", NULL);
    return dir_connect(client, run_dir, best);
}

/* Uses the first directory that has a socket, so an outage never sends a job to another cluster. */
static bool connection_open(struct client *client, GError **error)
{
    g_autoptr(GError) failure = NULL;
    const char *dir = client->chosen_run_dir ?: g_getenv(RUN_DIR_VARIABLE);
    if (dir && *dir) {
        client->socket = dir_connect(client, dir, &failure);
    } else {
        dir = SYSTEM_RUN_DIR;
        client->socket = dir_connect(client, dir, &failure);
        if (client->socket < 0 && !failure && getuid() != 0)
            client->socket = local_cluster_connect(client, getuid(), &failure);
        if (client->socket < 0 && !failure)
            client->socket = local_cluster_connect(client, 0, &failure);
    }
    if (client->socket >= 0)
        return true;
    if (failure)
        return fault_set(error, FAULT__CODE__UNREACHABLE, "%s", failure->message);
    return fault_set(error, FAULT__CODE__UNREACHABLE,
                     "no controller or agent has a socket in %s; `drover up` starts a cluster",
                     dir);
}

const char *client_run_dir_find(struct client *client)
{
    if (client->socket < 0)
        connection_open(client, NULL);
    const char *named = client->chosen_run_dir ?: g_getenv(RUN_DIR_VARIABLE);
    return client->known_run_dir ?: named && *named ? name_keep(client, named) : SYSTEM_RUN_DIR;
}

static enum retry_policy retry_policy_of(const Request *request)
{
    const struct request_rules *rules = request_rules_find(request->body_case);
    return rules ? rules->retry : RETRY_NEVER;
}

/* Where no socket was ever found, there is no cluster to wait for. */
static bool request_waits_out_outages(const struct client *client, const Request *request)
{
    return client->outage_wait_seconds && client->known_run_dir &&
           retry_policy_of(request) != RETRY_NEVER;
}

static void socket_timeouts_set(const struct client *client, const Request *request)
{
    struct timeval timeout = { .tv_sec = REPLY_TIMEOUT_SECONDS };
    if (request->body_case == REQUEST__BODY_NODES_WAIT)
        timeout.tv_sec += request->nodes_wait->seconds;
    setsockopt(client->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (retry_policy_of(request) == RETRY_FOR_EVER || request_waits_out_outages(client, request) ||
        request->body_case == REQUEST__BODY_BACKUP)
        timeout.tv_sec = 0;
    setsockopt(client->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
}

/* The later replies to these may be read by whoever takes the socket over. */
static bool request_is_handed_over(const Request *request)
{
    return request->body_case == REQUEST__BODY_SUBMIT ||
           request->body_case == REQUEST__BODY_STEP_CREATE ||
           request->body_case == REQUEST__BODY_SUBSCRIBE;
}

static bool request_send(struct client *client, Request *request, GError **error)
{
    if (client->socket < 0 && !connection_open(client, error))
        return false;
    request->cluster = (char *)client->cluster_name;
    socket_timeouts_set(client, request);
    return frame_send(client->socket, request, error);
}

/* Reads the other pieces of a long reply, and returns it whole. */
static Reply *pieces_join(struct client *client, Reply *reply, struct arena *arena, GError **error)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    g_autoptr(Arena) scratch = arena_new();
    while (reply && reply->body_case == REPLY__BODY_PIECE && reply->piece.len) {
        g_string_append_len(packed, (char *)reply->piece.data, (gssize)reply->piece.len);
        arena_reset(scratch);
        reply = frame_receive_fast(client->socket, &reply__descriptor, scratch, error);
    }
    if (reply && reply->fault)
        fault_set_from(error, reply->fault);
    if (!reply || reply->fault)
        return NULL;
    Reply *whole = message_unpack(&reply__descriptor, packed->str, packed->len, arena);
    if (whole)
        whole->more = reply->more;
    else
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the pieces of the answer do not fit together");
    return whole;
}

static Reply *reply_receive(struct client *client, struct arena *arena, GError **error)
{
    Reply *reply = frame_receive_fast(client->socket, &reply__descriptor, arena, error);
    return reply && reply->body_case == REPLY__BODY_PIECE ? pieces_join(client, reply, arena, error)
                                                          : reply;
}

static int64_t call_seconds(const struct call *call)
{
    return (g_get_monotonic_time() - call->start_us) / G_USEC_PER_SEC;
}

static void outage_report(struct call *call, const char *cause)
{
    if (!call->outage_reported && !call->client->is_quiet)
        client_note(call->client, CLIENT_NOTE_NOTICE, "waiting for the controller: %s", cause);
    call->outage_reported = true;
}

/* A change cannot be sent again to another daemon, so its user is told why it waits. */
static void slow_reply_report(struct call *call)
{
    struct pollfd reply = { .fd = call->client->socket, .events = POLLIN };
    if (TEMP_FAILURE_RETRY(poll(&reply, 1, SLOW_REPLY_SECONDS * 1000)) != 0)
        return;
    outage_report(call, "it, or this host's agent, does not answer");
    const struct timeval rest = { .tv_sec = REPLY_TIMEOUT_SECONDS - SLOW_REPLY_SECONDS };
    setsockopt(reply.fd, SOL_SOCKET, SO_RCVTIMEO, &rest, sizeof(rest));
}

/* A daemon that is frozen, unlike one that has gone, gives no error. */
static bool first_reply_await(struct call *call, GError **error)
{
    if (retry_policy_of(call->request) == RETRY_NEVER &&
        call->request->body_case != REQUEST__BODY_BACKUP)
        slow_reply_report(call);
    if (!request_waits_out_outages(call->client, call->request) ||
        call->request->body_case == REQUEST__BODY_JOB_WAIT)
        return true;
    struct pollfd reply = { .fd = call->client->socket, .events = POLLIN };
    while (TEMP_FAILURE_RETRY(poll(&reply, 1, RETRY_SECONDS * 1000)) == 0) {
        call->sent = true;
        if (call_seconds(call) >= call->client->outage_wait_seconds)
            return fault_set(error, FAULT__CODE__TIMED_OUT, "the controller stopped answering");
        outage_report(call, "it does not answer, or cannot write to its store");
    }
    return true;
}

static void notes_deliver(const struct client *client, const Reply *reply)
{
    for (size_t i = 0; i < reply->n_notes; i++)
        client_note(client, CLIENT_NOTE_ADVICE, "%s", reply->notes[i]);
    for (size_t i = 0; i < reply->n_site_messages; i++)
        client_note(client, reply->fault ? CLIENT_NOTE_REFUSAL : CLIENT_NOTE_NOTICE, "%s",
                    reply->site_messages[i]);
}

static bool call_try(struct call *call, GError **error)
{
    struct client *client = call->client;
    call->lacks_room = false;
    call->request->joins_replies = !request_is_handed_over(call->request);
    if (!request_send(client, call->request, error) || !first_reply_await(call, error))
        return false;

    for (bool more = true; more && client->socket >= 0;) {
        Reply *reply = reply_receive(client, call->arena, error);
        /* An agent answers UNREACHABLE only for a request that it did not pass on. */
        call->sent |= !reply || !reply->fault;
        if (!reply)
            return false;
        call->lacks_room = reply->lacks_room;
        if (*reply->cluster)
            client->replied_cluster = name_keep(client, reply->cluster);
        notes_deliver(client, reply);
        if (reply->fault)
            return fault_set_from(error, reply->fault);
        more = reply->more && reply->body_case != REPLY__BODY_SUBMITTED;
        call->answered = true;
        call->paused_us = 0;
        call->each(reply, call->context);
    }
    return true;
}

static bool call_may_retry(const struct call *call, const GError *failure)
{
    enum retry_policy retry_policy = call->sent ? retry_policy_of(call->request) : RETRY_BRIEFLY;
    if (request_waits_out_outages(call->client, call->request))
        return fault_is_outage(failure) && (!call->answered || retry_policy == RETRY_FOR_EVER) &&
               call_seconds(call) < call->client->outage_wait_seconds;
    if (fault_code(failure) != FAULT__CODE__UNREACHABLE)
        return false;
    if (retry_policy == RETRY_FOR_EVER)
        return true;
    if (call->answered || retry_policy == RETRY_NEVER)
        return false;
    return call_seconds(call) <
           (retry_policy == RETRY_UNTIL_CONFIRMED ? RESUBMIT_RETRY_SECONDS : RETRY_SECONDS);
}

static int64_t retry_delay_choose(const struct call *call, const GError *failure)
{
    bool can_wait = call->sent || request_waits_out_outages(call->client, call->request);
    if (fault_code(failure) == FAULT__CODE__STORE || (call->lacks_room && can_wait))
        return g_random_int_range(REFUSED_PAUSE_US / 2, REFUSED_PAUSE_US);
    return CLAMP(call->paused_us, FIRST_PAUSE_US, LONGEST_PAUSE_US);
}

/*
 * Sleeps before a retry. It checks again afterwards, since a command that was suspended meanwhile
 * may have outlived its token.
 */
static bool retry_await(struct call *call, const GError *failure)
{
    /*
     * A wait for a job that hit the limit on open calls is retried as if its connection had broken.
     */
    call->sent |= call->lacks_room && call->request->body_case == REQUEST__BODY_JOB_WAIT;
    if (!call_may_retry(call, failure))
        return false;
    if (request_waits_out_outages(call->client, call->request) &&
        (fault_code(failure) == FAULT__CODE__STORE || call->paused_us >= QUIET_OUTAGE_US))
        outage_report(call, failure->message);
    int64_t pause_us = retry_delay_choose(call, failure);
    g_usleep((gulong)pause_us);
    call->paused_us += pause_us;
    return call_may_retry(call, failure);
}

bool client_stream(struct client *client, Request *request, struct arena *arena,
                   reply_handler *each, void *context, GError **error)
{
    struct call call = { client, request, arena, each, context, g_get_monotonic_time() };
    for (;;) {
        g_autoptr(GError) failure = NULL;
        if (call_try(&call, &failure))
            return true;
        fd_close(&client->socket);

        if (retry_await(&call, failure))
            continue;
        Fault__Code code = fault_code(failure);
        bool broke = code == FAULT__CODE__UNREACHABLE || code == FAULT__CODE__TIMED_OUT;
        if (broke && call.sent && retry_policy_of(request) != RETRY_BRIEFLY)
            g_prefix_error(&failure, "the request may have taken effect before ");
        else if (code == FAULT__CODE__STORE && call.sent && !call.answered &&
                 retry_policy_of(request) == RETRY_UNTIL_CONFIRMED)
            g_prefix_error(&failure, "an earlier try may yet take effect; this time ");
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
}

static void reply_keep(Reply *reply, void *kept)
{
    *(Reply **)kept = reply;
}

Reply *client_call(struct client *client, Request *request, struct arena *arena, GError **error)
{
    Reply *reply = NULL;
    return client_stream(client, request, arena, reply_keep, &reply, error) ? reply : NULL;
}

int client_call_open(struct client *client, Request *request, GError **error)
{
    if (!request_send(client, request, error))
        fd_close(&client->socket);
    return fd_take(&client->socket);
}

int client_call_take(struct client *client)
{
    return fd_take(&client->socket);
}

void client_call_close(struct client *client, int socket)
{
    fd_close(&client->socket);
    client->socket = socket;
}

bool client_token_make(uint8_t token[CLIENT_TOKEN_BYTES], GError **error)
{
    return getrandom(token, CLIENT_TOKEN_BYTES, 0) == CLIENT_TOKEN_BYTES ||
           fault_set_errno(error, "cannot get random bytes");
}

int client_stream_connect(struct client *client, GError **error)
{
    if (!client->found_run_dir && !connection_open(client, error))
        return -1;
    g_autoptr(GError) failure = NULL;
    int socket = local_connect(client->found_run_dir, STREAM_SOCKET, &failure);
    if (socket < 0 && errno == ENOENT)
        fault_set(error, FAULT__CODE__UNSUPPORTED,
                  "this host needs an agent, if only with --relay-only: %s", failure->message);
    else if (socket < 0)
        fault_set(error, FAULT__CODE__UNREACHABLE, "this host's agent is away: %s",
                  failure->message);
    return socket;
}

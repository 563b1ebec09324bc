#include "client/client.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/tool.h"
#include "ipc/frame.h"
#include "ipc/local.h"

enum {
    RETRY_SECONDS = 5,           /* How long an unreachable controller is retried. */
    RESUBMIT_RETRY_SECONDS = 60, /* The same once a submission may have reached it. */
    REPLY_TIMEOUT_SECONDS = 60,
    QUIET_OUTAGE_US = 2000000, /* A shorter outage is not reported. */
    FIRST_PAUSE_US = 5000,
    LONGEST_PAUSE_US = 200000,
    REFUSED_PAUSE_US = 2000000, /* Each such try costs a daemon a whole request. */
};

/* Whether a call may be retried when the connection breaks after the request was sent. */
enum retry_policy { RETRY_NEVER, RETRY_BRIEFLY, RETRY_UNTIL_CONFIRMED, RETRY_FOR_EVER };

struct call {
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

static struct {
    uint32_t seconds;
    bool quiet;
} outage_wait;

static const char *cluster_name = "";
static const char *replied_cluster;
static const char *chosen_run_dir;
static const char *found_run_dir; /* Where the last connection was made. */
static const char *known_run_dir; /* The same, or where a socket refused it. */
static int connection = -1;

const char *client_cluster_name(void)
{
    return replied_cluster;
}

void client_cluster_set(const char *name)
{
    cluster_name = strcmp(name, "all") == 0 ? "" : g_intern_string(name);
}

void client_run_dir_set(const char *dir)
{
    chosen_run_dir = g_intern_string(dir);
    fd_close(&connection);
}

void client_outage_wait_set(uint32_t seconds, bool quiet)
{
    outage_wait.seconds = seconds;
    outage_wait.quiet = quiet;
}

/* Keeps the most useful error: one from a socket that exists beats "no such file". */
static int dir_connect(const char *dir, GError **best)
{
    static const char *const names[] = { CONTROLLER_SOCKET, AGENT_SOCKET };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;
        int fd = local_connect(dir, names[i], &error);
        if (fd >= 0) {
            known_run_dir = found_run_dir = g_intern_string(dir);
            return fd;
        }
        if (errno != ENOENT && !*best) {
            known_run_dir = g_intern_string(dir);
            *best = g_steal_pointer(&error);
        }
    }
    return -1;
}

static int local_cluster_connect(uid_t uid, GError **best)
{
    g_autofree char *dir = local_cluster_dir(uid);
    g_autofree char *run_dir = g_build_filename(dir, "run", NULL);
    return dir_connect(run_dir, best);
}

/* Uses the first directory that has a socket, so an outage never sends a job to another cluster. */
static bool connection_open(GError **error)
{
    g_autoptr(GError) failure = NULL;
    const char *dir = chosen_run_dir ?: g_getenv(RUN_DIR_VARIABLE);
    if (dir && *dir) {
        connection = dir_connect(dir, &failure);
    } else {
        dir = SYSTEM_RUN_DIR;
        connection = dir_connect(dir, &failure);
        if (connection < 0 && !failure && getuid() != 0)
            connection = local_cluster_connect(getuid(), &failure);
        if (connection < 0 && !failure)
            connection = local_cluster_connect(0, &failure);
    }
    if (connection >= 0)
        return true;
    if (failure)
        return fault_set(error, FAULT__CODE__UNREACHABLE, "%s", failure->message);
    return fault_set(error, FAULT__CODE__UNREACHABLE,
                     "no controller or agent has a socket in %s; `drover up` starts a cluster",
                     dir);
}

const char *client_run_dir_find(void)
{
    if (connection < 0)
        connection_open(NULL);
    const char *named = g_getenv(RUN_DIR_VARIABLE);
    return known_run_dir ?: named && *named ? named : SYSTEM_RUN_DIR;
}

static enum retry_policy retry_policy_of(const Request *request)
{
    switch (request->body_case) {
    case REQUEST__BODY_JOB_WAIT:
    case REQUEST__BODY_STEP_CREATE:
    case REQUEST__BODY_SUBSCRIBE:
        return RETRY_FOR_EVER;
    case REQUEST__BODY_SUBMIT:
    case REQUEST__BODY_JOB_FINISH:
        return RETRY_UNTIL_CONFIRMED;
    case REQUEST__BODY_ACCOUNT_CHANGE:
    case REQUEST__BODY_BACKUP:
    case REQUEST__BODY_JOB_ACTION:
    case REQUEST__BODY_NODE_UPDATE:
    case REQUEST__BODY_PARTITION_UPDATE:
    case REQUEST__BODY_RECOVER:
    case REQUEST__BODY_RESERVATION_UPDATE:
        return RETRY_NEVER;
    default:
        return RETRY_BRIEFLY;
    }
}

/* Where no socket was ever found, there is no cluster to wait for. */
static bool request_waits_out_outages(const Request *request)
{
    return outage_wait.seconds && known_run_dir && retry_policy_of(request) != RETRY_NEVER;
}

static void socket_timeouts_set(const Request *request)
{
    struct timeval timeout = { .tv_sec = REPLY_TIMEOUT_SECONDS };
    if (request->body_case == REQUEST__BODY_NODES_WAIT)
        timeout.tv_sec += request->nodes_wait->seconds;
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (retry_policy_of(request) == RETRY_FOR_EVER || request_waits_out_outages(request) ||
        request->body_case == REQUEST__BODY_BACKUP)
        timeout.tv_sec = 0;
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
}

/* The later replies to these may be read by whoever takes the socket over. */
static bool request_is_handed_over(const Request *request)
{
    return request->body_case == REQUEST__BODY_SUBMIT ||
           request->body_case == REQUEST__BODY_STEP_CREATE ||
           request->body_case == REQUEST__BODY_SUBSCRIBE;
}

static bool request_send(Request *request, GError **error)
{
    if (connection < 0 && !connection_open(error))
        return false;
    request->cluster = (char *)cluster_name;
    socket_timeouts_set(request);
    return frame_send(connection, request, error);
}

/* Reads the other pieces of a long reply, and returns it whole. */
static Reply *pieces_join(Reply *reply, struct arena *arena, GError **error)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    g_autoptr(Arena) scratch = arena_new();
    while (reply && reply->body_case == REPLY__BODY_PIECE && reply->piece.len) {
        g_string_append_len(packed, (char *)reply->piece.data, (gssize)reply->piece.len);
        arena_reset(scratch);
        reply = frame_receive_fast(connection, &reply__descriptor, scratch, error);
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

static Reply *reply_receive(struct arena *arena, GError **error)
{
    Reply *reply = frame_receive_fast(connection, &reply__descriptor, arena, error);
    return reply && reply->body_case == REPLY__BODY_PIECE ? pieces_join(reply, arena, error)
                                                          : reply;
}

static int64_t call_seconds(const struct call *call)
{
    return (g_get_monotonic_time() - call->start_us) / G_USEC_PER_SEC;
}

static void outage_report(struct call *call, const char *cause)
{
    if (!call->outage_reported && !outage_wait.quiet)
        tool_say("waiting for the controller: %s", cause);
    call->outage_reported = true;
}

/* A daemon that is frozen, unlike one that has gone, gives no error. */
static bool first_reply_await(struct call *call, GError **error)
{
    if (!request_waits_out_outages(call->request) ||
        call->request->body_case == REQUEST__BODY_JOB_WAIT)
        return true;
    struct pollfd reply = { .fd = connection, .events = POLLIN };
    while (TEMP_FAILURE_RETRY(poll(&reply, 1, RETRY_SECONDS * 1000)) == 0) {
        call->sent = true;
        if (call_seconds(call) >= outage_wait.seconds)
            return fault_set(error, FAULT__CODE__TIMED_OUT, "the controller stopped answering");
        outage_report(call, "it does not answer, or cannot write to its store");
    }
    return true;
}

static bool call_try(struct call *call, GError **error)
{
    call->lacks_room = false;
    call->request->joins_replies = !request_is_handed_over(call->request);
    if (!request_send(call->request, error) || !first_reply_await(call, error))
        return false;

    for (bool more = true; more && connection >= 0;) {
        Reply *reply = reply_receive(call->arena, error);
        /* An agent answers UNREACHABLE only for a request that it did not pass on. */
        call->sent |= !reply || !reply->fault;
        if (!reply)
            return false;
        call->lacks_room = reply->lacks_room;
        if (*reply->cluster)
            replied_cluster = g_intern_string(reply->cluster);
        for (size_t i = 0; i < reply->n_notes; i++)
            tool_note("%s", reply->notes[i]);
        for (size_t i = 0; i < reply->n_site_messages; i++)
            (reply->fault ? tool_error : tool_say)("%s", reply->site_messages[i]);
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
    if (request_waits_out_outages(call->request))
        return fault_is_outage(failure) && (!call->answered || retry_policy == RETRY_FOR_EVER) &&
               call_seconds(call) < outage_wait.seconds;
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
    bool can_wait = call->sent || request_waits_out_outages(call->request);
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
    if (request_waits_out_outages(call->request) &&
        (fault_code(failure) == FAULT__CODE__STORE || call->paused_us >= QUIET_OUTAGE_US))
        outage_report(call, failure->message);
    int64_t pause_us = retry_delay_choose(call, failure);
    g_usleep((gulong)pause_us);
    call->paused_us += pause_us;
    return call_may_retry(call, failure);
}

bool client_stream(Request *request, struct arena *arena, reply_handler *each, void *context,
                   GError **error)
{
    struct call call = { request, arena, each, context, g_get_monotonic_time() };
    for (;;) {
        g_autoptr(GError) failure = NULL;
        if (call_try(&call, &failure))
            return true;
        fd_close(&connection);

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

Reply *client_call(Request *request, GError **error)
{
    static struct arena *replies;
    if (!replies)
        replies = arena_new();
    Reply *reply = NULL;
    return client_stream(request, replies, reply_keep, &reply, error) ? reply : NULL;
}

int client_call_open(Request *request, GError **error)
{
    if (!request_send(request, error))
        fd_close(&connection);
    return fd_take(&connection);
}

int client_call_take(void)
{
    return fd_take(&connection);
}

void client_call_close(int socket)
{
    fd_close(&connection);
    connection = socket;
}

bool client_token_make(uint8_t token[CLIENT_TOKEN_BYTES], GError **error)
{
    return getrandom(token, CLIENT_TOKEN_BYTES, 0) == CLIENT_TOKEN_BYTES ||
           fault_set_errno(error, "cannot get random bytes");
}

int client_stream_connect(GError **error)
{
    if (!found_run_dir && !connection_open(error))
        return -1;
    g_autoptr(GError) failure = NULL;
    int socket = local_connect(found_run_dir, STREAM_SOCKET, &failure);
    if (socket < 0 && errno == ENOENT)
        fault_set(error, FAULT__CODE__UNSUPPORTED,
                  "this host needs an agent, if only with --relay-only: %s", failure->message);
    else if (socket < 0)
        fault_set(error, FAULT__CODE__UNREACHABLE, "this host's agent is away: %s",
                  failure->message);
    return socket;
}

#include "client/step_session.h"

#include <limits.h>

#include "base/fault.h"
#include "base/fd.h"
#include "ipc/frame.h"

enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 500 };

struct creation {
    struct client *client;
    step_wait_handler *waits;
    void *context;
    SessionUpdate *result;
    int socket; /* The call's, if it goes on. */
};

struct client_session {
    struct client *client;
    SessionOpen subject;
    int socket;
    SessionUpdate *latest;
    bool over;
    GError *outage;
    int pause_ms;
    int64_t reconnect_time;
};

static void creation_follow(Reply *reply, void *context)
{
    struct creation *creation = context;
    const SessionUpdate *answer = reply->session_update;
    if (answer && (answer->step ? answer->job && answer->job->run : !!answer->hooks)) {
        creation->result = message_copy(answer);
        creation->socket = reply->more ? client_call_take(creation->client) : -1;
    } else if (creation->waits) {
        creation->waits(creation->context);
    }
}

static SessionOpen subject_of(const Step *step)
{
    SessionOpen subject = SESSION_OPEN__INIT;
    subject.job_id = step->job_id;
    subject.has_step = true;
    subject.step = step->id;
    return subject;
}

/* Without a socket, its first advance makes the call. */
static struct client_session *client_session_adopt(struct client *client, SessionOpen subject,
                                                   int socket, SessionUpdate *latest)
{
    struct client_session *client_session = g_new(struct client_session, 1);
    *client_session = (struct client_session){
        .client = client, .subject = subject, .socket = socket, .latest = latest
    };
    return client_session;
}

struct client_session *client_session_new_submitter(struct client *client,
                                                    const Reply *submit_reply)
{
    SessionOpen subject = SESSION_OPEN__INIT;
    subject.job_id = submit_reply->submitted->job_id;
    return client_session_adopt(client, subject, submit_reply->more ? client_call_take(client) : -1,
                                NULL);
}

SessionUpdate *step_create(struct client *client, StepCreate *create, step_wait_handler *waits,
                           void *context, struct client_session **client_session, GError **error)
{
    uint8_t token[CLIENT_TOKEN_BYTES];
    char host[HOST_NAME_MAX + 1] = "";
    if (!client_token_make(token, error))
        return NULL;
    gethostname(host, sizeof(host));
    StepCreate whole = *create;
    whole.token = (ProtobufCBinaryData){ sizeof(token), token };
    whole.submit_host = host;
    Request request = REQUEST(STEP_CREATE, step_create, &whole);

    g_autoptr(Arena) arena = arena_new();
    struct creation creation = { client, waits, context };
    if (client_stream(client, &request, arena, creation_follow, &creation, error) &&
        !creation.result)
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's answer has no step");
    if (creation.result && creation.result->step) {
        SessionOpen subject = subject_of(creation.result->step);
        subject.payload = message_copy(create->payload);
        *client_session =
            client_session_adopt(client, subject, creation.socket, message_copy(creation.result));
    }
    return creation.result;
}

static void reconnect_schedule(struct client_session *client_session)
{
    fd_close(&client_session->socket);
    client_session->pause_ms =
        CLAMP(2 * client_session->pause_ms, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    client_session->reconnect_time =
        g_get_monotonic_time() + client_session->pause_ms * G_TIME_SPAN_MILLISECOND;
}

static void call_make(struct client_session *client_session)
{
    Request request = REQUEST(ATTEND, attend, &client_session->subject);
    g_autoptr(GError) failure = NULL;
    client_session->socket = client_call_open(client_session->client, &request, &failure);
    if (client_session->socket >= 0)
        return;
    g_clear_error(&client_session->outage);
    client_session->outage = g_steal_pointer(&failure);
    reconnect_schedule(client_session);
}

struct client_session *client_session_new_watcher(struct client *client, const Step *step)
{
    SessionOpen subject = subject_of(step);
    subject.only_watch = true;
    struct client_session *client_session = client_session_adopt(client, subject, -1, NULL);
    call_make(client_session);
    return client_session;
}

void client_session_free(struct client_session *client_session)
{
    if (!client_session)
        return;
    fd_close(&client_session->socket);
    message_free(client_session->subject.payload);
    message_free(client_session->latest);
    g_clear_error(&client_session->outage);
    g_free(client_session);
}

int64_t client_session_prepare(const struct client_session *client_session, struct pollfd *entry)
{
    *entry = (struct pollfd){ .fd = client_session->socket, .events = POLLIN };
    bool reconnects = client_session->socket < 0 && !client_session->over;
    return reconnects ? MAX(client_session->reconnect_time, 1) : 0;
}

static bool answer_take(struct client_session *client_session, GError **error)
{
    AUTO_MESSAGE Reply *reply =
        frame_receive(client_session->socket, &reply__descriptor, NULL, error);
    if (!reply)
        return false;
    if (reply->fault)
        return fault_set_from(error, reply->fault);
    if (reply->body_case == REPLY__BODY_SUBMITTED && reply->more)
        return true; /* The controller restarted the call, and repeated its reply. */
    const SessionUpdate *answer = reply->session_update;
    if (!answer || !answer->job || (client_session->subject.has_step && !answer->step))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's answer is incomplete");
    message_free(client_session->latest);
    client_session->latest = g_steal_pointer(&reply->session_update);
    client_session->over = !reply->more;
    client_session->pause_ms = 0;
    return true;
}

bool client_session_advance(struct client_session *client_session, const struct pollfd *entry,
                            GError **error)
{
    if (client_session->socket < 0) {
        if (!client_session->over && g_get_monotonic_time() >= client_session->reconnect_time)
            call_make(client_session);
        return true;
    }
    if (!entry->revents)
        return true;

    g_clear_error(&client_session->outage);
    if (answer_take(client_session, &client_session->outage)) {
        if (client_session->over)
            client_call_close(client_session->client, fd_take(&client_session->socket));
        return true;
    }
    if (fault_is_outage(client_session->outage)) {
        reconnect_schedule(client_session);
        return true;
    }
    fd_close(&client_session->socket);
    client_session->over = true;
    g_propagate_error(error, g_steal_pointer(&client_session->outage));
    return false;
}

const SessionUpdate *client_session_latest(const struct client_session *client_session)
{
    return client_session->latest;
}

bool client_session_is_over(const struct client_session *client_session)
{
    return client_session->over;
}

uint32_t node_connect_timeout_seconds(const SessionUpdate *session_update)
{
    /* The margin lets the controller report the failure first. An older one sends no timeout. */
    enum { MARGIN_SECONDS = 10, DEFAULT_TIMEOUT_SECONDS = 300 };
    uint32_t timeout = session_update->node_timeout_seconds ?: DEFAULT_TIMEOUT_SECONDS;
    return MIN(timeout, UINT32_MAX - MARGIN_SECONDS) + MARGIN_SECONDS;
}

const GError *client_session_outage(const struct client_session *client_session)
{
    return client_session->outage;
}

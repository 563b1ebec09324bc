#include "tools/step_call.h"

#include <limits.h>

#include "link/frame.h"
#include "model/fault.h"
#include "model/fd.h"
#include "tools/client.h"
#include "tools/tool.h"

enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 500 };

struct creation {
    bool quiet;
    Attendance *result;
    int socket; /* The call's, if it goes on. */
};

struct attendant {
    Attend subject;
    int socket;
    Attendance *latest;
    bool over;
    GError *outage;
    int pause_ms;
    int64_t renewal_time;
};

static void creation_follow(Reply *reply, void *context)
{
    struct creation *creation = context;
    const Attendance *answer = reply->attendance;
    if (answer && (answer->step ? answer->job && answer->job->run : !!answer->hooks)) {
        creation->result = message_copy(answer);
        creation->socket = reply->more ? client_call_take() : -1;
    } else if (creation->quiet) {
        g_ptr_array_set_size(tool_notes(), 0);
    } else {
        tool_notes_show(true);
    }
}

static Attend subject_of(const Step *step)
{
    Attend subject = ATTEND__INIT;
    subject.job_id = step->job_id;
    subject.has_step = true;
    subject.step = step->id;
    return subject;
}

/* Without a socket, its first advance makes the call. */
static struct attendant *attendant_adopt(Attend subject, int socket, Attendance *latest)
{
    struct attendant *attendant = g_new(struct attendant, 1);
    *attendant = (struct attendant){ .subject = subject, .socket = socket, .latest = latest };
    return attendant;
}

struct attendant *attendant_new_submitter(const Reply *receipt)
{
    Attend subject = ATTEND__INIT;
    subject.job_id = receipt->submitted->job_id;
    return attendant_adopt(subject, receipt->more ? client_call_take() : -1, NULL);
}

Attendance *step_create(StepCreate *create, bool quiet, struct attendant **attendant,
                        GError **error)
{
    uint8_t token[CLIENT_TOKEN_BYTES];
    char host[HOST_NAME_MAX + 1] = "";
    if (!client_token_make(token, error))
        return NULL;
    gethostname(host, sizeof(host));
    StepCreate whole = *create;
    whole.token = (ProtobufCBinaryData){ sizeof(token), token };
    whole.submit_host = host;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_STEP_CREATE;
    request.step_create = &whole;

    g_autoptr(Arena) arena = arena_new();
    struct creation creation = { .quiet = quiet };
    if (client_stream(&request, arena, creation_follow, &creation, error) && !creation.result)
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's answer has no step");
    if (creation.result && creation.result->step) {
        Attend subject = subject_of(creation.result->step);
        subject.payload = message_copy(create->payload);
        *attendant = attendant_adopt(subject, creation.socket, message_copy(creation.result));
    }
    return creation.result;
}

static void renewal_plan(struct attendant *attendant)
{
    fd_close(&attendant->socket);
    attendant->pause_ms = CLAMP(2 * attendant->pause_ms, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    attendant->renewal_time =
        g_get_monotonic_time() + attendant->pause_ms * G_TIME_SPAN_MILLISECOND;
}

static void call_make(struct attendant *attendant)
{
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_ATTEND;
    request.attend = &attendant->subject;
    g_autoptr(GError) failure = NULL;
    attendant->socket = client_call_open(&request, &failure);
    if (attendant->socket >= 0)
        return;
    g_clear_error(&attendant->outage);
    attendant->outage = g_steal_pointer(&failure);
    renewal_plan(attendant);
}

struct attendant *attendant_new_watcher(const Step *step)
{
    Attend subject = subject_of(step);
    subject.only_watch = true;
    struct attendant *attendant = attendant_adopt(subject, -1, NULL);
    call_make(attendant);
    return attendant;
}

void attendant_free(struct attendant *attendant)
{
    if (!attendant)
        return;
    fd_close(&attendant->socket);
    message_free(attendant->subject.payload);
    message_free(attendant->latest);
    g_clear_error(&attendant->outage);
    g_free(attendant);
}

void attendant_prepare(const struct attendant *attendant, struct pollfd *entry, int *timeout_ms)
{
    *entry = (struct pollfd){ .fd = attendant->socket, .events = POLLIN };
    if (attendant->socket < 0 && !attendant->over)
        timeout_shorten(timeout_ms, attendant->renewal_time);
}

static bool answer_take(struct attendant *attendant, GError **error)
{
    AUTO_MESSAGE Reply *reply = frame_receive(attendant->socket, &reply__descriptor, NULL, error);
    if (!reply)
        return false;
    if (reply->fault)
        return fault_set_from(error, reply->fault);
    if (reply->body_case == REPLY__BODY_SUBMITTED && reply->more)
        return true; /* The controller began the call again, and has repeated its receipt. */
    const Attendance *answer = reply->attendance;
    if (!answer || !answer->job || (attendant->subject.has_step && !answer->step))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's answer is incomplete");
    message_free(attendant->latest);
    attendant->latest = g_steal_pointer(&reply->attendance);
    attendant->over = !reply->more;
    attendant->pause_ms = 0;
    return true;
}

bool attendant_advance(struct attendant *attendant, const struct pollfd *entry, GError **error)
{
    if (attendant->socket < 0) {
        if (!attendant->over && g_get_monotonic_time() >= attendant->renewal_time)
            call_make(attendant);
        return true;
    }
    if (!entry->revents)
        return true;

    g_clear_error(&attendant->outage);
    if (answer_take(attendant, &attendant->outage)) {
        if (attendant->over)
            client_call_close(fd_take(&attendant->socket));
        return true;
    }
    if (fault_is_outage(attendant->outage)) {
        renewal_plan(attendant);
        return true;
    }
    fd_close(&attendant->socket);
    attendant->over = true;
    g_propagate_error(error, g_steal_pointer(&attendant->outage));
    return false;
}

const Attendance *attendant_latest(const struct attendant *attendant)
{
    return attendant->latest;
}

bool attendant_is_over(const struct attendant *attendant)
{
    return attendant->over;
}

uint32_t node_patience_seconds(const Attendance *attendance)
{
    /* The margin lets the controller's word come first. An older one does not give its timeout. */
    enum { MARGIN_SECONDS = 10, USUAL_TIMEOUT_SECONDS = 300 };
    uint32_t timeout = attendance->node_timeout_seconds ?: USUAL_TIMEOUT_SECONDS;
    return MIN(timeout, UINT32_MAX - MARGIN_SECONDS) + MARGIN_SECONDS;
}

const GError *attendant_outage(const struct attendant *attendant)
{
    return attendant->outage;
}

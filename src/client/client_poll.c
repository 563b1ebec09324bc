#include "client/client_poll.h"

enum { SESSION, JOB_SESSION, STREAM, OTHERS };

void client_poll_limit(struct client_poll *wait, int64_t deadline)
{
    if (deadline && (!wait->deadline || deadline < wait->deadline))
        wait->deadline = deadline;
}

static int timeout_ms_until(int64_t deadline)
{
    int64_t left_ms = (deadline - g_get_monotonic_time() + 999) / G_TIME_SPAN_MILLISECOND;
    return deadline ? (int)CLAMP(left_ms, 0, INT_MAX) : -1;
}

bool client_poll_wait(struct client_poll *wait, GError **error)
{
    size_t count = OTHERS + wait->other_count;
    g_autofree struct pollfd *entries = g_new(struct pollfd, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = i < OTHERS ? (struct pollfd){ .fd = -1 } : wait->others[i - OTHERS];
    if (wait->session)
        client_poll_limit(wait, client_session_prepare(wait->session, &entries[SESSION]));
    if (wait->job_session)
        client_poll_limit(wait, client_session_prepare(wait->job_session, &entries[JOB_SESSION]));
    if (wait->stream)
        client_poll_limit(wait, stream_client_prepare(wait->stream, &entries[STREAM]));

    poll(entries, count, timeout_ms_until(wait->deadline));

    for (size_t i = OTHERS; i < count; i++)
        wait->others[i - OTHERS].revents = entries[i].revents;
    wait->stream_was_ready = entries[STREAM].revents;
    bool is_accepted =
        !wait->session || client_session_advance(wait->session, &entries[SESSION], error);
    if (wait->job_session)
        client_session_advance(wait->job_session, &entries[JOB_SESSION], NULL);
    if (wait->stream)
        stream_client_serve(wait->stream, entries[STREAM].revents);
    return is_accepted;
}

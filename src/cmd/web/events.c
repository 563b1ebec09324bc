/* drover events: a line per change of a job's or node's state, as the controller stores it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/web/job_summary.h"
#include "ipc/frame.h"
#include "model/job.h"
#include "model/job_filter.h"

enum {
    RETRY_PAUSE_US = 100000,
    ENDED_TTL_SECONDS = 60, /* How long an ended job is kept, to avoid repeats. */
};

/* The last state printed for a job. The feed also carries changes that leave the state alone. */
struct job_snapshot {
    uint64_t id;
    uint32_t attempt;
    Job__State state;
    Terms__Hold hold;
    int64_t time;
};

struct stream {
    bool as_json;
    const char *jobs;
    const char *users;

    struct job_matcher *matcher;
    GHashTable *last_jobs;
    GHashTable *last_nodes; /* Each one's state and reason, by name. */
    int64_t seen_until;     /* By the controller's clock. 0 before the first page. */
    int64_t swept_time;
    int64_t now;
};

static const struct option_def options[] = {
    { "json", .set = option_set_flag, .offset = offsetof(struct stream, as_json),
      .help = "Print each event as a JSON object on one line." },
    { "jobs", 'j', "LIST", .set = option_extend_list, .offset = offsetof(struct stream, jobs),
      .help = "Only these jobs, and no nodes." },
    { "user", 'u', "LIST", .set = option_extend_list, .offset = offsetof(struct stream, users),
      .help = "Only the jobs of these users, and no nodes." },
};

static const struct option_table table = {
    .command = "drover events",
    .synopsis = "[OPTION...]\n\nPrints each change of a job's or a node's state, until it is "
                "interrupted.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

/* An event is a JSON object, or a line of its time and the values of some of those members. */
static GString *event_begin(const struct stream *stream, const char *kind, int64_t time)
{
    GString *event = g_string_new(NULL);
    if (stream->as_json) {
        json_open(event, NULL, '{');
        json_text_append(event, "event", kind);
        json_integer_append(event, "time", time);
    } else {
        date_format(event, time);
        g_string_append_printf(event, " %s", kind);
    }
    return event;
}

static void event_add(const struct stream *stream, GString *event, const char *key,
                      const char *text)
{
    if (stream->as_json)
        json_text_append(event, key, text);
    else if (*text)
        text_append_safe(g_string_append_c(event, ' '), text);
}

/* Takes the event. */
static void event_print(const struct stream *stream, GString *event)
{
    printf("%s%s\n", event->str, stream->as_json ? "}" : "");
    g_string_free(event, true);
}

static void job_event_print(const struct stream *stream, const Job *job, int64_t time)
{
    GString *event = event_begin(stream, "job", time);
    if (stream->as_json) {
        job_summary_append(event, job);
    } else {
        job_id_format(g_string_append_c(event, ' '), job);
        event_add(stream, event, "state", job_state_name(job_state_shown(job)));
        event_add(stream, event, "user", user_name(job->uid));
        event_add(stream, event, "name", job->terms->name);
        event_add(stream, event, "cause", job->cause);
    }
    event_print(stream, event);
}

static void job_change_report(struct stream *stream, const Job *job, int64_t time)
{
    const ProtobufCBinaryData unread = { 0 };
    if (!job->terms || !job_matches(stream->matcher, job, unread, unread))
        return;
    struct job_snapshot current = { job->id, job->attempt, job_state_shown(job), job->terms->hold,
                                    time };
    struct job_snapshot *previous = g_hash_table_lookup(stream->last_jobs, &job->id);
    if (previous && (current.attempt < previous->attempt ||
                     (current.attempt == previous->attempt &&
                      (job_state_is_final(previous->state) ||
                       (current.state == previous->state && current.hold == previous->hold)))))
        return;
    if (!previous) {
        previous = g_new(struct job_snapshot, 1);
        previous->id = job->id;
        g_hash_table_add(stream->last_jobs, previous);
    }
    *previous = current;
    job_event_print(stream, job, time);
}

static void node_change_report(struct stream *stream, const NodeRecord *node, int64_t time)
{
    const char *state = node->future  ? "FUTURE"
                        : node->down  ? "DOWN"
                        : node->fail  ? "FAIL"
                        : node->drain ? "DRAIN"
                                      : "UP";
    g_autofree char *current = g_strconcat(state, " ", node->reason, NULL);
    if (stream->jobs || stream->users ||
        g_strcmp0(current, g_hash_table_lookup(stream->last_nodes, node->name)) == 0)
        return;
    g_hash_table_insert(stream->last_nodes, g_strdup(node->name), g_steal_pointer(&current));
    GString *event = event_begin(stream, "node", time);
    event_add(stream, event, "node", node->name);
    event_add(stream, event, "state", state);
    event_add(stream, event, "cause", node->reason);
    event_print(stream, event);
}

static void missed_job_report(const struct job_row *row, Job *job, void *context)
{
    struct stream *stream = context;
    int64_t last = MAX(MAX(job->submit_time, job->end_time), job->run ? job->run->start_time : 0);
    if (last >= stream->seen_until || g_hash_table_contains(stream->last_jobs, &job->id))
        job_change_report(stream, job, stream->now);
}

/* After a gap in the feed: the missed changes are lost, so print each job's current state. */
static bool gap_recover(struct stream *stream, const char *cause, GError **error)
{
    GString *event = event_begin(stream, "gap", stream->now);
    event_add(stream, event, "cause", cause);
    event_print(stream, event);
    HistoryQuery history = HISTORY_QUERY__INIT;
    history.since = stream->seen_until;
    return queue_visit(false, missed_job_report, stream, error) &&
           history_visit(&history, 0, missed_job_report, stream, error);
}

static gboolean job_snapshot_is_stale(void *key, void *same, void *context)
{
    const struct job_snapshot *previous = key;
    const struct stream *stream = context;
    return job_state_is_final(previous->state) &&
           previous->time < stream->seen_until - ENDED_TTL_SECONDS;
}

static bool page_report(struct stream *stream, const FeedPage *page, struct arena *arena,
                        GError **error)
{
    stream->now = page->time;
    if (page->begins && !stream->seen_until)
        event_print(stream, event_begin(stream, "ready", page->time));
    else if ((page->begins || page->overran) &&
             !gap_recover(stream,
                          page->begins ? "the controller was away" : "events were not read in time",
                          error))
        return false;
    if (page->begins)
        stream->seen_until = page->time;

    for (size_t i = 0; i < page->n_changes; i++) {
        const FeedItem *change = message_unpack(&feed_item__descriptor, page->changes[i].data,
                                                page->changes[i].len, arena);
        if (!change)
            return fault_set(error, FAULT__CODE__BAD_MESSAGE, "an event cannot be read");
        if (change->job)
            job_change_report(stream, change->job, change->time);
        if (change->node)
            node_change_report(stream, change->node, change->time);
        stream->seen_until = change->time;
    }
    if (stream->seen_until - stream->swept_time > ENDED_TTL_SECONDS) {
        g_hash_table_foreach_remove(stream->last_jobs, job_snapshot_is_stale, stream);
        stream->swept_time = stream->seen_until;
    }
    return fflush(stdout) == 0 || fault_set_errno(error, "cannot write to standard output");
}

/* Returns only with an error. */
static void subscription_follow(struct stream *stream, GError **error)
{
    Request request = REQUEST(SUBSCRIBE, subscribe, &(Nothing)NOTHING__INIT);
    AUTO_FD int socket = client_call_open(tool_client(), &request, error);
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply;
    while (socket >= 0 && (reply = frame_receive(socket, &reply__descriptor, arena, error))) {
        if (reply->fault)
            fault_set_from(error, reply->fault);
        else if (reply->body_case != REPLY__BODY_CHANGES)
            fault_set(error, FAULT__CODE__BAD_MESSAGE, "the controller's reply holds no events");
        if (*error || !page_report(stream, reply->changes, arena, error))
            return;
        arena_reset(arena);
    }
}

static bool error_is_transient(const GError *error)
{
    return fault_code(error) == FAULT__CODE__UNREACHABLE ||
           fault_code(error) == FAULT__CODE__TIMED_OUT;
}

int main(int argc, char **argv)
{
    g_set_prgname(table.command);
    struct stream stream = { 0 };
    options_parse_all(&table, argc, argv, &stream);
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE JobFilter *filter = job_selection_parse(
        &(struct job_selection){ .jobs = stream.jobs, .users = stream.users }, &error);
    g_autoptr(JobMatcher) matcher = filter ? job_matcher_new(filter, &error) : NULL;
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    stream.matcher = matcher;
    stream.last_jobs = jobs;
    stream.last_nodes = nodes;
    while (!error) {
        subscription_follow(&stream, &error);
        if (stream.seen_until && error_is_transient(error)) {
            g_clear_error(&error);
            g_usleep(RETRY_PAUSE_US);
        }
    }
    tool_error("%s", error->message);
    return EXIT_FAILURE;
}

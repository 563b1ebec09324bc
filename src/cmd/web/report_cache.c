#include "cmd/web/report_cache.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/fd.h"

enum { MAX_CHILDREN = 4, MAX_ENTRIES = 256, MIN_TTL_US = 1000000, TTL_FACTOR = 10 };

/* A child's exit status. Its output is the report, or else the error message. */
enum outcome { SUCCEEDED, CRASHED, BAD_REQUEST, NOT_FOUND, UNAVAILABLE, OUTCOMES };
static const int http_statuses[OUTCOMES] = { HTTP_OK, HTTP_INTERNAL, HTTP_BADREQUEST, HTTP_NOTFOUND,
                                             HTTP_SERVUNAVAIL };

struct report_cache {
    struct event_base *loop;
    GHashTable *entries; /* By key. */
    GQueue pending;
    unsigned children;
};

struct cache_entry {
    struct report_cache *cache;
    char *key;
    const struct report_def *def;
    char *argument;
    GPtrArray *waiters; /* The requests that wait for it. NULL once it is ready. */
    struct evbuffer *body;
    enum outcome outcome;
    int64_t began_us;
    pid_t child;
    int pipe;
    struct event *event; /* Its pipe while it is being made, and then its expiry. */
};

static void reply_send(struct evhttp_request *request, int status, const char *content_type)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", content_type);
    evhttp_send_reply(request, status, NULL, NULL);
}

static const char plain_text[] = "text/plain; charset=utf-8";

void plain_reply_send(struct evhttp_request *request, int status, const char *text)
{
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    reply_send(request, status, plain_text);
}

static void entry_send(const struct cache_entry *entry, struct evhttp_request *request)
{
    evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request), entry->body);
    reply_send(request, http_statuses[entry->outcome],
               entry->outcome == SUCCEEDED ? entry->def->content_type : plain_text);
}

static void entry_free(void *data)
{
    struct cache_entry *entry = data;
    if (entry->child > 0) {
        kill(entry->child, SIGKILL);
        waitpid(entry->child, NULL, 0);
    }
    for (guint i = 0; entry->waiters && i < entry->waiters->len; i++)
        plain_reply_send(entry->waiters->pdata[i], HTTP_SERVUNAVAIL, "drover web is stopping");
    g_clear_pointer(&entry->waiters, g_ptr_array_unref);
    g_clear_pointer(&entry->event, event_free);
    fd_close(&entry->pipe);
    evbuffer_free(entry->body);
    g_free(entry->argument);
    g_free(entry->key);
    g_free(entry);
}

static void entry_expire(evutil_socket_t unused, short what, void *context)
{
    struct cache_entry *entry = context;
    g_hash_table_remove(entry->cache->entries, entry->key);
}

static void entry_finish(struct cache_entry *entry, enum outcome outcome)
{
    entry->outcome = outcome;
    g_autoptr(GPtrArray) waiters = g_steal_pointer(&entry->waiters);
    for (guint i = 0; i < waiters->len; i++)
        entry_send(entry, waiters->pdata[i]);
    int64_t took_us = outcome == SUCCEEDED ? g_get_monotonic_time() - entry->began_us : 0;
    int64_t ttl_us = MAX(MIN_TTL_US, MIN(TTL_FACTOR * took_us, G_TIME_SPAN_MINUTE));
    g_clear_pointer(&entry->event, event_free);
    fd_close(&entry->pipe);
    entry->event = evtimer_new(entry->cache->loop, entry_expire, entry);
    event_add(entry->event, &(struct timeval){ ttl_us / G_USEC_PER_SEC, ttl_us % G_USEC_PER_SEC });
}

static enum outcome outcome_of(const GError *error)
{
    if (!error)
        return SUCCEEDED;
    if (fault_code(error) == FAULT__CODE__INVALID_JOB)
        return NOT_FOUND;
    return fault_code(error) == FAULT__CODE__BAD_INPUT ? BAD_REQUEST : UNAVAILABLE;
}

static G_GNUC_NORETURN void child_run(const struct cache_entry *entry, int pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The inherited handlers would stop the server. */
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    FILE *out = fdopen(pipe, "w");
    GError *error = NULL;
    if (out && !entry->def->write(entry->argument, out, &error))
        fprintf(out, "%s\n", error->message);
    _exit(out && fclose(out) == 0 ? (int)outcome_of(error) : CRASHED);
}

static void children_start(struct report_cache *cache);

static void child_read(evutil_socket_t pipe, short what, void *context)
{
    struct cache_entry *entry = context;
    if (evbuffer_read(entry->body, pipe, -1) > 0)
        return;
    int status = -1;
    waitpid(entry->child, &status, 0);
    entry->child = 0;
    entry->cache->children--;
    enum outcome outcome =
        WIFEXITED(status) && WEXITSTATUS(status) < OUTCOMES ? WEXITSTATUS(status) : CRASHED;
    if (outcome == CRASHED) {
        evbuffer_drain(entry->body, evbuffer_get_length(entry->body));
        evbuffer_add_printf(entry->body, "the report's process ended with status %#x\n", status);
    }
    entry_finish(entry, outcome);
    children_start(entry->cache);
}

/* A fork with no exec, since the report is written by this program's own code. */
static void child_start(struct cache_entry *entry)
{
    int ends[2] = { -1, -1 };
    entry->began_us = g_get_monotonic_time();
    entry->child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (entry->child == 0)
        child_run(entry, ends[1]);
    entry->pipe = ends[0];
    if (entry->child < 0) {
        evbuffer_add_printf(entry->body, "cannot start a process: %s\n", g_strerror(errno));
        entry_finish(entry, UNAVAILABLE);
    } else {
        entry->cache->children++;
        entry->event =
            event_new(entry->cache->loop, ends[0], EV_READ | EV_PERSIST, child_read, entry);
        event_add(entry->event, NULL);
    }
    fd_close(&ends[1]);
}

static void children_start(struct report_cache *cache)
{
    while (cache->children < MAX_CHILDREN && cache->pending.length)
        child_start(g_queue_pop_head(&cache->pending));
}

void report_cache_serve(struct report_cache *cache, const struct report_def *def,
                        const char *argument, struct evhttp_request *request)
{
    g_autofree char *key = g_strconcat(def->path, "?", argument, NULL);
    struct cache_entry *entry = g_hash_table_lookup(cache->entries, key);
    if (!entry && g_hash_table_size(cache->entries) >= MAX_ENTRIES) {
        plain_reply_send(request, HTTP_SERVUNAVAIL, "too many reports are asked for at once");
        return;
    }
    if (!entry) {
        entry = g_new(struct cache_entry, 1);
        *entry = (struct cache_entry){
            .cache = cache,
            .key = g_steal_pointer(&key),
            .def = def,
            .argument = g_strdup(argument),
            .waiters = g_ptr_array_new(),
            .body = evbuffer_new(),
            .pipe = -1,
        };
        g_hash_table_insert(cache->entries, entry->key, entry);
        g_queue_push_tail(&cache->pending, entry);
    }
    if (entry->waiters)
        g_ptr_array_add(entry->waiters, request);
    else
        entry_send(entry, request);
    children_start(cache);
}

struct report_cache *report_cache_new(struct event_base *loop)
{
    struct report_cache *cache = g_new(struct report_cache, 1);
    *cache = (struct report_cache){
        .loop = loop,
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
    };
    return cache;
}

void report_cache_free(struct report_cache *cache)
{
    g_queue_clear(&cache->pending);
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

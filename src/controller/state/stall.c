#include "controller/state/stall.h"

#include "base/fault.h"
#include "controller/support/workers.h"

/* Counts ticks and not seconds, so that a pause of the controller is not taken for a stall. */
enum { TICKS_PER_SECOND = 2, PROBE_SECONDS = 3, STALL_SECONDS = 4 };

struct stall_watch {
    struct controller *controller;
    uint32_t min_job_age_seconds;
    const struct store *writer;
    stall_handler *handler;
    struct event *tick;
    uint64_t progress;
    unsigned still_ticks;
    bool is_readable;

    /* Whatever blocks the writer may block a reader too, so one is tried on a thread first. */
    struct workers *prober;
    char *location;
    int64_t since; /* These three belong to that thread while it has work. */
    struct store *reader;
    bool awaits_replica;
};

bool stall_watch_has_fired(const struct stall_watch *watch)
{
    return watch->still_ticks >= STALL_SECONDS * TICKS_PER_SECOND;
}

static void stall_report(const struct stall_watch *watch)
{
    const char *reason = !store_is_shared(watch->location) ? "on a disk that is frozen or very slow"
                         : watch->is_readable && watch->awaits_replica
                             ? "for a synchronous replica"
                             : "for PostgreSQL, whose disk may be frozen";
    g_autoptr(GError) cause = NULL;
    fault_set(&cause, FAULT__CODE__STORE, "%s: a commit has waited for over %d s %s",
              watch->location, STALL_SECONDS, reason);
    watch->handler(watch->controller, cause, watch->is_readable ? watch->reader : NULL);
}

static void job_skip(void *unused, const struct job_record *record)
{
}

static bool probe_work(void *data, struct store *unused, GError **error)
{
    struct stall_watch *watch = data;
    watch->reader = watch->reader ?: store_open(watch->location, STORE_READ, error);
    return watch->reader && store_replica_wait_find(watch->reader, &watch->awaits_replica, error) &&
           store_jobs_read(watch->reader, watch->since, &(struct store_visitor){ .job = job_skip },
                           error);
}

static void probe_done(void *data, const GError *error)
{
    struct stall_watch *watch = data;
    watch->is_readable = !error && watch->still_ticks >= PROBE_SECONDS * TICKS_PER_SECOND;
    if (watch->is_readable && stall_watch_has_fired(watch))
        stall_report(watch);
}

static void probe_begin(struct stall_watch *watch)
{
    if (workers_load(watch->prober))
        return;
    watch->is_readable = false;
    watch->since = time(NULL) - watch->min_job_age_seconds;
    workers_run(watch->prober, probe_work, probe_done, watch);
}

static void tick_take(evutil_socket_t unused, short what, void *data)
{
    struct stall_watch *watch = data;
    uint64_t progress = store_progress(watch->writer);
    /* A commit that is only large keeps moving. */
    watch->still_ticks = progress == watch->progress ? watch->still_ticks + 1 : 1;
    watch->progress = progress;
    if (watch->still_ticks == PROBE_SECONDS * TICKS_PER_SECOND)
        probe_begin(watch);
    if (stall_watch_has_fired(watch)) {
        event_del(watch->tick);
        stall_report(watch);
    }
}

struct stall_watch *stall_watch_new(struct controller *controller, const char *location,
                                    const struct store *writer, stall_handler *handler,
                                    GError **error)
{
    struct workers *prober = workers_new(controller->loop, 1, NULL, error);
    if (!prober)
        return NULL;
    struct stall_watch *watch = g_new(struct stall_watch, 1);
    *watch = (struct stall_watch){
        .controller = controller,
        .writer = writer,
        .handler = handler,
        .tick = event_new(controller->loop, -1, EV_PERSIST, tick_take, watch),
        .prober = prober,
        .location = g_strdup(location),
    };
    /* A file system that is frozen lets SQLite read, but not connect. */
    if (!store_is_shared(location)) {
        watch->reader = store_open(location, STORE_READ, NULL);
        workers_connect(controller->readers);
        workers_connect(controller->fetchers);
    }
    return watch;
}

void stall_watch_begin(struct stall_watch *watch, const struct config *config)
{
    watch->min_job_age_seconds = config->min_job_age_seconds;
    event_add(watch->tick, &(struct timeval){ .tv_usec = G_USEC_PER_SEC / TICKS_PER_SECOND });
}

void stall_watch_end(struct stall_watch *watch)
{
    event_del(watch->tick);
    watch->still_ticks = 0;
    watch->is_readable = false;
}

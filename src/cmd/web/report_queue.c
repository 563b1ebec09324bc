/* The head of the queue. However long that is, only a screenful of jobs is kept and sent. */
#include "base/input_limits.h"
#include "cli/tool.h"
#include "cmd/web/report.h"
#include "model/job.h"

enum { MAX_SHOWN = 50 }; /* Of each group. */

enum group { GROUP_RUNNING, GROUP_PENDING, GROUP_ENDED, GROUPS };
static const char *const group_names[] = { "running", "pending", "ended" };

struct pick {
    int64_t rank; /* The highest come first. Ties go to the oldest. */
    char *json;
};

struct listing {
    char **words;
    GString *scratch;
    struct shortlist {
        uint64_t total; /* These two count each task of an array. */
        uint64_t matched;
        unsigned count;
        struct pick picks[MAX_SHOWN];
    } groups[GROUPS];
};

static bool job_matches_search(struct listing *listing, const Job *job)
{
    if (!listing->words[0])
        return true;
    GString *text = g_string_truncate(listing->scratch, 0);
    job_id_format(text, job);
    const char *const parts[] = { job->terms->name,
                                  user_name(job->uid),
                                  job->terms->account,
                                  job_partition(job),
                                  job_state_name(job_state_shown(job)),
                                  message_enum_name(&job__reason__descriptor, (int)job->reason),
                                  job->run ? job->run->nodes : "" };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_append(g_string_append_c(text, ' '), parts[i]);
    for (char **word = listing->words; *word; word++)
        if (!strcasestr(text->str, *word))
            return false;
    return true;
}

static char *row_json(const struct job_row *row)
{
    const Job *job = row->job;
    uint32_t minutes = job->terms->time_limit;
    GString *out = g_string_new("{");
    job_summary_append(out, job);
    json_integer_append(out, "gpus", (int64_t)job_gpu_count(job));
    json_integer_append(out, "seconds", (int64_t)job_run_seconds(job, row->view->now));
    json_integer_append(out, "limit_seconds",
                        minutes == MINUTES_UNLIMITED ? 0 : 60 * (int64_t)minutes);
    json_close(out, '}');
    return g_string_free(out, false);
}

static void shortlist_offer(struct shortlist *list, int64_t rank, const struct job_row *row)
{
    unsigned place = list->count;
    while (place > 0 && list->picks[place - 1].rank < rank)
        place--;
    if (place == MAX_SHOWN)
        return;
    if (list->count == MAX_SHOWN)
        g_free(list->picks[--list->count].json);
    struct pick *pick = &list->picks[place];
    memmove(pick + 1, pick, (list->count++ - place) * sizeof(*pick));
    *pick = (struct pick){ rank, row_json(row) };
}

static void job_consider(const struct job_row *row, Job *job, void *context)
{
    struct listing *listing = context;
    Job__State state = job_state_shown(job);
    enum group group = state == JOB__STATE__PENDING ? GROUP_PENDING
                       : job_state_is_final(state)  ? GROUP_ENDED
                                                    : GROUP_RUNNING;
    struct shortlist *list = &listing->groups[group];
    uint32_t tasks = job_task_count(job);
    list->total += tasks;
    if (!job_matches_search(listing, job))
        return;
    list->matched += tasks;
    const int64_t ranks[GROUPS] = { job->cpu_count, job->priority, job->end_time };
    shortlist_offer(list, ranks[group], row);
}

bool queue_report(const char *argument, FILE *out, GError **error)
{
    g_auto(GStrv) words = g_strsplit(argument, " ", -1);
    g_autoptr(GString) scratch = g_string_new(NULL);
    struct listing listing = { words, scratch };
    bool listed = queue_visit(false, job_consider, &listing, error);
    g_autoptr(GString) report = g_string_new("{");
    for (int group = 0; group < GROUPS; group++) {
        const struct shortlist *list = &listing.groups[group];
        json_open(report, group_names[group], '{');
        json_integer_append(report, "total", (int64_t)list->total);
        json_integer_append(report, "matched", (int64_t)list->matched);
        json_open(report, "jobs", '[');
        for (unsigned i = 0; i < list->count; i++) {
            json_ready_append(report, NULL, list->picks[i].json);
            g_free(list->picks[i].json);
        }
        json_close(report, ']');
        json_close(report, '}');
    }
    return listed && report_finish(report, out);
}

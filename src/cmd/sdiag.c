/* sdiag: the controller's counts and timings, under the labels that exporters read. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/order.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/commands.h"

enum sort { SORT_BY_COUNT, SORT_BY_ID, SORT_BY_TIME, SORT_BY_MEAN_TIME };

struct choices {
    int resets;
    enum sort sort;
    bool json;
};

#define SETS(member, value)                                                                        \
    .set = option_set_constant, .offset = offsetof(struct choices, member), .constant = (value)

static const struct option_def options[] = {
    { "all", 'a', SETS(resets, false), .help = "Show the figures. This is the default." },
    { "cluster", 'M', "NAME", "SLURM_CLUSTERS", option_set_cluster,
      .help = "Act only if the cluster has this name." },
    JSON_OPTION(struct choices),
    { "no-trunc", .support = SUPPORT_NOT_NEEDED, .help = "No line is cut short." },
    { "reset", 'r', SETS(resets, true), .help = "Start counting afresh. For administrators." },
    { "sort-by-id", 'i', SETS(sort, SORT_BY_ID), .help = "Sort calls by their type or user." },
    { "sort-by-time", 't', SETS(sort, SORT_BY_TIME), .help = "Sort calls by their total time." },
    { "sort-by-time2", 'T', SETS(sort, SORT_BY_MEAN_TIME),
      .help = "Sort calls by their mean time." },
    { "yaml", 0, "[FORM]", .support = SUPPORT_UNSUPPORTED, .help = "Use --json." },
};

const struct option_table sdiag_options = {
    .command = "sdiag",
    .synopsis = "[OPTION...]\n\nShows how much the controller has done, and how long that took.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

static uint64_t mean(uint64_t total, uint64_t count)
{
    return count ? total / count : 0;
}

static void figure_print(const char *label, uint64_t figure)
{
    printf("%s%" PRIu64 "\n", label, figure);
}

static void date_print(const char *label, time_t date)
{
    char text[64];
    struct tm parts;
    if (date && localtime_r(&date, &parts) &&
        strftime(text, sizeof(text), "%a %b %d %H:%M:%S %Y", &parts))
        printf("%s%s (%lld)\n", label, text, (long long)date);
    else
        printf("%sN/A\n", label);
}

/* Nothing queues for the nodes or for a database daemon, so those figures are always 0. */
static void summary_print(const Diagnostics *figures)
{
    static const char rule[] = "*******************************************************";
    puts(rule);
    date_print("sdiag output at ", figures->now);
    date_print("Data since      ", figures->since);
    puts(rule);
    figure_print("Server thread count:  ", figures->open_calls);
    puts("Agent queue size:     0\nAgent count:          0\nAgent thread count:   0\n"
         "DBD Agent queue size: 0\n");
    figure_print("Jobs submitted: ", figures->submitted);
    figure_print("Jobs started:   ", figures->started);
    figure_print("Jobs completed: ", figures->completed);
    figure_print("Jobs canceled:  ", figures->cancelled);
    figure_print("Jobs failed:    ", figures->failed);
    date_print("\nJob states ts:  ", figures->now);
    figure_print("Jobs pending:   ", figures->pending);
    figure_print("Jobs running:   ", figures->running);
}

static uint64_t passes_per_minute(const Diagnostics *figures)
{
    return mean(60 * figures->passes->count, (uint64_t)MAX(figures->now - figures->since, 60));
}

static void passes_print(const Diagnostics *figures)
{
    const Diagnostics__Cycles *cycles = figures->passes;
    puts("\nMain schedule statistics (microseconds):");
    figure_print("\tLast cycle:   ", cycles->last_us);
    figure_print("\tMax cycle:    ", cycles->longest_us);
    figure_print("\tTotal cycles: ", cycles->count);
    figure_print("\tMean cycle:   ", mean(cycles->total_us, cycles->count));
    figure_print("\tMean depth cycle:  ", mean(cycles->total_depth, cycles->count));
    figure_print("\tCycles per minute: ", passes_per_minute(figures));
    figure_print("\tLast queue length: ", cycles->last_queue);
}

static void backfill_print(const Diagnostics *figures)
{
    const Diagnostics__Cycles *cycles = figures->backfill;
    puts("\nBackfilling stats");
    figure_print("\tTotal backfilled jobs (since last slurm start): ", figures->backfilled_ever);
    figure_print("\tTotal backfilled jobs (since last stats cycle start): ", figures->backfilled);
    puts("\tTotal backfilled heterogeneous job components: 0");
    figure_print("\tTotal cycles: ", cycles->count);
    date_print("\tLast cycle when: ", cycles->last_time);
    figure_print("\tLast cycle: ", cycles->last_us);
    figure_print("\tMax cycle:  ", cycles->longest_us);
    figure_print("\tMean cycle: ", mean(cycles->total_us, cycles->count));
    figure_print("\tLast depth cycle: ", cycles->last_depth);
    figure_print("\tDepth Mean: ", mean(cycles->total_depth, cycles->count));
    figure_print("\tLast queue length: ", cycles->last_queue);
    figure_print("\tQueue length mean: ", mean(cycles->total_queue, cycles->count));
}

static uint64_t calls_weight(const Diagnostics__Calls *calls, enum sort sort)
{
    const uint64_t weights[] = { [SORT_BY_COUNT] = calls->count,
                                 [SORT_BY_TIME] = calls->total_us,
                                 [SORT_BY_MEAN_TIME] = mean(calls->total_us, calls->count) };
    return weights[sort];
}

static int calls_compare(const void *first, const void *second, void *sort)
{
    const Diagnostics__Calls *a = *(void *const *)first, *b = *(void *const *)second;
    uint64_t one = calls_weight(a, *(enum sort *)sort), other = calls_weight(b, *(enum sort *)sort);
    return one != other ? ORDER_OF(other, one) : ORDER_OF(a->id, b->id);
}

static void calls_sort(Diagnostics__Calls **calls, size_t count, enum sort sort)
{
    if (count)
        qsort_r(calls, count, sizeof(void *), calls_compare, &sort);
}

static void timing_print(const Diagnostics__Calls *calls)
{
    printf(" count:%-6" PRIu64 " ave_time:%-6" PRIu64 " total_time:%" PRIu64 "\n", calls->count,
           mean(calls->total_us, calls->count), calls->total_us);
}

static char *request_name(uint32_t id)
{
    const ProtobufCFieldDescriptor *body =
        protobuf_c_message_descriptor_get_field(&request__descriptor, id);
    g_autofree char *name = g_strconcat("request_", body ? body->name : "unknown", NULL);
    return g_ascii_strup(name, -1);
}

static void calls_print(Diagnostics *figures, enum sort sort)
{
    puts("\nRemote Procedure Call statistics by message type");
    calls_sort(figures->by_type, figures->n_by_type, sort);
    for (size_t i = 0; i < figures->n_by_type; i++) {
        uint32_t id = figures->by_type[i]->id;
        g_autofree char *name = request_name(id);
        printf("\t%-40s(%5u)", name, id);
        timing_print(figures->by_type[i]);
    }
    puts("\nRemote Procedure Call statistics by user");
    calls_sort(figures->by_user, figures->n_by_user, sort);
    for (size_t i = 0; i < figures->n_by_user; i++) {
        printf("\t%-16s(%8u)", user_name(figures->by_user[i]->id), figures->by_user[i]->id);
        timing_print(figures->by_user[i]);
    }
}

/* Ends the object of one type or user. */
static void timing_append(GString *out, const Diagnostics__Calls *calls)
{
    json_integer_append(out, "count", calls->count);
    json_integer_append(out, "total_time", calls->total_us);
    json_limit_append(out, "average_time", cell_count(mean(calls->total_us, calls->count)));
    json_close(out, '}');
}

static void calls_append(GString *out, const Diagnostics *figures)
{
    json_open(out, "rpcs_by_message_type", '[');
    for (size_t i = 0; i < figures->n_by_type; i++) {
        g_autofree char *name = request_name(figures->by_type[i]->id);
        json_open(out, NULL, '{');
        json_integer_append(out, "type_id", figures->by_type[i]->id);
        json_text_append(out, "message_type", name);
        timing_append(out, figures->by_type[i]);
    }
    json_close(out, ']');
    json_open(out, "rpcs_by_user", '[');
    for (size_t i = 0; i < figures->n_by_user; i++) {
        json_open(out, NULL, '{');
        json_integer_append(out, "user_id", figures->by_user[i]->id);
        json_text_append(out, "user", user_name(figures->by_user[i]->id));
        timing_append(out, figures->by_user[i]);
    }
    json_close(out, ']');
}

static void json_print(const Diagnostics *figures)
{
    const Diagnostics__Cycles *passes = figures->passes, *backfill = figures->backfill;
    g_autoptr(GString) out = g_string_new("{");
    json_open(out, "statistics", '{');
    json_limit_append(out, "req_time", cell_count(figures->now));
    json_limit_append(out, "req_time_start", cell_count(figures->since));
    json_integer_append(out, "server_thread_count", figures->open_calls);
    json_integer_append(out, "agent_queue_size", 0);
    json_integer_append(out, "agent_count", 0);
    json_integer_append(out, "agent_thread_count", 0);
    json_integer_append(out, "dbd_agent_queue_size", 0);
    json_integer_append(out, "jobs_submitted", figures->submitted);
    json_integer_append(out, "jobs_started", figures->started);
    json_integer_append(out, "jobs_completed", figures->completed);
    json_integer_append(out, "jobs_canceled", figures->cancelled);
    json_integer_append(out, "jobs_failed", figures->failed);
    json_integer_append(out, "jobs_pending", figures->pending);
    json_integer_append(out, "jobs_running", figures->running);
    json_limit_append(out, "job_states_ts", cell_count(figures->now));
    json_integer_append(out, "schedule_cycle_last", passes->last_us);
    json_integer_append(out, "schedule_cycle_max", passes->longest_us);
    json_integer_append(out, "schedule_cycle_sum", passes->total_us);
    json_integer_append(out, "schedule_cycle_total", passes->count);
    json_integer_append(out, "schedule_cycle_mean", mean(passes->total_us, passes->count));
    json_integer_append(out, "schedule_cycle_mean_depth", mean(passes->total_depth, passes->count));
    json_integer_append(out, "schedule_queue_length", passes->last_queue);
    json_integer_append(out, "schedule_cycle_depth", passes->total_depth);
    json_integer_append(out, "schedule_cycle_per_minute", passes_per_minute(figures));
    json_integer_append(out, "bf_backfilled_jobs", figures->backfilled_ever);
    json_integer_append(out, "bf_last_backfilled_jobs", figures->backfilled);
    json_integer_append(out, "bf_cycle_counter", backfill->count);
    json_limit_append(out, "bf_when_last_cycle", cell_count(backfill->last_time));
    json_integer_append(out, "bf_cycle_last", backfill->last_us);
    json_integer_append(out, "bf_cycle_max", backfill->longest_us);
    json_integer_append(out, "bf_cycle_mean", mean(backfill->total_us, backfill->count));
    json_integer_append(out, "bf_last_depth", backfill->last_depth);
    json_integer_append(out, "bf_depth_mean", mean(backfill->total_depth, backfill->count));
    json_integer_append(out, "bf_queue_len", backfill->last_queue);
    json_integer_append(out, "bf_queue_len_mean", mean(backfill->total_queue, backfill->count));
    json_integer_append(out, "bf_cycle_sum", backfill->total_us);
    json_integer_append(out, "bf_depth_sum", backfill->total_depth);
    json_integer_append(out, "bf_queue_len_sum", backfill->total_queue);
    json_integer_append(out, "bf_backfilled_het_jobs", 0);
    calls_append(out, figures);
    json_close(out, '}');
    json_document_finish(out, NULL);
}

int sdiag_main(int argc, char **argv)
{
    struct choices choices = { 0 };
    options_parse_all(&sdiag_options, argc, argv, &choices);
    Request request = REQUEST__INIT;
    request.body_case =
        choices.resets ? REQUEST__BODY_DIAGNOSTICS_RESET : REQUEST__BODY_DIAGNOSTICS_QUERY;
    request.diagnostics_query = &(Nothing)NOTHING__INIT; /* The two share a union. */
    g_autoptr(GError) error = NULL;
    const Reply *reply = tool_call(&request, &error);
    if (!reply) {
        tool_fault(choices.resets ? "slurm_reset_statistics: " : "slurm_get_statistics: ", error);
        return EXIT_FAILURE;
    }
    if (choices.resets) {
        puts("Reset scheduling statistics");
        return EXIT_SUCCESS;
    }
    Diagnostics *figures = reply->body_case == REPLY__BODY_DIAGNOSTICS ? reply->diagnostics : NULL;
    if (!figures || !figures->passes || !figures->backfill) {
        tool_error("the controller's reply has no figures");
        return EXIT_FAILURE;
    }
    if (choices.json) {
        json_print(figures);
        return EXIT_SUCCESS;
    }
    summary_print(figures);
    passes_print(figures);
    backfill_print(figures);
    calls_print(figures, choices.sort);
    return EXIT_SUCCESS;
}

/* Prometheus's text format. No label names a node or a job, so the series stay few. */
#include "cli/tool.h"
#include "cmd/web/cluster_summary.h"
#include "cmd/web/report.h"
#include "model/job.h"

static void family_begin(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP drover_%s %s\n# TYPE drover_%s %s\n", name, help, name, type);
}

static void label_append(GString *labels, const char *name, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *c = valid; *c; c++) {
        if (strchr("\\\"\n", *c))
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *c == '\n' ? 'n' : *c);
    }
    g_string_append_c(labels, '"');
}

static void sample_print(FILE *out, const char *name, const char *partition, const char *state,
                         uint64_t value)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    if (partition)
        label_append(labels, "partition", partition);
    if (state)
        label_append(labels, "state", state);
    fprintf(out, labels->len ? "drover_%s{%s} %" PRIu64 "\n" : "drover_%s%s %" PRIu64 "\n", name,
            labels->str, value);
}

/* Partitions may overlap, so their figures are families apart from the cluster's. */
static void totals_print(FILE *out, const struct totals *totals, size_t count,
                         PartitionInfo *const *partitions)
{
    const char *prefix = partitions ? "partition_" : "";
    g_autofree char *nodes = g_strconcat(prefix, "nodes", NULL);
    family_begin(out, nodes, "gauge", "Nodes in each state.");
    for (size_t i = 0; i < count; i++)
        for (int kind = 0; kind < NODE_KINDS; kind++)
            sample_print(out, nodes, partitions ? partitions[i]->name : NULL, node_kind_names[kind],
                         totals[i].nodes[kind]);
    for (int resource = 0; resource < RESOURCES; resource++) {
        for (int allocated = 0; allocated <= 1; allocated++) {
            g_autofree char *name =
                g_strconcat(prefix, allocated ? "allocated_" : "", resource_names[resource], NULL);
            family_begin(out, name, "gauge",
                         allocated ? "What jobs hold." : "What the nodes have.");
            for (size_t i = 0; i < count; i++)
                sample_print(out, name, partitions ? partitions[i]->name : NULL, NULL,
                             (allocated ? totals[i].allocated : totals[i].total)[resource]);
        }
    }
}

struct tally {
    GHashTable *counts; /* By labels. */
    GString *labels;
};

static void job_count(const struct job_row *row, Job *job, void *context)
{
    struct tally *tally = context;
    GString *labels = g_string_truncate(tally->labels, 0);
    label_append(labels, "partition", job_partition(job));
    label_append(labels, "state", job_state_name(job_state_shown(job)));
    label_append(labels, "reason", message_enum_name(&job__reason__descriptor, (int)job->reason));
    uint64_t *count = g_hash_table_lookup(tally->counts, labels->str);
    if (!count)
        g_hash_table_insert(tally->counts, g_strdup(labels->str), count = g_new0(uint64_t, 1));
    *count += job_task_count(job);
}

static void job_count_print(void *labels, void *count, void *out)
{
    fprintf(out, "drover_jobs{%s} %" PRIu64 "\n", (const char *)labels, *(const uint64_t *)count);
}

static void cycles_print(FILE *out, const char *name, const Diagnostics__Cycles *cycles)
{
    if (!cycles)
        return;
    family_begin(out, name, "summary", "How long the scheduler's cycles of this kind took.");
    fprintf(out, "drover_%s_sum %.6f\ndrover_%s_count %" PRIu64 "\n", name,
            (double)cycles->total_us / G_USEC_PER_SEC, name, cycles->count);
}

static void diagnostics_print(FILE *out, const Diagnostics *figures)
{
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {
        { "jobs_submitted_total", figures->submitted },
        { "jobs_started_total", figures->started },
        { "jobs_backfilled_total", figures->backfilled },
        { "jobs_completed_total", figures->completed },
        { "jobs_cancelled_total", figures->cancelled },
        { "jobs_failed_total", figures->failed },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        family_begin(out, counters[i].name, "counter", "Since sdiag's figures were reset.");
        sample_print(out, counters[i].name, NULL, NULL, counters[i].value);
    }
    family_begin(out, "open_calls", "gauge", "Requests that the controller has yet to answer.");
    sample_print(out, "open_calls", NULL, NULL, figures->open_calls);
    cycles_print(out, "schedule_seconds", figures->passes);
    cycles_print(out, "backfill_seconds", figures->backfill);
}

bool metrics_report(const char *argument, FILE *out, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) labels = g_string_new(NULL);
    struct cluster_summary summary;
    Request request = REQUEST(DIAGNOSTICS_QUERY, diagnostics_query, &(Nothing)NOTHING__INIT);
    const Reply *reply = client_call(tool_client(), &request, arena, error);
    if (!reply || !cluster_summary_fetch(&summary, arena, error) ||
        !queue_visit(true, job_count, &(struct tally){ counts, labels }, error))
        return false;

    if (!summary.hides_nodes) {
        totals_print(out, &summary.whole, 1, NULL);
        if (summary.info->n_partitions)
            totals_print(out, summary.partitions, summary.info->n_partitions,
                         summary.info->partitions);
    }
    family_begin(out, "jobs", "gauge", "Jobs and tasks of arrays that have not ended.");
    g_hash_table_foreach(counts, job_count_print, out);
    diagnostics_print(out, reply->diagnostics);
    return true;
}

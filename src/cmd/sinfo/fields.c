/* What sinfo can show of a row. */
#include "base/hostlist.h"
#include "cli/tool.h"
#include "cmd/sinfo/sinfo.h"
#include "model/preemption.h"
#include "views/cluster_view.h"
#include "views/node_state.h"

static const PartitionInfo *partition_of(const void *row)
{
    return ((const struct sinfo_row *)row)->partition;
}

/* For a field that the row's nodes agree on. */
static const NodeInfo *node_of(const void *pointer)
{
    static NodeRecord no_record = NODE_RECORD__INIT;
    static const NodeInfo no_node = { .record = &no_record, .host_name = "", .address = "" };
    const struct sinfo_row *row = pointer;
    return row->count ? row->nodes[0] : &no_node;
}

static struct cell get_partition(const void *row)
{
    const PartitionInfo *partition = partition_of(row);
    GString *text = g_string_append(cell_buffer(), partition->name);
    return cell_text(g_string_append(text, partition->is_default ? "*" : "")->str);
}

static struct cell get_partition_name(const void *row)
{
    return cell_text(partition_of(row)->name);
}

static struct cell get_partition_place(const void *row)
{
    return cell_count((int64_t)((const struct sinfo_row *)row)->partition_index);
}

static struct cell get_availability(const void *row)
{
    PartitionInfo__State state = partition_of(row)->state;
    const char *name = message_enum_name(&partition_info__state__descriptor, state);
    return cell_text(g_string_ascii_down(g_string_append(cell_buffer(), name))->str);
}

static struct cell get_time_limit(const void *row)
{
    return cell_minutes(partition_of(row)->max_time, "infinite");
}

static struct cell get_default_time(const void *row)
{
    uint32_t minutes = partition_of(row)->default_time;
    return minutes ? cell_minutes(minutes, "infinite") : cell_ranked(0, "n/a");
}

static struct cell get_job_size(const void *row)
{
    uint32_t least = MAX(partition_of(row)->min_nodes, 1);
    uint32_t most = partition_of(row)->max_nodes;
    if (least == most)
        return cell_count(most);
    struct cell text = most ? cell_printf("%u-%u", least, most) : cell_printf("%u-infinite", least);
    return cell_ranked(most ?: INT64_MAX, text.text);
}

static struct cell get_root_only(const void *row)
{
    return cell_text(partition_of(row)->root_only ? "yes" : "no");
}

static struct cell allowed_cell(const char *list)
{
    return cell_text_or(g_ascii_strcasecmp(list, "ALL") ? list : NULL, "all");
}

static struct cell get_groups(const void *row)
{
    return allowed_cell(partition_of(row)->allow_groups);
}

static struct cell get_submit_hosts(const void *row)
{
    return allowed_cell(partition_of(row)->alloc_nodes);
}

static struct cell get_oversubscribe(const void *row)
{
    return cell_text(oversubscribe_format(cell_buffer(), partition_of(row))->str);
}

static struct cell get_preempt_mode(const void *row)
{
    return cell_text(preempt_mode_format(cell_buffer(), partition_of(row)->preempt_mode)->str);
}

static struct cell get_max_cpus(const void *row)
{
    return cell_limit(partition_of(row)->max_cpus_per_node);
}

static struct cell get_priority_tier(const void *row)
{
    return cell_count(partition_of(row)->priority_tier);
}

static struct cell get_job_factor(const void *row)
{
    return cell_count(partition_of(row)->priority_job_factor);
}

static struct cell get_node_list(const void *pointer)
{
    const struct sinfo_row *row = pointer;
    if (row->count == 1)
        return cell_hosts(row->nodes[0]->record->name);
    g_autofree const char **names = g_new(const char *, row->count);
    for (size_t i = 0; i < row->count; i++)
        names[i] = row->nodes[i]->record->name;
    GString *text = cell_buffer();
    hostlist_format(text, names, row->count);
    return cell_hosts(text->str);
}

static struct cell get_first_name(const void *row)
{
    return cell_hosts(node_of(row)->record->name);
}

static struct cell get_node_count(const void *row)
{
    return cell_count((int64_t)((const struct sinfo_row *)row)->count);
}

struct tally {
    uint64_t allocated;
    uint64_t idle;
    uint64_t other;
};

static struct tally nodes_tally(const struct sinfo_row *row)
{
    struct tally tally = { 0 };
    for (size_t i = 0; i < row->count; i++) {
        enum node_state state = node_state_of(row->nodes[i]);
        if (node_state_is_busy(state))
            tally.allocated++;
        else if ((state & NODE_BASE_MASK) == NODE_IDLE && !node_state_is_unavailable(state))
            tally.idle++;
        else
            tally.other++;
    }
    return tally;
}

static struct cell tally_cell(struct tally tally)
{
    struct cell text =
        cell_printf("%" PRIu64 "/%" PRIu64 "/%" PRIu64 "/%" PRIu64, tally.allocated, tally.idle,
                    tally.other, tally.allocated + tally.idle + tally.other);
    return cell_ranked((int64_t)tally.allocated, text.text);
}

static struct cell get_nodes_in_use(const void *row)
{
    struct tally tally = nodes_tally(row);
    struct cell text = cell_printf("%" PRIu64 "/%" PRIu64, tally.allocated, tally.idle);
    return cell_ranked((int64_t)tally.allocated, text.text);
}

static struct cell get_nodes_by_state(const void *row)
{
    return tally_cell(nodes_tally(row));
}

static struct tally cpus_tally(const struct sinfo_row *row)
{
    struct tally tally = { 0 };
    for (size_t i = 0; i < row->count; i++) {
        const NodeInfo *node = row->nodes[i];
        uint32_t rest = node->usable_cpus - MIN(node->allocated_cpus, node->usable_cpus);
        tally.allocated += node->allocated_cpus;
        *(node_state_is_unavailable(node_state_of(node)) ? &tally.other : &tally.idle) += rest;
    }
    return tally;
}

static struct cell get_cpus_by_state(const void *row)
{
    return tally_cell(cpus_tally(row));
}

static struct cell state_cell(const struct sinfo_row *row, enum node_state_style style)
{
    if (row->count == 0)
        return cell_ranked(0, "n/a");
    enum node_state state = node_state_of(row->nodes[0]);
    return cell_ranked(state, node_state_format(cell_buffer(), state, style)->str);
}

static struct cell get_state_compact(const void *row)
{
    return state_cell(row, NODE_STATE_COMPACT);
}

static struct cell get_state_long(const void *row)
{
    return state_cell(row, NODE_STATE_LONG);
}

static struct cell get_state_complete(const void *row)
{
    return state_cell(row, NODE_STATE_COMPLETE);
}

static struct cell get_gres(const void *row)
{
    return cell_text_or(node_of(row)->gres, "(null)");
}

static struct cell get_gres_used(const void *row)
{
    return cell_text_or(node_of(row)->gres_used, "(null)");
}

static struct cell get_reason(const void *row)
{
    return cell_free_text(node_of(row)->record->reason, "none");
}

static struct cell get_reason_time(const void *row)
{
    const NodeRecord *record = node_of(row)->record;
    return cell_date(*record->reason ? record->reason_time : 0, "Unknown");
}

static struct cell get_reason_user(const void *row)
{
    const NodeRecord *record = node_of(row)->record;
    return cell_text_or(*record->reason ? user_name(record->reason_uid) : NULL, "Unknown");
}

static struct cell get_reason_user_long(const void *row)
{
    const NodeRecord *record = node_of(row)->record;
    if (!*record->reason)
        return cell_text("Unknown");
    return cell_printf("%s(%u)", user_name(record->reason_uid), record->reason_uid);
}

static struct cell get_comment(const void *row)
{
    return cell_free_text(node_of(row)->record->comment, "(null)");
}

static struct cell get_features(const void *row)
{
    return cell_text_or(node_of(row)->features, "(null)");
}

static struct cell get_reservation(const void *row)
{
    return cell_text(node_of(row)->reservation);
}

static struct cell get_host_name(const void *row)
{
    return cell_hosts(node_of(row)->host_name);
}

static struct cell get_address(const void *row)
{
    return cell_hosts(node_of(row)->address);
}

static struct cell get_version(const void *row)
{
    return cell_text_or(node_of(row)->version, "N/A");
}

static struct cell get_allocated_memory(const void *row)
{
    return cell_count((int64_t)node_of(row)->allocated_memory_mib);
}

/* The least and the most of one figure among a row's nodes. */
struct range {
    uint64_t least;
    uint64_t most;
};

#define UNMEASURED UINT64_MAX

static struct range range_of(const struct sinfo_row *row, uint64_t (*figure)(const NodeInfo *))
{
    struct range range = { .least = row->count ? UINT64_MAX : 0 };
    for (size_t i = 0; i < row->count; i++) {
        uint64_t value = figure(row->nodes[i]);
        range.least = MIN(range.least, value);
        range.most = MAX(range.most, value);
    }
    return range;
}

static GString *at_least_format(GString *out, struct range range)
{
    count_format(out, range.least);
    return g_string_append(out, range.most > range.least ? "+" : "");
}

/* Defines a node's figure, and its getter in the form "4000+". */
#define AT_LEAST(name, member)                                                                     \
    static uint64_t name##_of(const NodeInfo *node)                                                \
    {                                                                                              \
        return node->member;                                                                       \
    }                                                                                              \
    static struct cell get_##name(const void *row)                                                 \
    {                                                                                              \
        struct range range = range_of(row, name##_of);                                             \
        return cell_ranked((int64_t)range.least, at_least_format(cell_buffer(), range)->str);      \
    }

AT_LEAST(cpus, size->cpus)
AT_LEAST(sockets, size->sockets)
AT_LEAST(cores, size->cores_per_socket)
AT_LEAST(threads, size->threads_per_core)
AT_LEAST(memory, size->memory_mib)
AT_LEAST(disk, size->tmp_disk_mib)
AT_LEAST(weight, weight)

static struct cell get_layout(const void *row)
{
    struct range sockets = range_of(row, sockets_of);
    struct range cores = range_of(row, cores_of);
    GString *text = g_string_append_c(at_least_format(cell_buffer(), sockets), ':');
    g_string_append_c(at_least_format(text, cores), ':');
    at_least_format(text, range_of(row, threads_of));
    struct cell cell = cell_ranked((int64_t)sockets.least, text->str);
    cell.minor = cores.least;
    return cell;
}

static void measure_format(GString *out, uint64_t value, bool is_load)
{
    if (value == UNMEASURED)
        g_string_append(out, "N/A");
    else if (is_load)
        load_format(out, value);
    else
        count_format(out, value);
}

/* In the form "100-250". */
static struct cell measures_cell(struct range range, bool is_load)
{
    GString *text = cell_buffer();
    measure_format(text, range.least, is_load);
    if (range.most > range.least)
        measure_format(g_string_append_c(text, '-'), range.most, is_load);
    return cell_ranked((int64_t)MIN(range.least, INT64_MAX), text->str);
}

static uint64_t free_memory_of(const NodeInfo *node)
{
    return node->responding ? node->free_memory_mib : UNMEASURED;
}

static uint64_t load_of(const NodeInfo *node)
{
    return node->responding ? node->load_hundredths : UNMEASURED;
}

static struct cell get_free_memory(const void *row)
{
    return measures_cell(range_of(row, free_memory_of), false);
}

static struct cell get_load(const void *row)
{
    return measures_cell(range_of(row, load_of), true);
}

static const struct field fields[] = {
    { "AllocMem", 0, "ALLOCMEM", get_allocated_memory },
    { "AllocNodes", 'S', "ALLOCNODES", get_submit_hosts },
    { "Available", 'a', "AVAIL", get_availability },
    { "Cluster", 'V', "CLUSTER", .fixed = "N/A" },
    { "Comment", 0, "COMMENT", get_comment },
    { "Cores", 'Y', "CORES", get_cores, .needs = SINFO_RANGED },
    { "CPUs", 'c', "CPUS", get_cpus, .needs = SINFO_RANGED },
    { "CPUsLoad", 'O', "CPU_LOAD", get_load, .needs = SINFO_RANGED },
    { "CPUsState", 'C', "CPUS(A/I/O/T)", get_cpus_by_state, .needs = SINFO_SUMMED },
    { "DefaultTime", 'L', "DEFAULTTIME", get_default_time },
    { "Disk", 'd', "TMP_DISK", get_disk, .needs = SINFO_RANGED },
    { "Extra", 0, "EXTRA", .fixed = "(null)" },
    { "Features", 'f', "AVAIL_FEATURES", get_features },
    { "features_act", 'b', "ACTIVE_FEATURES", get_features },
    { "FreeMem", 'e', "FREE_MEM", get_free_memory, .needs = SINFO_RANGED },
    { "Gres", 'G', "GRES", get_gres },
    { "GresUsed", 0, "GRES_USED", get_gres_used },
    { "Groups", 'g', "GROUPS", get_groups },
    { "MaxCPUsPerNode", 'B', "MAX_CPUS_PER_NODE", get_max_cpus },
    { "Memory", 'm', "MEMORY", get_memory, .needs = SINFO_RANGED },
    { "NodeAddr", 'o', "NODE_ADDR", get_address },
    { "NodeAI", 'A', "NODES(A/I)", get_nodes_in_use, .needs = SINFO_SUMMED },
    { "NodeAIOT", 'F', "NODES(A/I/O/T)", get_nodes_by_state, .needs = SINFO_SUMMED },
    { "NodeHost", 'n', "HOSTNAMES", get_host_name },
    { "NodeList", 'N', "NODELIST", get_node_list, .needs = SINFO_SUMMED, .order = get_first_name },
    { "Nodes", 'D', "NODES", get_node_count, .needs = SINFO_SUMMED },
    { "OverSubscribe", 'h', "OVERSUBSCRIBE", get_oversubscribe, .alias = "Share" },
    { "Partition", 'P', "PARTITION", get_partition, .needs = SINFO_PARTITION,
      .order = get_partition_name, .place = get_partition_place },
    { "PartitionName", 'R', "PARTITION", get_partition_name, .needs = SINFO_PARTITION,
      .place = get_partition_place },
    { "Port", 0, "PORT", .fixed = "0" },
    { "PreemptMode", 'M', "PREEMPT_MODE", get_preempt_mode },
    { "PriorityJobFactor", 'I', "PRIO_JOB_FACTOR", get_job_factor },
    { "PriorityTier", 'p', "PRIO_TIER", get_priority_tier, .alias = "Priority" },
    { "Reason", 'E', "REASON", get_reason },
    { "Reservation", 'i', "RESERVATION", get_reservation },
    { "Root", 'r', "ROOT", get_root_only },
    { "Size", 's', "JOB_SIZE", get_job_size },
    { "SocketCoreThread", 'z', "S:C:T", get_layout, .needs = SINFO_RANGED },
    { "Sockets", 'X', "SOCKETS", get_sockets, .needs = SINFO_RANGED },
    { "StateCompact", 't', "STATE", get_state_compact },
    { "StateComplete", 0, "STATECOMPLETE", get_state_complete },
    { "StateLong", 'T', "STATE", get_state_long },
    { "Threads", 'Z', "THREADS", get_threads, .needs = SINFO_RANGED },
    { "Time", 'l', "TIMELIMIT", get_time_limit },
    { "TimeStamp", 'H', "TIMESTAMP", get_reason_time },
    { "User", 'u', "USER", get_reason_user },
    { "UserLong", 'U', "USER", get_reason_user_long },
    { "Version", 'v', "VERSION", get_version },
    { "Weight", 'w', "WEIGHT", get_weight, .needs = SINFO_RANGED },
};

const struct field_set sinfo_fields = { "sinfo fields", fields, G_N_ELEMENTS(fields) };

static void tally_append(GString *out, struct tally tally)
{
    json_integer_append(out, "allocated", (int64_t)tally.allocated);
    json_integer_append(out, "idle", (int64_t)tally.idle);
    json_integer_append(out, "other", (int64_t)tally.other);
    json_integer_append(out, "total", (int64_t)(tally.allocated + tally.idle + tally.other));
}

static void range_append(GString *out, struct range range)
{
    json_integer_append(out, "minimum", range.least == UNMEASURED ? 0 : (int64_t)range.least);
    json_integer_append(out, "maximum", range.most == UNMEASURED ? 0 : (int64_t)range.most);
}

static struct sinfo_row node_row(const struct sinfo_row *row, size_t index)
{
    return (struct sinfo_row){ row->partition, row->partition_index, &row->nodes[index], 1 };
}

/* The getter gives the figure of one node. */
static void range_write(GString *out, const struct json_member *member, const void *any)
{
    const struct sinfo_row *row = any;
    struct range range = { .least = UNMEASURED };
    for (size_t i = 0; i < row->count; i++) {
        struct sinfo_row one = node_row(row, i);
        uint64_t figure = (uint64_t)member->get(&one).number;
        range = (struct range){ MIN(range.least, figure), MAX(range.most, figure) };
    }
    json_open(out, member->key, '{');
    range_append(out, range);
    json_close(out, '}');
}

static void names_append(GString *out, const char *key, field_getter *get,
                         const struct sinfo_row *row)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < row->count; i++) {
        struct sinfo_row one = node_row(row, i);
        json_text_append(out, NULL, get(&one).text);
    }
    json_close(out, ']');
}

static void nodes_write(GString *out, const struct json_member *member, const void *row)
{
    json_open(out, member->key, '{');
    tally_append(out, nodes_tally(row));
    names_append(out, "hostnames", get_host_name, row);
    names_append(out, "addresses", get_address, row);
    names_append(out, "nodes", get_first_name, row);
    json_close(out, '}');
}

static void cpus_write(GString *out, const struct json_member *member, const void *row)
{
    json_open(out, member->key, '{');
    tally_append(out, cpus_tally(row));
    range_append(out, range_of(row, cpus_of));
    json_open(out, "load", '{');
    range_append(out, range_of(row, load_of));
    json_close(out, '}');
    json_close(out, '}');
}

static struct cell measure_cell(uint64_t value)
{
    return value == UNMEASURED ? cell_absent() : cell_count((int64_t)value);
}

static void memory_write(GString *out, const struct json_member *member, const void *any)
{
    const struct sinfo_row *row = any;
    uint64_t allocated = 0;
    for (size_t i = 0; i < row->count; i++)
        allocated += row->nodes[i]->allocated_memory_mib;
    struct range unused = range_of(row, free_memory_of);
    json_open(out, member->key, '{');
    range_append(out, range_of(row, memory_of));
    json_integer_append(out, "allocated", (int64_t)allocated);
    json_open(out, "free", '{');
    json_limit_append(out, "minimum", measure_cell(unused.least));
    json_limit_append(out, "maximum", measure_cell(unused.most));
    json_close(out, '}');
    json_close(out, '}');
}

static void partition_write(GString *out, const struct json_member *member, const void *row)
{
    json_object_append(out, member->key, partition_members, partition_of(row));
}

static struct cell get_state_words(const void *any)
{
    const struct sinfo_row *row = any;
    return row->count
               ? cell_text(node_state_words(cell_buffer(), node_state_of(row->nodes[0]))->str)
               : cell_absent();
}

const struct json_member sinfo_members[] = {
    JSON_OBJECT("node", { "state", json_as_words, get_state_words }),
    { "nodes", nodes_write },
    { "cpus", cpus_write },
    { "sockets", range_write, get_sockets },
    { "cores", range_write, get_cores },
    { "threads", range_write, get_threads },
    { "disk", range_write, get_disk },
    { "memory", memory_write },
    { "weight", range_write, get_weight },
    JSON_OBJECT("features", { "total", json_as_text, get_features },
                { "active", json_as_text, get_features }),
    JSON_OBJECT("gres", { "total", json_as_text, get_gres },
                { "used", json_as_text, get_gres_used }),
    { "comment", json_as_text, get_comment },
    JSON_OBJECT("reason", { "description", json_as_text, get_reason },
                { "time", json_count, get_reason_time }, { "user", json_as_text, get_reason_user }),
    { "reservation", json_as_text, get_reservation },
    { "partition", partition_write },
    { 0 },
};

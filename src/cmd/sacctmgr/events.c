/* sacctmgr show event. */
#include <time.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "cli/tool.h"
#include "client/outages.h"
#include "cmd/sacctmgr/sacctmgr.h"
#include "views/job_listing.h"
#include "views/node_state.h"

enum { NODE_EVENT_RAW = 2 };

/* What is wanted. Each text is borrowed, and NULL for anything. */
struct search {
    int64_t now, start, end;
    bool all_time;
    bool only_open;
    const char *nodes, *reasons, *states, *users;
};

struct line {
    const Outage *outage;
    int64_t now;
};

static enum node_state state_of(const Outage *outage)
{
    return (outage->state & OUTAGE__STATE__DOWN ? NODE_DOWN : NODE_IDLE) |
           (outage->state & OUTAGE__STATE__DRAIN ? NODE_DRAIN : 0) |
           (outage->state & OUTAGE__STATE__FAIL ? NODE_FAIL : 0);
}

static struct cell state_cell(const Outage *outage)
{
    GString *text = node_state_format(cell_buffer(), state_of(outage), NODE_STATE_COMPACT);
    return cell_text(g_string_ascii_up(text)->str);
}

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const struct line *line = row;                                                             \
        G_GNUC_UNUSED const Outage *outage = line->outage;                                         \
        return value;                                                                              \
    }

GETTER(get_cluster, cell_text(client_cluster_name(tool_client())))
GETTER(get_duration,
       cell_duration((uint64_t)MAX((outage->end_time ?: line->now) - outage->start_time, 0)))
GETTER(get_end, cell_date(outage->end_time, "Unknown"))
GETTER(get_event_raw, cell_count(NODE_EVENT_RAW))
GETTER(get_node, cell_text(outage->node))
GETTER(get_reason, cell_free_text(outage->reason, NULL))
GETTER(get_start, cell_date(outage->start_time, "Unknown"))
GETTER(get_state, state_cell(outage))
GETTER(get_user, cell_printf("%s(%u)", user_name(outage->uid), outage->uid))

static const struct field fields[] = {
    { "Cluster", .get = get_cluster, .width = 10 },
    { "ClusterNodes", .heading = "Cluster Nodes", .fixed = "", .width = 20 },
    { "Duration", .get = get_duration, .width = 13 },
    { "End", .heading = "TimeEnd", .get = get_end, .width = 19, .alias = "TimeEnd" },
    { "Event", .fixed = "Node", .width = 7 },
    { "EventRaw", .get = get_event_raw, .width = 8 },
    { "NodeName", .get = get_node, .width = -15 },
    { "Reason", .get = get_reason, .width = 30 },
    { "Start", .heading = "TimeStart", .get = get_start, .width = 19, .alias = "TimeStart" },
    { "State", .get = get_state, .width = 6 },
    { "User", .get = get_user, .width = 10 },
};

static bool clause_read(struct search *search, const Clause *clause, GError **error)
{
    const char *key = clause->key, *value = clause->value;
    bool is_bare = g_str_equal(key, "Name");
    if (clause->sign != CLAUSE__OPERATOR__SET)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%.80s takes neither += nor -=", key);
    if (matches_abbreviation("Start", key) || matches_abbreviation("End", key))
        return date_parse(value, search->now, true,
                          matches_abbreviation("End", key) ? &search->end : &search->start, error);
    if (is_bare && names_contain("All_Time", value))
        search->all_time = true;
    else if (is_bare && names_contain("All_Clusters", value))
        client_cluster_set(tool_client(), "all");
    else if (matches_abbreviation("Clusters", key))
        client_cluster_set(tool_client(), value);
    else if (matches_abbreviation("CondFlags", key) && matches_abbreviation("Open", value))
        search->only_open = true;
    else if (matches_abbreviation("Nodes", key))
        search->nodes = value;
    else if (matches_abbreviation("Reasons", key))
        search->reasons = value;
    else if (matches_abbreviation("States", key))
        search->states = value;
    else if (matches_abbreviation("Users", key))
        search->users = value;
    else if (!matches_abbreviation("Events", key) || !matches_abbreviation("Node", value))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s%s%.80s\" is not supported here, only: All_Clusters, All_Time, "
                         "Clusters=, CondFlags=Open, End=, Event=Node, Format=, Nodes=, Reason=, "
                         "Start=, States=, User=",
                         is_bare ? "" : key, is_bare ? "" : "=", value);
    return true;
}

static bool search_read(struct search *search, const Selector *selector, GError **error)
{
    for (size_t i = 0; i < selector->n_where; i++)
        if (!clause_read(search, selector->where[i], error))
            return false;
    if (search->start || search->all_time || search->states)
        return true;
    int64_t midnight;
    return date_parse("00:00", search->end ?: search->now, true, &midnight, error) &&
           date_parse("00:00", midnight - 1, true, &search->start, error);
}

static bool user_is_listed(const JobFilter *filter, uint32_t uid)
{
    for (size_t i = 0; i < filter->n_users; i++)
        if (filter->users[i] == uid)
            return true;
    return false;
}

static bool reason_is_listed(const char *reasons, const char *reason)
{
    return names_admit(reasons, reason) || g_ascii_strcasecmp(reasons, reason) == 0;
}

static GPtrArray *search_run(const struct search *search, GError **error)
{
    struct node_state_filter states;
    if (!node_state_filter_parse(search->states ?: "all", &states, error))
        return NULL;
    g_autoptr(GPtrArray) names = hostlist_parse(search->nodes ?: "", error);
    AUTO_MESSAGE JobFilter *filter =
        names ? job_selection_parse(&(struct job_selection){ .users = search->users }, error)
              : NULL;
    g_autoptr(GPtrArray) outages =
        filter ? outages_fetch(tool_client(), search->start, search->end, tool_arena(), error)
               : NULL;
    if (!outages)
        return NULL;
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++)
        g_hash_table_add(nodes, names->pdata[i]);
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < outages->len; i++) {
        Outage *outage = outages->pdata[i];
        if (!(search->only_open && outage->end_time) &&
            (!search->nodes || g_hash_table_contains(nodes, outage->node)) &&
            (!search->users || user_is_listed(filter, outage->uid)) &&
            (!search->reasons || reason_is_listed(search->reasons, outage->reason)) &&
            node_state_filter_test(&states, state_of(outage)))
            g_ptr_array_add(found, outage);
    }
    return found;
}

bool events_show(const struct sacctmgr_options *chosen, const struct entity_command *command,
                 GError **error)
{
    struct search search = { .now = time(NULL) };
    if (!search_read(&search, command->edit->selector, error))
        return false;
    struct table_layout layout = chosen->layout;
    layout.style.durations = DURATION_FULL;
    g_autoptr(Table) table =
        table_parse(&(struct field_set){ NULL, fields, G_N_ELEMENTS(fields) }, TABLE_ACCOUNTING,
                    command->format ?: "Cluster,NodeName,Start,End,State,Reason,User", &layout,
                    tool_notes(), error);
    g_autoptr(GPtrArray) outages = table ? search_run(&search, error) : NULL;
    if (!outages)
        return false;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!chosen->no_header)
        table_append_heading(table, out);
    for (guint i = 0; i < outages->len; i++) {
        table_append_row(table, out, &(struct line){ outages->pdata[i], search.now });
        output_flush_if_full(out);
    }
    output_flush(out);
    return true;
}

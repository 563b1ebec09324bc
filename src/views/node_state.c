#include "views/node_state.h"

#include "base/fault.h"

enum { STATE_COUNT = NODE_MAINTENANCE << 1 };
G_STATIC_ASSERT(STATE_COUNT == 8 * sizeof(struct node_state_filter));

static enum node_state base_of(const NodeInfo *node)
{
    if (node->record->future)
        return NODE_FUTURE;
    if (node->record->down)
        return NODE_DOWN;
    if (node->allocated_cpus > 0 && node->allocated_cpus >= node->usable_cpus)
        return NODE_ALLOCATED;
    /* A suspended job holds memory alone. */
    if (node->allocated_cpus > 0 || node->allocated_memory_mib > 0)
        return NODE_MIXED;
    return node->responding || node->record->found ? NODE_IDLE : NODE_UNKNOWN;
}

static enum node_state reboot_flag_of(const Reboot *reboot)
{
    if (!reboot)
        return 0;
    return reboot->issue_time ? NODE_REBOOT_ISSUED : NODE_REBOOT_REQUESTED;
}

enum node_state node_state_of(const NodeInfo *node)
{
    return base_of(node) | (node->record->drain ? NODE_DRAIN : 0) |
           (node->completing ? NODE_COMPLETING : 0) |
           (node->responding || node->record->future ? 0 : NODE_NOT_RESPONDING) |
           (node->record->fail ? NODE_FAIL : 0) | reboot_flag_of(node->record->reboot) |
           (*node->reservation ? NODE_RESERVED : 0) | (node->in_maintenance ? NODE_MAINTENANCE : 0);
}

static bool has_jobs(enum node_state state)
{
    return (state & NODE_BASE_MASK) == NODE_ALLOCATED || (state & NODE_BASE_MASK) == NODE_MIXED;
}

bool node_state_is_busy(enum node_state state)
{
    return has_jobs(state) || state & NODE_COMPLETING;
}

bool node_state_is_unavailable(enum node_state state)
{
    return (state & NODE_BASE_MASK) == NODE_DOWN || (state & NODE_BASE_MASK) == NODE_FUTURE ||
           state & NODE_DRAIN;
}

static bool is_draining(enum node_state state)
{
    return state & NODE_DRAIN && node_state_is_busy(state);
}

static bool is_drained(enum node_state state)
{
    return state & NODE_DRAIN && !node_state_is_busy(state);
}

static bool is_failing(enum node_state state)
{
    return state & NODE_FAIL && node_state_is_busy(state);
}

static bool is_idle_for_maintenance(enum node_state state)
{
    return state & NODE_MAINTENANCE && !has_jobs(state) && !node_state_is_unavailable(state);
}

static bool is_idle_in_reserve(enum node_state state)
{
    return state & NODE_RESERVED && (state & NODE_BASE_MASK) == NODE_IDLE;
}

/* A state has this name if it passes `test`, or with no test has `flag`, or else has `base`. */
static const struct state_name {
    const char *name;
    const char *compact;
    bool (*test)(enum node_state state);
    enum node_state flag;
    enum node_state base;
} state_names[] = {
    /* A node is shown by the first of these that fits it. */
    { "maint", "maint", is_idle_for_maintenance },
    { "reboot", "boot", .flag = NODE_REBOOT_ISSUED },
    { "draining", "drng", is_draining },
    { "drained", "drain", is_drained },
    { "failing", "failg", is_failing },
    { "fail", "fail", .flag = NODE_FAIL },
    { "down", "down", .base = NODE_DOWN },
    { "completing", "comp", .flag = NODE_COMPLETING },
    { "allocated", "alloc", .base = NODE_ALLOCATED },
    { "mixed", "mix", .base = NODE_MIXED },
    { "reserved", "resv", is_idle_in_reserve },
    { "idle", "idle", .base = NODE_IDLE },
    { "future", "futr", .base = NODE_FUTURE },
    { "unknown", "unk", .base = NODE_UNKNOWN },
};

/* In a filter these come first, since "drain" and "alloc" select more than they show. */
static const struct state_name filter_names[] = {
    { "drain", "drain", .flag = NODE_DRAIN },
    { "allocated", "alloc", has_jobs },
    { "maintenance", "maint", .flag = NODE_MAINTENANCE },
    { "resv", "reserved", .flag = NODE_RESERVED },
    { "no_respond", "not_responding", .flag = NODE_NOT_RESPONDING },
    { "reboot_requested", "reboot", .flag = NODE_REBOOT_REQUESTED },
    { "reboot_issued", "reboot^", .flag = NODE_REBOOT_ISSUED },
};

/* Slurm states that scripts may ask for. No Drover node is ever in one. */
static const char *const unused_state_names[] = {
    "blocked",     "cloud",        "dynamic_future", "dynamic_norm", "external", "inval",
    "invalid_reg", "npc",          "perfctrs",       "planned",      "plnd",     "power_down",
    "power_up",    "powered_down", "powering_down",  "powering_up",
};

static bool name_fits(const struct state_name *name, enum node_state state)
{
    if (name->test)
        return name->test(state);
    return name->flag ? state & name->flag : (state & NODE_BASE_MASK) == name->base;
}

static const struct state_name *name_of(enum node_state state)
{
    const struct state_name *name = state_names;
    while (name < state_names + G_N_ELEMENTS(state_names) - 1 && !name_fits(name, state))
        name++;
    return name;
}

static const char *mark_of(enum node_state state)
{
    if (state & NODE_MAINTENANCE && !is_idle_for_maintenance(state))
        return "$";
    if (state & NODE_REBOOT_ISSUED)
        return "^";
    if (state & NODE_REBOOT_REQUESTED)
        return "@";
    return state & NODE_NOT_RESPONDING ? "*" : "";
}

GString *node_state_format(GString *out, enum node_state state, enum node_state_style style)
{
    if (style != NODE_STATE_COMPLETE) {
        const struct state_name *name = name_of(state);
        g_string_append(out, style == NODE_STATE_LONG ? name->name : name->compact);
        return g_string_append(out, mark_of(state));
    }
    g_string_append(out, name_of(state & NODE_BASE_MASK)->name);
    g_string_append(out, state & NODE_COMPLETING ? "+completing" : "");
    g_string_append(out, state & NODE_DRAIN ? "+drain" : "");
    g_string_append(out, state & NODE_FAIL ? "+fail" : "");
    g_string_append(out, state & NODE_MAINTENANCE ? "+maintenance" : "");
    g_string_append(out, state & NODE_REBOOT_REQUESTED ? "+reboot_requested" : "");
    g_string_append(out, state & NODE_REBOOT_ISSUED ? "+reboot_issued" : "");
    g_string_append(out, state & NODE_RESERVED ? "+reserved" : "");
    return g_string_append(out, state & NODE_NOT_RESPONDING ? "+not_responding" : "");
}

GString *node_state_words(GString *out, enum node_state state)
{
    g_strdelimit(node_state_format(out, state, NODE_STATE_COMPLETE)->str, "+", ',');
    return g_string_ascii_up(out);
}

static const struct state_name *name_find(const struct state_name *names, size_t count,
                                          const char *word)
{
    for (const struct state_name *name = names; name < names + count; name++)
        if (g_ascii_strcasecmp(word, name->name) == 0 ||
            g_ascii_strcasecmp(word, name->compact) == 0)
            return name;
    return NULL;
}

static bool is_unused_state(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unused_state_names); i++)
        if (g_ascii_strcasecmp(word, unused_state_names[i]) == 0)
            return true;
    return false;
}

static bool word_parse(const char *word, struct node_state_filter *filter, GError **error)
{
    bool negated = *word == '~';
    word += negated;
    bool all = g_ascii_strcasecmp(word, "all") == 0;
    const struct state_name *name = name_find(filter_names, G_N_ELEMENTS(filter_names), word)
                                        ?: name_find(state_names, G_N_ELEMENTS(state_names), word);
    if (!name && !all && !is_unused_state(word))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not a node state: --helpstate lists them", word);
    for (unsigned state = 0; state < STATE_COUNT; state++)
        if ((name ? name_fits(name, state) : all) != negated)
            filter->matches[state / 64] |= UINT64_C(1) << (state % 64);
    return true;
}

bool node_state_filter_parse(const char *text, struct node_state_filter *filter, GError **error)
{
    bool every = strchr(text, '&');
    memset(filter, every ? 0xff : 0, sizeof(*filter));
    g_auto(GStrv) words = g_strsplit_set(text, ",&", -1);
    for (char **word = words; *word; word++) {
        struct node_state_filter one = { 0 };
        if (!**word)
            continue;
        if (!word_parse(*word, &one, error))
            return false;
        for (size_t i = 0; i < G_N_ELEMENTS(one.matches); i++)
            filter->matches[i] =
                every ? filter->matches[i] & one.matches[i] : filter->matches[i] | one.matches[i];
    }
    return true;
}

bool node_state_filter_test(const struct node_state_filter *filter, enum node_state state)
{
    return filter->matches[state / 64] >> (state % 64) & 1;
}

void node_state_names_format(GString *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(state_names); i++)
        g_string_append_printf(out, "%s\n", state_names[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(filter_names); i++)
        if (!filter_names[i].test)
            g_string_append_printf(out, "%s\n", filter_names[i].name);
}

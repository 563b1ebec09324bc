/* NodeName, NodeSet and DownNodes lines. */
#include "base/fault.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "config/private.h"

enum { MAX_NODE_CPUS = 65535 };

/* A line of any of the three kinds, with each figure 0 until it is given. */
struct node_line {
    struct node_config node; /* Its name, host name and address are host lists. */
    const char *members;
    uint32_t boards;
    uint32_t sockets_per_board;
    uint32_t procs;
};

#define LINE(member) KEY_MEMBER(struct node_line, member)
#define TEXT(member) config_set_text, LINE(member)
#define FIGURE(member) config_set_count, LINE(member), .constant = 1

static const struct config_key states[] = {
    { "CLOUD", UNSUPPORTED },
    { "DOWN", MEANS(NODE_UPDATE__STATE__DOWN) },
    { "DRAIN", MEANS(NODE_UPDATE__STATE__DRAIN) },
    { "DRAINED", MEANS(NODE_UPDATE__STATE__DRAIN) },
    { "DRAINING", MEANS(NODE_UPDATE__STATE__DRAIN) },
    { "EXTERNAL", UNSUPPORTED },
    { "FAIL", MEANS(NODE_UPDATE__STATE__FAIL) },
    { "FAILING", MEANS(NODE_UPDATE__STATE__FAIL) },
    { "FUTURE", MEANS(NODE_UPDATE__STATE__FUTURE),
      .remark =
          "The node is neither used nor listed, until it is resumed or its line is changed." },
    { "IDLE", MEANS(NODE_UPDATE__STATE__UNCHANGED) },
    { "POWER*", UNSUPPORTED },
    { "UNKNOWN", MEANS(NODE_UPDATE__STATE__UNCHANGED) },
    { 0 },
};

const struct config_key config_node_keys[] = {
    { "NodeName", TEXT(node.name) },
    { "BcastAddr", NOT_NEEDED("Files travel over the agents' own links.") },
    { "Boards", FIGURE(boards) },
    { "CoreSpecCount", config_set_count, LINE(node.reserved_cores) },
    { "CoresPerSocket", FIGURE(node.size.cores_per_socket) },
    { "CpuBind", UNSUPPORTED_UNLESS("none") },
    { "CPUs", FIGURE(node.size.cpus),
      .remark = "A line with no figure for CPUs takes the node's own." },
    { "CpuSpecList", TEXT(node.reserved_cpus) },
    { "Feature", TEXT(node.features) },
    { "Features", TEXT(node.features), .default_value = "" },
    { "Gres", config_set_gres, LINE(node.gres), .default_value = "", .is_text = true,
      .remark = "MPS is unsupported." },
    { "MemSpecLimit", config_set_memory, LINE(node.reserved_memory_mib),
      .remark = "Without it and RealMemory, 5% of the node's memory, up to 16 GiB." },
    { "NodeAddr", TEXT(node.address) },
    { "NodeHostname", TEXT(node.host_name) },
    { "Parameters", UNSUPPORTED },
    { "Port", NOT_NEEDED("An agent announces the port that --listen gives it.") },
    { "Procs", FIGURE(procs) },
    { "RealMemory", config_set_memory, LINE(node.size.memory_mib),
      .remark = "The default is the node's own figure." },
    { "Reason", TEXT(node.reason), .default_value = "" },
    { "RestrictedCoresPerGPU", UNSUPPORTED_UNLESS("0") },
    { "Sockets", FIGURE(node.size.sockets),
      .exclusive_offset = offsetof(struct node_line, sockets_per_board) },
    { "SocketsPerBoard", FIGURE(sockets_per_board),
      .exclusive_offset = offsetof(struct node_line, node.size.sockets) },
    { "State", .words = states, LINE(node.state) },
    { "ThreadsPerCore", FIGURE(node.size.threads_per_core) },
    { "TmpDisk", config_set_memory, LINE(node.size.tmp_disk_mib) },
    { "Topology", UNSUPPORTED },
    { "Weight", config_set_count, LINE(node.weight), .default_value = "1" },
    { 0 },
};

const struct config_key config_node_set_keys[] = {
    { "NodeSet", TEXT(node.name) },
    { "Feature", TEXT(node.features) },
    { "Nodes", TEXT(members), .default_value = "" },
    { 0 },
};

const struct config_key config_down_node_keys[] = {
    { "DownNodes", TEXT(members) },
    { "Reason", TEXT(node.reason), .default_value = "Set in slurm.conf" },
    { "State", .words = states, LINE(node.state), .default_value = "DOWN" },
    { 0 },
};

static char *string_keep(struct config *config, const char *text)
{
    return g_string_chunk_insert(config->private->strings, text);
}

/* Fills in the CPU figures that a line leaves out, as Slurm does. */
static bool size_derive(struct node_line *line, const struct config_pair *first, GPtrArray *notes,
                        GError **error)
{
    Hardware *size = &line->node.size;
    uint32_t cpus = size->cpus ?: line->procs;
    if (!cpus && !line->boards && !line->sockets_per_board && !size->sockets &&
        !size->cores_per_socket && !size->threads_per_core)
        return true;

    size->cores_per_socket = size->cores_per_socket ?: 1;
    size->threads_per_core = size->threads_per_core ?: 1;
    uint64_t socket_threads = (uint64_t)size->cores_per_socket * size->threads_per_core;
    uint64_t boards = line->boards ?: 1;
    uint64_t sockets = size->sockets ?: boards * line->sockets_per_board;
    sockets = sockets ?: (cpus && cpus % socket_threads == 0 ? cpus / socket_threads : boards);
    uint64_t threads;
    if (__builtin_mul_overflow(sockets, socket_threads, &threads) || threads > MAX_NODE_CPUS)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "a node has at most %d CPUs",
                         MAX_NODE_CPUS);

    size->sockets = (uint32_t)sockets;
    size->cpus = cpus == sockets * size->cores_per_socket ? cpus : (uint32_t)threads;
    if (cpus && cpus != size->cpus)
        g_ptr_array_add(notes, config_pair_remark(
                                   first,
                                   "CPUs=%u counts neither the cores nor the threads of Sockets=%u "
                                   "CoresPerSocket=%u ThreadsPerCore=%u, so it is taken as %u",
                                   cpus, size->sockets, size->cores_per_socket,
                                   size->threads_per_core, size->cpus));
    return true;
}

struct bitmap *config_reserved_cpus(const struct node_config *node, const Hardware *size)
{
    if (!node->reserved_cpus && !node->reserved_cores)
        return NULL;
    struct bitmap *cpus = bitmap_new(size->cpus);
    if (node->reserved_cpus) {
        g_autoptr(Bitmap) listed = bitmap_parse(node->reserved_cpus, MAX_NODE_CPUS, NULL);
        for (uint32_t cpu = 0; listed && cpu < MIN(size->cpus, listed->size); cpu++)
            if (bitmap_test(listed, cpu))
                bitmap_set(cpus, cpu);
        return cpus;
    }
    /* The last core of each socket from the last socket down, then the last but one, and so on. */
    uint64_t cores = (uint64_t)size->sockets * size->cores_per_socket;
    for (uint32_t turn = 0; turn < MIN(node->reserved_cores, cores); turn++) {
        uint64_t core = cores - 1 - (uint64_t)(turn % size->sockets) * size->cores_per_socket -
                        turn / size->sockets;
        for (uint64_t thread = 0; thread < size->cpus / cores; thread++)
            bitmap_set(cpus, core * (size->cpus / cores) + thread);
    }
    return cpus;
}

static bool reserved_cpus_check(const struct node_config *node, GError **error)
{
    if (node->reserved_cpus && node->reserved_cores)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "CpuSpecList and CoreSpecCount are mutually exclusive: give one of them");
    if (node->reserved_cpus) {
        g_autoptr(Bitmap) listed =
            bitmap_parse(node->reserved_cpus, node->size.cpus ?: MAX_NODE_CPUS, error);
        if (!listed) {
            g_prefix_error(error, "CpuSpecList: ");
            return false;
        }
    }
    g_autoptr(Bitmap) reserved = config_reserved_cpus(node, &node->size);
    return !reserved || !node->size.cpus || bitmap_count(reserved) < node->size.cpus ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "%s leaves none of the node's %u CPUs",
                     node->reserved_cpus ? "CpuSpecList" : "CoreSpecCount", node->size.cpus);
}

/* Expands NodeHostname or NodeAddr, which has a name for each node, one for all, or none. */
static GPtrArray *aliases_parse(const char *key, const char *text, guint nodes, GError **error)
{
    g_autoptr(GPtrArray) names = hostlist_parse(text ?: "", error);
    if (!names) {
        g_prefix_error(error, "%s: ", key);
        return NULL;
    }
    if (names->len <= 1 || names->len == nodes)
        return g_steal_pointer(&names);
    fault_set(error, FAULT__CODE__BAD_INPUT, "%s has %u names for %u nodes", key, names->len,
              nodes);
    return NULL;
}

static char *alias_keep(struct config *config, const GPtrArray *aliases, guint index,
                        char *otherwise)
{
    return aliases->len ? string_keep(config, aliases->pdata[index % aliases->len]) : otherwise;
}

static bool node_name_claim(struct config *config, char *name, GError **error)
{
    if (g_ascii_strcasecmp(name, "ALL") == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s stands for every node", name);
    if (!g_hash_table_add(config->private->node_names, name))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s is defined twice", name);
    return config_name_check(name, error);
}

static bool nodes_add(struct config *config, const struct node_config *model, GError **error)
{
    if (model->size.memory_mib && model->reserved_memory_mib >= model->size.memory_mib)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "MemSpecLimit leaves none of RealMemory");
    g_autoptr(GPtrArray) names = hostlist_parse(model->name, error);
    if (!names)
        return false;
    if (names->len == 0 || config->nodes->len + names->len > MAX_HOSTS)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "a line names at least one node, and a cluster has at most %u", MAX_HOSTS);
    g_autoptr(GPtrArray) hosts = aliases_parse("NodeHostname", model->host_name, names->len, error);
    g_autoptr(GPtrArray) addresses =
        hosts ? aliases_parse("NodeAddr", model->address, names->len, error) : NULL;
    if (!addresses)
        return false;

    for (guint i = 0; i < names->len; i++) {
        struct node_config node = *model;
        node.name = string_keep(config, names->pdata[i]);
        if (!node_name_claim(config, node.name, error))
            return false;
        node.host_name = alias_keep(config, hosts, i, node.name);
        node.address = alias_keep(config, addresses, i, node.host_name);
        g_array_append_val(config->nodes, node);
    }
    return true;
}

static int node_compare(const void *first, const void *second)
{
    return host_compare(((const struct node_config *)first)->name,
                        ((const struct node_config *)second)->name);
}

static void host_name_index(struct config *config, char *host_name, guint index)
{
    if (!g_hash_table_contains(config->private->host_names, host_name))
        g_hash_table_insert(config->private->host_names, host_name, GUINT_TO_POINTER(index + 1));
}

static void nodes_index(struct config *config)
{
    g_array_sort(config->nodes, node_compare);
    for (guint i = 0; i < config->nodes->len; i++) {
        const struct node_config *node = config_node(config, i);
        g_hash_table_insert(config->private->node_names, node->name, GUINT_TO_POINTER(i + 1));
        host_name_index(config, node->host_name, i);
    }
    /* An agent gives its short host name, where the file may have the full one. */
    for (guint i = 0; i < config->nodes->len; i++) {
        const char *full = config_node(config, i)->host_name;
        const char *dot = strchr(full, '.');
        if (dot && !g_hostname_is_ip_address(full))
            host_name_index(
                config, g_string_chunk_insert_len(config->private->strings, full, dot - full), i);
    }
}

bool config_nodes_read(struct config *config, const GPtrArray *lines,
                       struct config_findings *findings, GError **error)
{
    struct node_line defaults = { .node.size = HARDWARE__INIT };
    config_defaults_apply(config_node_keys, &defaults);
    for (guint i = 0; i < lines->len; i++) {
        const struct config_pair *first = config_line_pair(lines->pdata[i], 0);
        struct node_line line = defaults;
        if (!config_line_apply(config_node_keys, lines->pdata[i], &line, findings, error))
            return false;
        if (g_ascii_strcasecmp(line.node.name, "DEFAULT") == 0)
            defaults = line;
        else if (!size_derive(&line, first, findings->notes, error) ||
                 !reserved_cpus_check(&line.node, error) || !nodes_add(config, &line.node, error))
            return config_pair_fail(first, error);
    }
    nodes_index(config);
    return true;
}

static bool feature_is_listed(const char *feature, const char *list)
{
    size_t length = strlen(feature);
    for (const char *at = list; length && (at = strstr(at, feature)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

static bool node_set_add(struct config *config, const struct node_line *line, GError **error)
{
    char *name = line->node.name;
    if (!config_name_check(name, error))
        return false;
    if (config_node_find(config, name) >= 0 ||
        g_hash_table_contains(config->private->node_sets, name))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s already names a node or a set", name);
    struct bitmap *members = config_nodes_select(config, line->members, error);
    if (!members)
        return false;
    for (guint i = 0; line->node.features && i < config->nodes->len; i++)
        if (feature_is_listed(line->node.features, config_node(config, i)->features))
            bitmap_set(members, i);
    g_hash_table_insert(config->private->node_sets, name, members);
    return true;
}

static bool down_nodes_mark(struct config *config, const struct node_line *line, GError **error)
{
    g_autoptr(Bitmap) members = config_nodes_select(config, line->members, error);
    if (!members)
        return false;
    BITMAP_FOREACH(i, members) {
        config_node(config, i)->state = line->node.state;
        config_node(config, i)->reason = line->node.reason;
    }
    return true;
}

static bool groups_read(struct config *config, const GPtrArray *lines,
                        const struct config_key *keys,
                        bool (*take)(struct config *, const struct node_line *, GError **),
                        struct config_findings *findings, GError **error)
{
    for (guint i = 0; i < lines->len; i++) {
        struct node_line line = { 0 };
        config_defaults_apply(keys, &line);
        if (!config_line_apply(keys, lines->pdata[i], &line, findings, error))
            return false;
        if (!take(config, &line, error))
            return config_pair_fail(config_line_pair(lines->pdata[i], 0), error);
    }
    return true;
}

bool config_node_sets_read(struct config *config, const GPtrArray *lines,
                           struct config_findings *findings, GError **error)
{
    return groups_read(config, lines, config_node_set_keys, node_set_add, findings, error);
}

bool config_down_nodes_read(struct config *config, const GPtrArray *lines,
                            struct config_findings *findings, GError **error)
{
    return groups_read(config, lines, config_down_node_keys, down_nodes_mark, findings, error);
}

int config_node_find(const struct config *config, const char *name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(config->private->node_names, name)) - 1;
}

int config_node_find_by_host(const struct config *config, const char *host_name)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(config->private->host_names, host_name)) - 1;
}

bool config_name_select(const struct config *config, const char *name, struct bitmap *nodes)
{
    int index = config_node_find(config, name);
    if (index >= 0) {
        bitmap_set(nodes, (size_t)index);
        return true;
    }
    const struct bitmap *set = g_hash_table_lookup(config->private->node_sets, name);
    if (set) {
        bitmap_or(nodes, set);
        return true;
    }
    if (g_ascii_strcasecmp(name, "ALL") != 0)
        return false;
    for (size_t i = bitmap_count(nodes) == nodes->size ? nodes->size : 0; i < nodes->size; i++)
        bitmap_set(nodes, i);
    return true;
}

struct node_search {
    const struct config *config;
    struct bitmap *nodes;
    GError *failure;
};

static bool name_select(const char *name, void *context)
{
    struct node_search *search = context;
    return config_name_select(search->config, name, search->nodes) ||
           fault_set(&search->failure, FAULT__CODE__INVALID_NODE, "there is no node \"%s\"", name);
}

struct bitmap *config_nodes_select(const struct config *config, const char *hosts, GError **error)
{
    g_autoptr(Bitmap) nodes = bitmap_new(config->nodes->len);
    struct node_search search = { config, nodes };
    if (hostlist_visit(hosts, name_select, &search, &search.failure) && !search.failure)
        return g_steal_pointer(&nodes);
    fault_set(error, FAULT__CODE__INVALID_NODE, "%s", search.failure->message);
    g_error_free(search.failure);
    return NULL;
}

/* job_container.conf: the directories that are private to each job, and where those are kept. */
#include "base/fault.h"
#include "config/private.h"

struct container {
    const char *nodes;
    const char *base;
    const char *dirs;
};

#define KEY_CONTAINER(member) KEY_MEMBER(struct container, member)
#define FOR_SCRIPTS "It applies only to the namespace's scripts, which are unsupported."
#define NO_BASE "none"

static bool path_check(const char *path, GError **error)
{
    return (path[0] == '/' && path[strspn(path, "/")]) ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not the full path of a directory",
                     path);
}

static bool base_set(const struct config_key *key, void *target, const char *value, GError **error)
{
    return (g_ascii_strcasecmp(value, NO_BASE) == 0 || path_check(value, error)) &&
           config_set_text(key, target, value, error);
}

static bool dirs_set(const struct config_key *key, void *target, const char *value, GError **error)
{
    if (strchr(value, ':'))
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "A directory takes no options.");
    g_auto(GStrv) paths = g_strsplit(value, ",", -1);
    for (char **path = paths; *path; path++)
        if (!path_check(*path, error))
            return false;
    return path_check(value, error) && config_set_text(key, target, value, error);
}

const struct config_key config_container_keys[] = {
    { "AutoBasePath", NOT_NEEDED("BasePath is made if it is missing.") },
    { "BasePath", base_set, KEY_CONTAINER(base), .default_value = "/tmp",
      .remark = "%h and %n are replaced. With none, jobs share the node's directories." },
    { "CloneNSEpilog", UNSUPPORTED },
    { "CloneNSEpilogWait", NOT_NEEDED(FOR_SCRIPTS) },
    { "CloneNSScript", UNSUPPORTED },
    { "CloneNSScriptWait", NOT_NEEDED(FOR_SCRIPTS) },
    { "Dirs", dirs_set, KEY_CONTAINER(dirs), .default_value = "/tmp,/dev/shm" },
    { "EntireStepInNS", NOT_NEEDED("Every process of a job is in its namespace.") },
    { "InitScript", UNSUPPORTED },
    { "NodeName", config_set_text, KEY_CONTAINER(nodes) },
    { "Shared",
      NOT_NEEDED("Jobs see what the host mounts later, and it never sees their mounts.") },
    { 0 },
};

static const char *base_expand(struct config *config, const struct node_config *node,
                               const char *base)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = base; *at; at++) {
        if (at[0] == '%' && (at[1] == 'h' || at[1] == 'n'))
            g_string_append(path, *++at == 'h' ? node->host_name : node->name);
        else
            g_string_append_c(path, *at);
    }
    return g_string_chunk_insert_const(config->private->strings, path->str);
}

static void node_configure(struct config *config, size_t index, const struct container *container)
{
    struct node_config *node = config_node(config, index);
    bool is_off = g_ascii_strcasecmp(container->base, NO_BASE) == 0;
    node->private_dirs = is_off ? NULL : container->dirs;
    node->private_base = is_off ? NULL : base_expand(config, node, container->base);
}

static const struct config_pair *nodes_pair_find(const GArray *line)
{
    for (guint i = 0; i < line->len; i++)
        if (g_ascii_strcasecmp(config_line_pair(line, i)->key, "NodeName") == 0)
            return config_line_pair(line, i);
    return NULL;
}

static bool node_line_apply(struct config *config, const GArray *line, struct container container,
                            struct config_findings *findings, GError **error)
{
    if (!config_line_apply(config_container_keys, line, &container, findings, error))
        return false;
    g_autoptr(Bitmap) nodes = config_nodes_select(config, container.nodes, error);
    if (!nodes)
        return config_pair_fail(nodes_pair_find(line), error);
    BITMAP_FOREACH(index, nodes)
        node_configure(config, index, &container);
    return true;
}

/* Lines that name no node apply to all, wherever they stand. */
bool config_containers_read(struct config *config, const GPtrArray *lines,
                            struct config_findings *findings, GError **error)
{
    struct container usual = { 0 };
    config_defaults_apply(config_container_keys, &usual);
    for (guint i = 0; i < lines->len; i++)
        if (!nodes_pair_find(lines->pdata[i]) &&
            !config_line_apply(config_container_keys, lines->pdata[i], &usual, findings, error))
            return false;
    for (guint i = 0; i < config->nodes->len; i++)
        node_configure(config, i, &usual);
    for (guint i = 0; i < lines->len; i++)
        if (nodes_pair_find(lines->pdata[i]) &&
            !node_line_apply(config, lines->pdata[i], usual, findings, error))
            return false;
    return true;
}

/* #BSUB lines. */
#include "base/fault.h"
#include "base/units.h"
#include "submit/dialect.h"

/* "name", or "name[1-9]%2" for an array. */
static bool name_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    g_auto(GStrv) parts = g_strsplit_set(value, "[]", 3);
    if (g_strv_length(parts) < 3)
        return translation_add(out, directive->option, value);
    g_autofree char *array = g_strconcat(parts[1], parts[2], NULL);
    return translation_add(out, directive->option, parts[0]) &&
           translation_add(out, "array", array);
}

/* LSF's %J is the id of the whole array, and its %I the index. */
static bool path_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    g_autofree char *path = g_strdup(value);
    for (char *at = path; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == 'J' || at[1] == 'I')
            at[1] = (char)(at[1] == 'I' ? 'a' : strstr(value, "%I") ? 'A' : 'j');
    return translation_add(out, directive->option, path);
}

/* "[HOURS:]MINUTES" */
static bool time_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    g_autofree char *time = g_strconcat(value, strchr(value, ':') ? ":00" : "", NULL);
    return translation_add(out, directive->option, time);
}

/* Of "MIN,MAX" it takes the least, which is all that the job is sure of. */
static bool tasks_read(struct translation *out, const struct dialect_directive *directive,
                       const char *value, GError **error)
{
    g_autofree char *least = g_strndup(value, strcspn(value, ","));
    return translation_add(out, directive->option, least);
}

static bool hosts_read(struct translation *out, const struct dialect_directive *directive,
                       const char *value, GError **error)
{
    g_autofree char *hosts = g_strdelimit(g_strdup(value), " ", ',');
    return translation_add(out, directive->option, hosts);
}

/* "span[ptile=4] rusage[mem=2000]" */
static bool requirements_read(struct translation *out, const struct dialect_directive *directive,
                              const char *value, GError **error)
{
    static const struct dialect_directive span[] = { { "hosts", "nodes" },
                                                     { "ptile", "ntasks-per-node" },
                                                     { 0 } };
    static const struct dialect_directive use[] = { { "mem", "mem-per-cpu" },
                                                    { "ngpus_excl_p", "gpus-per-node" },
                                                    { "ngpus_physical", "gpus-per-node" },
                                                    { "tmp", "tmp" },
                                                    { 0 } };
    g_auto(GStrv) sections = g_strsplit(value, "]", -1);
    for (char **section = sections; *section; section++) {
        char *list = g_strstrip(*section);
        const char *name = strsep(&list, "[");
        const struct dialect_directive *directives = g_str_equal(name, "span")     ? span
                                                     : g_str_equal(name, "rusage") ? use
                                                                                   : NULL;
        if (!*name && !list)
            continue;
        if (!directives || !list)
            return fault_set(error, FAULT__CODE__UNSUPPORTED,
                             "\"%.80s\" is not supported: only span[] and rusage[] are", name);
        g_auto(GStrv) items = g_strsplit_set(list, ":,", -1);
        if (!translation_items_read(out, directives, items, error))
            return false;
    }
    return true;
}

/* "num=2:mode=exclusive_process", or "-" for one. A job never shares its GPUs. */
static bool gpus_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    static const struct dialect_directive settings[] = {
        { "num", "gpus-per-node" }, { "mode" }, { "j_exclusive" }, { 0 }
    };
    g_auto(GStrv) items = g_strsplit(g_str_equal(value, "-") ? "" : value, ":", -1);
    return translation_add(out, directive->option, "1") &&
           translation_items_read(out, settings, items, error);
}

static const struct dialect_directive options[] = {
    { "-B", "mail-type=BEGIN", .is_flag = true },
    { "-cwd", "chdir" },
    { "-e", "error", path_read },
    { "-eo", "error", path_read },
    { "-gpu", "gpus-per-node", gpus_read },
    { "-H", "hold", .is_flag = true },
    { "-i", "input", path_read },
    { "-J", "job-name", name_read },
    { "-L" },
    { "-M", "mem-per-cpu" },
    { "-m", "nodelist", hosts_read },
    { "-N", "mail-type=END,FAIL", .is_flag = true },
    { "-n", "ntasks", tasks_read },
    { "-nnodes", "nodes" },
    { "-o", "output", path_read },
    { "-oo", "output", path_read },
    { "-P", "account" },
    { "-q", "partition" },
    { "-R", .read = requirements_read },
    { "-r", "requeue", .is_flag = true },
    { "-rn", "no-requeue", .is_flag = true },
    { "-U", "reservation" },
    { "-u", "mail-user" },
    { "-W", "time", time_read },
    { "-x", "exclusive", .is_flag = true },
    { 0 },
};

const struct dialect lsf_dialect = { "#BSUB", options };

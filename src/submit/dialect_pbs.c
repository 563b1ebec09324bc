/* #PBS lines. */
#include "base/fault.h"
#include "base/units.h"
#include "submit/dialect.h"

/* In PBS a bare size is in bytes. */
static bool size_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    uint64_t number;
    const char *unit = value;
    if (digits_read(&unit, &number) && (!*unit || g_ascii_strcasecmp(unit, "b") == 0))
        number = (number >> 20) + 1;
    else if (!memory_parse(value, &number, error))
        return false;
    translation_count_add(out, directive->option, number);
    return true;
}

/* And a bare time is in seconds. */
static bool time_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    g_autofree char *time = g_strconcat(strchr(value, ':') ? "" : "0:", value, NULL);
    return translation_add(out, directive->option, time);
}

static bool tasks_read(struct translation *out, const struct dialect_directive *directive,
                       const char *value, GError **error)
{
    return count_parse(value, 1, INT32_MAX, &out->tasks, error);
}

static bool cpus_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    return count_parse(value, 1, INT32_MAX, &out->cpus, error);
}

static directive_reader chunks_read;

static const struct dialect_directive resources[] = {
    { "arch" },
    { "cput", "time", time_read },
    { "file", "tmp", size_read },
    { "gpus", "gpus-per-node" },
    { "host", "nodelist" },
    { "mem", "mem", size_read },
    { "mpiprocs", .read = tasks_read },
    { "naccelerators", "gpus-per-node" },
    { "ncpus", .read = cpus_read },
    { "ngpus", "gpus-per-node" },
    { "nice", "nice" },
    { "nodes", .read = chunks_read },
    { "ompthreads" },
    { "place" },
    { "pmem", "mem-per-cpu", size_read },
    { "ppn", .read = tasks_read },
    { "proc", "constraint" },
    { "procs", "ntasks" },
    { "pvmem" },
    { "select", .read = chunks_read },
    { "vmem" },
    { "walltime", "time", time_read },
    { 0 },
};

/* "2:ppn=8" or "2:ncpus=8:mpiprocs=2". */
static bool chunks_read(struct translation *out, const struct dialect_directive *directive,
                        const char *value, GError **error)
{
    if (strchr(value, '+') || out->nodes)
        return fault_set(error, FAULT__CODE__UNSUPPORTED, "all of a job's nodes must be alike");
    g_auto(GStrv) items = g_strsplit(value, ":", -1);
    return count_parse(items[0] ?: "", 1, INT32_MAX, &out->nodes, error) &&
           translation_items_read(out, resources, items + 1, error);
}

static bool resources_read(struct translation *out, const struct dialect_directive *directive,
                           const char *value, GError **error)
{
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    return translation_items_read(out, resources, items, error);
}

static bool attributes_read(struct translation *out, const struct dialect_directive *directive,
                            const char *value, GError **error)
{
    static const struct dialect_directive attributes[] = { { "depend", "dependency" },
                                                           { "group_list" },
                                                           { 0 } };
    return translation_items_read(out, attributes, (char *[]){ (char *)value, NULL }, error);
}

static bool mail_read(struct translation *out, const struct dialect_directive *directive,
                      const char *value, GError **error)
{
    if (value[strspn(value, "aben")])
        return fault_set(error, FAULT__CODE__BAD_INPUT, "-m takes the letters a, b, e and n");
    g_autofree char *types =
        g_strconcat(strchr(value, 'a') ? ",FAIL" : "", strchr(value, 'b') ? ",BEGIN" : "",
                    strchr(value, 'e') ? ",END" : "", NULL);
    return translation_add(out, directive->option, *types ? types + 1 : "NONE");
}

static bool rerun_read(struct translation *out, const struct dialect_directive *directive,
                       const char *value, GError **error)
{
    if (!g_str_equal(value, "y") && !g_str_equal(value, "n"))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "-r takes y or n");
    return translation_add(out, *value == 'y' ? "requeue" : "no-requeue", NULL);
}

static bool variables_read(struct translation *out, const struct dialect_directive *directive,
                           const char *value, GError **error)
{
    g_autofree char *list = g_strconcat("ALL,", value, NULL);
    return translation_add(out, directive->option, list);
}

/* The whole environment is passed, and the two streams are joined, unless something says not to. */
static bool default_read(struct translation *out, const struct dialect_directive *directive,
                         const char *value, GError **error)
{
    return true;
}

static const struct dialect_directive options[] = {
    { "-A", "account" },
    { "-a", "begin" },
    { "-C" },
    { "-c" },
    { "-d", "chdir" },
    { "-e", "error" },
    { "-h", "hold", .is_flag = true },
    { "-J", "array" },
    { "-j", .read = default_read },
    { "-k" },
    { "-l", .read = resources_read },
    { "-M", "mail-user" },
    { "-m", "mail-type", mail_read },
    { "-N", "job-name" },
    { "-o", "output" },
    { "-p", "nice" },
    { "-q", "partition" },
    { "-r", .read = rerun_read },
    { "-S" },
    { "-t", "array" },
    { "-V", .read = default_read, .is_flag = true },
    { "-v", "export", variables_read },
    { "-W", .read = attributes_read },
    { "-z", .is_flag = true },
    { 0 },
};

const struct dialect pbs_dialect = { "#PBS", options, .attaches_values = true };

#include "shepherd/meters/traffic.h"

#include <glob.h>

/* Lustre's client has moved its statistics from /proc to debugfs. */
#define LUSTRE_STATS "{/proc/fs,/sys/kernel/debug}/lustre/llite/*/stats"
#define OFED_COUNTERS "/sys/class/infiniband/*/ports/%u/counters/"
#define SYSFS_COUNTERS "/sys/class/net/{%s}/statistics/"

/* Each file that matches holds one counter of a kind. */
struct source {
    Meter__Kind kind;
    char *files;
    const char *line;  /* The name of its line in Lustre's statistics, or NULL for a bare number. */
    uint64_t unit;     /* In bytes. */
    GHashTable *lasts; /* From a path to its last reading. */
    uint64_t bytes;
};

/* A shepherd has one job. */
static GArray *sources;

/* "read_bytes 3 samples [bytes] MIN MAX SUM". A line is left out until it has a sample. */
static uint64_t line_sum(const char *text, const char *name)
{
    g_autofree char *start = g_strconcat("\n", name, " ", NULL);
    char *rest = strstr(text, start);
    rest = rest ? strpbrk(rest + 1, "]\n") : NULL;
    if (!rest || *rest++ != ']')
        return 0;
    g_ascii_strtoull(rest, &rest, 10);
    g_ascii_strtoull(rest, &rest, 10);
    return g_ascii_strtoull(rest, NULL, 10);
}

static void counter_read(struct source *source, const char *path)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || (!source->line && !g_ascii_isdigit(*text)))
        return;
    uint64_t reading =
        source->line ? line_sum(text, source->line) : g_ascii_strtoull(text, NULL, 10);
    uint64_t *last = g_hash_table_lookup(source->lasts, path);
    if (!last)
        g_hash_table_insert(source->lasts, g_strdup(path), last = g_new0(uint64_t, 1));
    /* One that has fallen was cleared, and has counted from 0 since. */
    source->bytes += (reading < *last ? reading : reading - *last) * source->unit;
    *last = reading;
}

/* The files are found anew each time, since a file system may be mounted on first use. */
static void source_read(struct source *source)
{
    __attribute__((cleanup(globfree))) glob_t found = { 0 };
    glob(source->files, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        counter_read(source, found.gl_pathv[i]);
}

static void source_clear(void *data)
{
    struct source *source = data;
    g_free(source->files);
    g_hash_table_unref(source->lasts);
}

static void source_add(struct source source) /* Takes its `files`. */
{
    if (!sources) {
        sources = g_array_new(false, false, sizeof source);
        g_array_set_clear_func(sources, source_clear);
    }
    source.lasts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    source_read(&source);
    if (g_hash_table_size(source.lasts) == 0 && meter_resources[source.kind].direction == INWARD)
        g_warning("%s: no %s can be read, so nothing is counted so far",
                  meter_resources[source.kind].name, source.files);
    g_array_append_val(sources, source);
}

void traffic_meter_start(const NodeSettings *settings)
{
    if (settings->meters_lustre) {
        source_add((struct source){ METER__KIND__LUSTRE_READ_BYTES, g_strdup(LUSTRE_STATS),
                                    "read_bytes", 1 });
        source_add((struct source){ METER__KIND__LUSTRE_WRITTEN_BYTES, g_strdup(LUSTRE_STATS),
                                    "write_bytes", 1 });
    }
    uint32_t port = settings->metered_port;
    if (port) { /* InfiniBand counts in words of four bytes. */
        source_add((struct source){ METER__KIND__OFED_RECEIVED_BYTES,
                                    g_strdup_printf(OFED_COUNTERS "port_rcv_data", port),
                                    .unit = 4 });
        source_add((struct source){ METER__KIND__OFED_SENT_BYTES,
                                    g_strdup_printf(OFED_COUNTERS "port_xmit_data", port),
                                    .unit = 4 });
    }
    const char *names = settings->metered_interfaces;
    if (*names) {
        source_add((struct source){ METER__KIND__SYSFS_RECEIVED_BYTES,
                                    g_strdup_printf(SYSFS_COUNTERS "rx_bytes", names), .unit = 1 });
        source_add((struct source){ METER__KIND__SYSFS_SENT_BYTES,
                                    g_strdup_printf(SYSFS_COUNTERS "tx_bytes", names), .unit = 1 });
    }
}

void traffic_meter_stop(void)
{
    g_clear_pointer(&sources, g_array_unref);
}

void traffic_meter_read(uint64_t amounts[METER_KINDS])
{
    for (guint i = 0; sources && i < sources->len; i++) {
        struct source *source = &g_array_index(sources, struct source, i);
        source_read(source);
        amounts[source->kind] = source->bytes;
    }
}

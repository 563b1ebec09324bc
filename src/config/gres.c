/*
 * A node's Gres= says what is scheduled there. The lines of gres.conf add each device's file and
 * the cores near it, and their order numbers the devices.
 */
#include <inttypes.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "config/private.h"
#include "model/gres.h"
#include "proto/message.h"

#define ALL_ENV                                                                                    \
    (DEVICE__FLAG__CUDA_ENV | DEVICE__FLAG__ROCR_ENV | DEVICE__FLAG__ZE_ENV |                      \
     DEVICE__FLAG__OPENCL_ENV)

enum { NO_ENV = 1 << 16, MAX_FILE_NUMBER = 1 << 16 };
enum detection { DETECT_UNSAID, DETECT_OFF, DETECT_NVIDIA, DETECT_AMD };

struct gres_line {
    const char *nodes;
    const char *name;
    const char *type;
    const char *file;
    const char *joint_files;
    const char *cores;
    uint64_t count;
    uint32_t flags;
    enum detection detection;

    struct bitmap *members; /* NULL for every node. */
    GPtrArray *files;
};

#define LINE(member) KEY_MEMBER(struct gres_line, member)
#define TEXT(member) config_set_text, LINE(member)
#define FLAG(bits) config_set_bits, .constant = (bits)

static bool count_set(const struct config_key *key, void *target, const char *value, GError **error)
{
    return gres_count_parse(value, config_key_member(key, target), error);
}

static const struct config_key detections[] = {
    { "nrt", UNSUPPORTED },
    { "nvidia", MEANS(DETECT_NVIDIA), .remark = "It asks NVML, as nvml does." },
    { "nvml", MEANS(DETECT_NVIDIA) },
    { "off", MEANS(DETECT_OFF) },
    { "oneapi", UNSUPPORTED },
    { "rsmi", MEANS(DETECT_AMD),
      .remark = "It reads the driver's files in /sys, and needs no library." },
    { 0 },
};

static const struct config_key flag_words[] = {
    { "all_sharing", .remark = "The default." },
    { "amd_gpu_env", FLAG(DEVICE__FLAG__ROCR_ENV) },
    { "CountOnly", FLAG(DEVICE__FLAG__COUNTED) },
    { "explicit", UNSUPPORTED },
    { "intel_gpu_env", FLAG(DEVICE__FLAG__ZE_ENV) },
    { "no_gpu_env", FLAG(NO_ENV) },
    { "nvidia_gpu_env", FLAG(DEVICE__FLAG__CUDA_ENV) },
    { "one_sharing", UNSUPPORTED },
    { "opencl_env", FLAG(DEVICE__FLAG__OPENCL_ENV) },
    { 0 },
};

const struct config_key config_gres_keys[] = {
    { "AutoDetect", .words = detections, LINE(detection) },
    { "Cores", TEXT(cores), .default_value = "" },
    { "Count", count_set, LINE(count) },
    { "CPUs", TEXT(cores), .is_alias = true },
    { "File", TEXT(file), .default_value = "" },
    { "Flags", .words = flag_words, LINE(flags) },
    { "Links", NOT_NEEDED("A job's GPUs are chosen by their order and their cores.") },
    { "MultipleFiles", TEXT(joint_files), .default_value = "" },
    { "Name", TEXT(name), .default_value = "" },
    { "NodeName", TEXT(nodes) },
    { "Type", TEXT(type), .default_value = "" },
    { 0 },
};

/* Accepts a resource that GresTypes lacks, as older releases of Slurm did. */
static void gres_type_add(struct config *config, const char *name)
{
    if (names_contain(config->gres_types, name))
        return;
    g_ptr_array_add(
        config->notes,
        g_strdup_printf("%.80s is not in GresTypes, and is scheduled all the same", name));
    g_autofree char *types =
        g_strconcat(config->gres_types, *config->gres_types ? "," : "", name, NULL);
    config->gres_types = g_string_chunk_insert(config->private->strings, types);
}

bool config_set_gres(const struct config_key *key, void *target, const char *value, GError **error)
{
    g_autoptr(GArray) items = gres_list_parse(value, NULL, error);
    for (guint i = 0; items && i < items->len; i++)
        if (g_str_equal(g_array_index(items, struct gres_item, i).name, "mps"))
            return fault_set(error, FAULT__CODE__UNSUPPORTED,
                             "There is no MPS. Share a GPU with shards.");
    return items && config_set_text(key, target, value, error);
}

/* Appends the paths of "/dev/a,/dev/b[0-2,5]". */
static bool files_expand(const char *text, GPtrArray *files, GError **error)
{
    while (*text) {
        int stem = (int)strcspn(text, "[,");
        const char *close = text[stem] == '[' ? strchr(text + stem, ']') : text + stem - 1;
        if (*text != '/' || !close)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.200s\" is not a path such as /dev/nvidia[0-3]", text);
        int tail = (int)strcspn(close + 1, ",");
        if (text[stem] == '[') {
            g_autofree char *range = g_strndup(text + stem + 1, (size_t)(close - text - stem - 1));
            g_autoptr(Bitmap) numbers = bitmap_parse(range, MAX_FILE_NUMBER, error);
            if (!numbers)
                return false;
            BITMAP_FOREACH(number, numbers)
                g_ptr_array_add(
                    files, g_strdup_printf("%.*s%zu%.*s", stem, text, number, tail, close + 1));
        } else {
            g_ptr_array_add(files, g_strndup(text, (size_t)stem));
        }
        text = close + 1 + tail + (close[1 + tail] == ',');
    }
    return true;
}

static bool line_files_read(struct gres_line *line, GError **error)
{
    if (*line->file && *line->joint_files)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "give File or MultipleFiles, not both");
    if (!files_expand(*line->file ? line->file : line->joint_files, line->files, error))
        return false;
    if (*line->joint_files) {
        g_ptr_array_add(line->files, NULL);
        char *joined = g_strjoinv(",", (char **)line->files->pdata);
        g_ptr_array_set_size(line->files, 0);
        g_ptr_array_add(line->files, joined);
    }
    guint files = line->files->len;
    line->count = line->count ?: files;
    return !files || line->count == files || gres_is_shard(line->name) ||
           g_str_equal(line->name, "mps") ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "Count is %" PRIu64 " for %u files",
                     line->count, files);
}

static bool line_cores_read(struct config *config, struct gres_line *line, GError **error)
{
    if (!*line->cores)
        return true;
    size_t length = strlen(line->cores) - g_str_has_suffix(line->cores, ",");
    if (*line->cores == '[' && line->cores[length - 1] == ']') {
        line->cores++;
        length -= 2;
    }
    line->cores = g_string_chunk_insert_len(config->private->strings, line->cores, (gssize)length);
    g_autoptr(Bitmap) cores = bitmap_parse(line->cores, MAX_NODE_CORES, error);
    return cores;
}

/* One file often serves several clusters, so it may name nodes that this one lacks. */
static bool line_members_read(const struct config *config, struct gres_line *line, GError **error)
{
    if (!line->nodes)
        return true;
    g_autoptr(GPtrArray) names = hostlist_parse(line->nodes, error);
    line->members = bitmap_new(config->nodes->len);
    for (guint i = 0; names && i < names->len; i++) {
        int node = config_node_find(config, names->pdata[i]);
        if (node >= 0)
            bitmap_set(line->members, (size_t)node);
    }
    return names;
}

static bool line_resolve(struct config *config, struct gres_line *line, GError **error)
{
    if (!*line->name && !line->detection)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "a line needs a Name or an AutoDetect");
    return line_files_read(line, error) && line_cores_read(config, line, error) &&
           line_members_read(config, line, error);
}

static void line_clear(void *line)
{
    g_free(((struct gres_line *)line)->members);
    g_ptr_array_unref(((struct gres_line *)line)->files);
}

static Device *device_add(struct node_gres *node_gres, const struct gres_item *item, uint32_t flags)
{
    GPtrArray *devices = node_gres->devices;
    Device *device = message_new(&device__descriptor);
    message_text_set(&device->name, item->name);
    message_text_set(&device->type, item->type);
    if (g_str_equal(item->name, GRES_GPU) && !(flags & (ALL_ENV | NO_ENV)))
        flags |= node_gres->gpus_are_amd ? DEVICE__FLAG__ROCR_ENV : ALL_ENV;
    device->flags = (flags & ~NO_ENV) | (item->no_consume ? DEVICE__FLAG__NO_CONSUME : 0);
    device->count = 1;
    for (guint i = 0; i < devices->len && !(flags & DEVICE__FLAG__COUNTED); i++) {
        const Device *other = devices->pdata[i];
        device->index +=
            !(other->flags & DEVICE__FLAG__COUNTED) && g_str_equal(other->name, item->name);
    }
    g_ptr_array_add(devices, device);
    return device;
}

/* Takes `count` from the item. Each GPU gets its own index even without a file, for jobs to use. */
static void devices_add(struct node_gres *node_gres, struct gres_item *item,
                        const struct gres_line *line, uint64_t first, uint64_t count)
{
    bool has_files = line->files && line->files->len;
    item->count -= count;
    if (line->flags & DEVICE__FLAG__COUNTED || !(has_files || g_str_equal(item->name, GRES_GPU))) {
        if (count)
            device_add(node_gres, item, DEVICE__FLAG__COUNTED | NO_ENV)->count = count;
        return;
    }
    for (uint64_t i = first; i < first + count && node_gres->devices->len <= MAX_NODE_DEVICES;
         i++) {
        Device *device = device_add(node_gres, item, line->flags);
        message_text_set(&device->file, has_files ? line->files->pdata[i] : NULL);
        message_text_set(&device->cores, line->cores);
    }
}

static void line_assign(struct node_gres *node_gres, GArray *items, const struct gres_line *line)
{
    uint64_t spent = 0;
    for (guint i = 0; i < items->len; i++) {
        struct gres_item *item = &g_array_index(items, struct gres_item, i);
        if (!g_str_equal(item->name, line->name) ||
            (*item->type && *line->type && g_ascii_strcasecmp(item->type, line->type) != 0))
            continue;
        uint64_t count = line->count ? MIN(item->count, line->count - spent) : item->count;
        devices_add(node_gres, item, line, spent, count);
        spent += count;
    }
}

static bool lines_describe(const GPtrArray *lines, const char *name)
{
    for (guint i = 0; i < lines->len; i++)
        if (g_str_equal(((const struct gres_line *)lines->pdata[i])->name, name))
            return true;
    return false;
}

static bool files_check(const GPtrArray *devices, GError **error)
{
    if (devices->len > MAX_NODE_DEVICES)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "a node has at most %d devices",
                         MAX_NODE_DEVICES);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < devices->len; i++) {
        char *file = ((Device *)devices->pdata[i])->file;
        if (*file && !g_hash_table_add(seen, file))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "gres.conf names %s twice", file);
    }
    return true;
}

/* How many shards the lines with a File give to each GPU. */
static bool shard_quotas_read(const GPtrArray *gpus, const GPtrArray *lines, uint64_t *quotas,
                              GError **error)
{
    for (guint i = 0; i < lines->len; i++) {
        const struct gres_line *line = lines->pdata[i];
        for (guint k = 0; gres_is_shard(line->name) && k < line->files->len; k++) {
            guint gpu = 0;
            while (gpu < gpus->len &&
                   !g_str_equal(((Device *)gpus->pdata[gpu])->file, line->files->pdata[k]))
                gpu++;
            if (gpu == gpus->len)
                return fault_set(error, FAULT__CODE__BAD_INPUT,
                                 "gres.conf has shards of %s, and no Name=gpu line with that File",
                                 (char *)line->files->pdata[k]);
            quotas[gpu] += line->count / line->files->len + (k < line->count % line->files->len);
        }
    }
    return true;
}

static bool gpu_takes_shards(const GPtrArray *devices, const Device *gpu, const char *type)
{
    for (guint i = 0; i < devices->len; i++) {
        const Device *other = devices->pdata[i];
        if (gres_is_shard(other->name) && other->index == gpu->index)
            return false;
    }
    return !*type || !*gpu->type || g_ascii_strcasecmp(type, gpu->type) == 0;
}

static bool shards_distribute(struct node_gres *node_gres, const GPtrArray *gpus,
                              const struct gres_item *item, const uint64_t *quotas, GError **error)
{
    g_autoptr(GPtrArray) takers = g_ptr_array_new();
    bool has_quotas = false;
    for (guint i = 0; i < gpus->len; i++) {
        if (!gpu_takes_shards(node_gres->devices, gpus->pdata[i], item->type))
            continue;
        g_ptr_array_add(takers, gpus->pdata[i]);
        has_quotas |= quotas[i] > 0;
    }
    uint64_t left = item->count;
    for (guint i = 0; i < takers->len; i++) {
        const Device *gpu = takers->pdata[i];
        guint rest = takers->len - i;
        uint64_t count = has_quotas ? MIN(quotas[gpu->index], left) : (left + rest - 1) / rest;
        if (count == 0)
            continue;
        Device *shards = device_add(node_gres, item, NO_ENV);
        shards->index = gpu->index;
        shards->count = count;
        shards->flags = 0;
        left -= count;
    }
    return left == 0 || fault_set(error, FAULT__CODE__BAD_INPUT,
                                  "%" PRIu64 " of its shards are of no GPU", left);
}

/* Shards go where gres.conf's files put them, or else evenly over the GPUs of their type. */
static bool shards_add(struct node_gres *node_gres, GArray *items, const GPtrArray *lines,
                       GError **error)
{
    g_autoptr(GPtrArray) gpus = g_ptr_array_new();
    for (guint i = 0; i < node_gres->devices->len; i++)
        if (device_is_gpu(node_gres->devices->pdata[i]))
            g_ptr_array_add(gpus, node_gres->devices->pdata[i]);
    for (guint i = 0; i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        if (!gres_is_shard(item->name))
            continue;
        g_autofree uint64_t *quotas = g_new0(uint64_t, gpus->len);
        if (!shard_quotas_read(gpus, lines, quotas, error) ||
            !shards_distribute(node_gres, gpus, item, quotas, error))
            return false;
    }
    return true;
}

static bool node_gres_fill(struct config *config, struct node_gres *node_gres, const char *gres,
                           const GPtrArray *lines, GError **error)
{
    g_autoptr(GArray) items = gres_list_parse(gres, NULL, error);
    for (guint i = 0; items && i < lines->len; i++)
        if (!gres_is_shard(((const struct gres_line *)lines->pdata[i])->name))
            line_assign(node_gres, items, lines->pdata[i]);
    for (guint i = 0; items && i < items->len; i++) {
        struct gres_item *item = &g_array_index(items, struct gres_item, i);
        gres_type_add(config, item->name);
        bool needs_no_line = gres_is_shard(item->name) ||
                             (node_gres->detects_gpus && g_str_equal(item->name, GRES_GPU));
        if (item->count && !needs_no_line && !node_gres->shortfall &&
            lines_describe(lines, item->name))
            node_gres->shortfall = g_strdup_printf(
                GRES_PREFIX "%s count reported lower than configured: gres.conf lacks %" PRIu64
                            " of Gres=%s",
                item->name, item->count, gres);
        if (!gres_is_shard(item->name))
            devices_add(node_gres, item, &(struct gres_line){ 0 }, 0, item->count);
    }
    return items && shards_add(node_gres, items, lines, error) &&
           files_check(node_gres->devices, error);
}

void config_node_gres_free(void *data)
{
    struct node_gres *node_gres = data;
    g_ptr_array_unref(node_gres->devices);
    g_free(node_gres->shortfall);
    g_free(node_gres);
}

/* Nodes with the same Gres= and the same lines of gres.conf use one struct node_gres. */
static bool node_configure(struct config *config, size_t index, const GArray *lines, GError **error)
{
    struct node_config *node = config_node(config, index);
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    g_autoptr(GString) key = g_string_new(node->gres);
    enum detection general = DETECT_OFF, particular = DETECT_UNSAID;
    for (guint i = 0; i < lines->len; i++) {
        struct gres_line *line = &g_array_index(lines, struct gres_line, i);
        if (line->members && !bitmap_test(line->members, index))
            continue;
        if (line->detection)
            *(line->members || *line->name ? &particular : &general) = line->detection;
        g_ptr_array_add(own, line);
        g_string_append_printf(key, " %u", i);
    }
    if ((node->node_gres = g_hash_table_lookup(config->private->node_gres_by_key, key->str)))
        return true;
    struct node_gres *node_gres = g_new0(struct node_gres, 1);
    node_gres->devices = g_ptr_array_new_with_free_func(message_free);
    node_gres->detects_gpus = (particular ?: general) != DETECT_OFF && strstr(node->gres, GRES_GPU);
    node_gres->gpus_are_amd = (particular ?: general) == DETECT_AMD;
    node->node_gres = node_gres;
    g_hash_table_insert(config->private->node_gres_by_key, g_strdup(key->str), node_gres);
    g_autoptr(GError) failure = NULL;
    return node_gres_fill(config, node_gres, node->gres, own, &failure) ||
           fault_set(error, FAULT__CODE__INVALID_CONFIG, "node %s with Gres=%s: %s", node->name,
                     node->gres, failure->message);
}

bool config_gres_read(struct config *config, const GPtrArray *text_lines,
                      struct config_findings *findings, GError **error)
{
    size_t unsupported = findings->unsupported->len;
    g_autoptr(GArray) lines = g_array_new(false, true, sizeof(struct gres_line));
    g_array_set_clear_func(lines, line_clear);
    for (guint i = 0; i < text_lines->len; i++) {
        g_array_set_size(lines, i + 1);
        struct gres_line *line = &g_array_index(lines, struct gres_line, i);
        line->files = g_ptr_array_new_with_free_func(g_free);
        config_defaults_apply(config_gres_keys, line);
        if (!config_line_apply(config_gres_keys, text_lines->pdata[i], line, findings, error))
            return false;
        if (findings->unsupported->len == unsupported && !line_resolve(config, line, error))
            return config_pair_fail(config_line_pair(text_lines->pdata[i], 0), error);
    }
    for (guint i = 0; i < config->nodes->len && findings->unsupported->len == unsupported; i++)
        if (*config_node(config, i)->gres && !node_configure(config, i, lines, error))
            return false;
    return true;
}

/* The syntax of lists of generic resources. */
#include "model/gres.h"

#include "base/bitmap.h"
#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"
#include "proto/message.h"

static const char multipliers[] = "KMGTP";

const struct gpu_variable gpu_variables[] = {
    { "CUDA_VISIBLE_DEVICES", DEVICE__FLAG__CUDA_ENV },
    { "ROCR_VISIBLE_DEVICES", DEVICE__FLAG__ROCR_ENV },
    { "ZE_AFFINITY_MASK", DEVICE__FLAG__ZE_ENV },
    { "GPU_DEVICE_ORDINAL", DEVICE__FLAG__OPENCL_ENV },
    { 0 },
};

bool gres_count_parse(const char *text, uint64_t *count, GError **error)
{
    const char *rest = text;
    if (digits_read(&rest, count)) {
        const char *unit = *rest ? strchr(multipliers, g_ascii_toupper(*rest)) : NULL;
        int shift = unit ? 10 * (int)(unit - multipliers + 1) : 0;
        if (!rest[unit != NULL] && *count <= MAX_GRES_COUNT >> shift) {
            *count <<= shift;
            return true;
        }
    }
    return fault_set(error, FAULT__CODE__INVALID_GRES,
                     "\"%.80s\" is not a count up to 4P, such as 2 or 16K", text);
}

/* The large counts of what is only counted are easier to read as they were written. */
static void gres_count_format(GString *out, uint64_t count)
{
    size_t steps = 0;
    for (; count && count % 1024 == 0 && multipliers[steps]; steps++)
        count /= 1024;
    count_format(out, count);
    if (steps)
        g_string_append_c(out, multipliers[steps - 1]);
}

static bool word_take(char *to, const char *word)
{
    return word && name_is_plain(word, "+") &&
           g_strlcpy(to, word, MAX_GRES_NAME_BYTES + 1) <= MAX_GRES_NAME_BYTES;
}

static bool item_parse(const char *text, const char *name, struct gres_item *item, GError **error)
{
    const char *body = text;
    if (!name && (g_str_has_prefix(text, GRES_PREFIX) || g_str_has_prefix(text, "gres:")))
        body += strlen(GRES_PREFIX);
    g_auto(GStrv) words = g_strsplit_set(body, ":=", 5);
    char **word = words;
    *item = (struct gres_item){ .count = 1 };
    bool good = *word && word_take(item->name, name ?: *word++);
    for (; good && *word; word++) {
        if (!word[1] && gres_count_parse(*word, &item->count, NULL))
            item->has_count = true;
        else if (!name && g_ascii_strcasecmp(*word, "no_consume") == 0)
            item->no_consume = true;
        else
            good = !*item->type &&
                   !(**word && !(*word)[strspn(*word, G_CSET_DIGITS)] && !word[1]) &&
                   word_take(item->type, *word);
    }
    if (!item->has_count)
        item->count = 1;
    return (good && (item->has_count || !name)) ||
           fault_set(error, FAULT__CODE__INVALID_GRES, "\"%.80s\" is not %s", text,
                     name ? "[TYPE:]COUNT, as in 2 or a100:2"
                          : "NAME[:TYPE][:COUNT], as in gpu:2 or gpu:a100:2");
}

GArray *gres_list_parse(const char *text, const char *name, GError **error)
{
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(struct gres_item));
    g_auto(GStrv) parts = g_strsplit(text, ",", MAX_GRES_KINDS + 1);
    if (g_strv_length(parts) > MAX_GRES_KINDS) {
        fault_set(error, FAULT__CODE__INVALID_GRES, "a list has at most %d generic resources",
                  MAX_GRES_KINDS);
        return NULL;
    }
    for (char **part = parts; *part; part++) {
        struct gres_item item;
        if (!item_parse(*part, name, &item, error))
            return NULL;
        g_array_append_val(items, item);
    }
    return g_steal_pointer(&items);
}

void gres_list_format(GString *out, const GArray *items, char sign)
{
    for (guint i = 0; i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        g_string_append_printf(out, "%s" GRES_PREFIX "%s%s%s", i ? "," : "", item->name,
                               *item->type ? ":" : "", item->type);
        if (item->has_count)
            gres_count_format(g_string_append_c(out, sign), item->count);
    }
}

static void indexes_format(GString *out, const Grant *grant)
{
    g_autoptr(Bitmap) indexes = bitmap_new(MAX_NODE_DEVICES);
    for (size_t i = 0; i < grant->n_devices; i++)
        if (grant->devices[i] < MAX_NODE_DEVICES)
            bitmap_set(indexes, grant->devices[i]);
    bitmap_format(g_string_append(out, "(IDX:"), indexes);
    g_string_append_c(out, ')');
}

void grants_format(GString *out, Grant *const *grants, size_t count, bool indexes)
{
    for (size_t i = 0; i < count; i++) {
        const Grant *grant = grants[i];
        g_string_append_c(g_string_append(i ? g_string_append_c(out, ',') : out, grant->name), ':');
        if (*grant->type)
            g_string_append_c(g_string_append(out, grant->type), ':');
        gres_count_format(out, grant->count);
        if (indexes && grant->n_devices)
            indexes_format(out, grant);
    }
}

Grant *alloc_grant_add(NodeAlloc *alloc, const char *name, const char *type, uint64_t count)
{
    size_t i = 0;
    while (i < alloc->n_gres &&
           !(g_str_equal(alloc->gres[i]->name, name) && g_str_equal(alloc->gres[i]->type, type)))
        i++;
    if (i == alloc->n_gres) {
        alloc->gres = g_renew(Grant *, alloc->gres, ++alloc->n_gres);
        alloc->gres[i] = message_new(&grant__descriptor);
        message_text_set(&alloc->gres[i]->name, name);
        message_text_set(&alloc->gres[i]->type, type);
    }
    alloc->gres[i]->count += MIN(count, UINT64_MAX - alloc->gres[i]->count);
    return alloc->gres[i];
}

bool device_has_file(const Device *device, const char *file)
{
    g_auto(GStrv) files = g_strsplit(device->file, ",", -1);
    return g_strv_contains((const char *const *)files, file);
}

char *device_file_find(const Device *device, const char *stem)
{
    g_auto(GStrv) files = g_strsplit(device->file, ",", -1);
    for (char **file = files; *file; file++)
        if (g_str_has_prefix(*file, stem) && g_ascii_isdigit((*file)[strlen(stem)]))
            return g_strdup(*file);
    return NULL;
}

bool gpus_have_file(Device *const *devices, size_t count, const char *stem)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *file =
            device_is_gpu(devices[i]) ? device_file_find(devices[i], stem) : NULL;
        if (file)
            return true;
    }
    return false;
}

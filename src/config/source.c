#include "config/source.h"

#include "config/private.h"
#include "proto/message.h"

static ConfigSource__Line *line_pack(const GArray *pairs)
{
    ConfigSource__Line *line = message_new(&config_source__line__descriptor);
    message_text_set(&line->path, config_line_pair(pairs, 0)->path);
    line->number = config_line_pair(pairs, 0)->line;
    line->pairs = g_new(Setting *, pairs->len);
    for (guint i = 0; i < pairs->len; i++) {
        Setting *pair = line->pairs[line->n_pairs++] = message_new(&setting__descriptor);
        message_text_set(&pair->key, config_line_pair(pairs, i)->key);
        message_text_set(&pair->value, config_line_pair(pairs, i)->value);
    }
    return line;
}

void config_source_add(ConfigSource *source, const char *path, const GPtrArray *lines)
{
    ConfigSource__File *file = message_new(&config_source__file__descriptor);
    message_text_set(&file->path, path);
    file->lines = g_new(ConfigSource__Line *, lines->len);
    for (guint i = 0; i < lines->len; i++)
        file->lines[file->n_lines++] = line_pack(lines->pdata[i]);
    source->files = g_renew(ConfigSource__File *, source->files, source->n_files + 1);
    source->files[source->n_files++] = file;
}

static GArray *line_unpack(const ConfigSource__Line *line)
{
    GArray *pairs = g_array_new(false, false, sizeof(struct config_pair));
    for (size_t i = 0; i < line->n_pairs; i++) {
        struct config_pair pair = { line->pairs[i]->key, line->pairs[i]->value, line->path,
                                    line->number };
        g_array_append_val(pairs, pair);
    }
    return pairs;
}

GPtrArray *config_source_lines(const ConfigSource *source, const char *path)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < source->n_files; i++) {
        const ConfigSource__File *file = source->files[i];
        for (size_t k = 0; g_str_equal(file->path, path) && k < file->n_lines; k++)
            if (file->lines[k]->n_pairs)
                g_ptr_array_add(lines, line_unpack(file->lines[k]));
    }
    return lines;
}

const ConfigSource *config_source(const struct config *config)
{
    return config->private->source;
}

static void text_digest(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

char *config_source_digest(const ConfigSource *source)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < source->n_files; i++) {
        for (size_t k = 0; k < source->files[i]->n_lines; k++) {
            const ConfigSource__Line *line = source->files[i]->lines[k];
            for (size_t p = 0; p < line->n_pairs; p++) {
                text_digest(digest, line->pairs[p]->key);
                text_digest(digest, line->pairs[p]->value);
            }
            text_digest(digest, ""); /* No key is empty, so this can only end a line. */
        }
        text_digest(digest, "");
    }
    return g_strdup(g_checksum_get_string(digest));
}

PartitionTable *config_partition_table(const struct config *config)
{
    PartitionTable *table = message_new(&partition_table__descriptor);
    table->partitions = g_new(PartitionInfo *, config->partitions->len);
    for (guint i = 0; i < config->partitions->len; i++)
        table->partitions[table->n_partitions++] = message_copy(config_partition(config, i)->info);
    return table;
}

struct config *config_restore(const ConfigSource *source, const PartitionTable *table,
                              GError **error)
{
    g_autoptr(Config) config = config_from_source(source, error);
    if (!config)
        return NULL;
    g_array_set_size(config->partitions, 0);
    for (size_t i = 0; i < table->n_partitions; i++)
        if (!config_partition_store(config, (guint)i, *table->partitions[i], error))
            return NULL;
    return g_steal_pointer(&config);
}

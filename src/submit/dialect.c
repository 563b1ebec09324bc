#include "submit/dialect.h"

#include <inttypes.h>

#include "base/fault.h"
#include "cli/tool.h"

bool translation_add(struct translation *out, const char *option, const char *value)
{
    g_ptr_array_add(out->options, g_strconcat("--", option, value ? "=" : NULL, value, NULL));
    return true;
}

void translation_count_add(struct translation *out, const char *option, uint64_t count)
{
    if (count)
        g_ptr_array_add(out->options, g_strdup_printf("--%s=%" PRIu64, option, count));
}

static bool directive_apply(struct translation *out, const struct dialect_directive *directive,
                            const char *value, GError **error)
{
    if (directive->read)
        return directive->read(out, directive, value, error);
    if (directive->option)
        return translation_add(out, directive->option, value);
    tool_note("%s %s has no counterpart, and changes nothing", out->prefix, directive->name);
    return true;
}

static const struct dialect_directive *directive_find(const struct dialect_directive *directives,
                                                      const char *name, size_t length)
{
    for (; directives->name; directives++)
        if (strlen(directives->name) == length && strncmp(directives->name, name, length) == 0)
            return directives;
    return NULL;
}

bool translation_items_read(struct translation *out, const struct dialect_directive *directives,
                            char *const *items, GError **error)
{
    for (; *items; items++) {
        size_t length = strcspn(*items, "=");
        const struct dialect_directive *directive =
            (*items)[length] ? directive_find(directives, *items, length) : NULL;
        if (!directive)
            return fault_set(error, FAULT__CODE__UNSUPPORTED, "\"%.80s\" is not supported", *items);
        if (!directive_apply(out, directive, *items + length + 1, error))
            return false;
    }
    return true;
}

static void counts_add(struct translation *out)
{
    translation_count_add(out, "nodes", out->nodes);
    translation_count_add(out, "ntasks-per-node", out->tasks);
    translation_count_add(out, "ntasks", out->nodes * out->tasks);
    translation_count_add(out, "mincpus", out->cpus);
    if (out->tasks && out->cpus > out->tasks)
        translation_count_add(out, "cpus-per-task", out->cpus / out->tasks);
}

bool dialect_translate(const struct dialect *dialect, char *const *words, size_t count,
                       GPtrArray *translated, GError **error)
{
    struct translation out = { dialect->prefix, translated };
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        size_t length = dialect->attaches_values ? strnlen(word, 2) : strlen(word);
        const struct dialect_directive *directive = directive_find(dialect->options, word, length);
        if (!directive || (directive->is_flag && word[length]))
            return fault_set(error, FAULT__CODE__UNSUPPORTED, "\"%.80s\" is not supported", word);
        const char *value = directive->is_flag ? NULL : word + length;
        if (value && !*value && ++i == count)
            return fault_set(error, FAULT__CODE__BAD_INPUT, "%s needs a value", word);
        if (!directive_apply(&out, directive, value && !*value ? words[i] : value, error))
            return false;
    }
    counts_add(&out);
    return true;
}

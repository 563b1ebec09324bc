#include "config/key.h"

#include "base/fault.h"
#include "base/text.h"
#include "base/units.h"
#include "config/config.h"
#include "config/tres_weights.h"

/* A pair on its way into a target. */
struct use {
    const struct config_pair *pair;
    void *target;
    struct config_findings *findings;
};

static void number_store(void *member, size_t size, uint64_t number)
{
    if (size == sizeof(bool))
        *(bool *)member = number;
    else if (size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)number;
    else
        *(uint64_t *)member = number;
}

static uint64_t number_load(const void *target, size_t offset, size_t size)
{
    const void *member = (const char *)target + offset;
    if (size == sizeof(bool))
        return *(const bool *)member;
    return size == sizeof(uint32_t) ? *(const uint32_t *)member : *(const uint64_t *)member;
}

static bool number_set(const struct config_key *key, void *target, uint64_t number)
{
    number_store(config_key_member(key, target), key->size, number);
    if (key->exclusive_offset && number)
        number_store((char *)target + key->exclusive_offset, key->size, 0);
    return true;
}

static uint64_t number_max(const struct config_key *key)
{
    return key->size == sizeof(uint32_t) ? UINT32_MAX : INT64_MAX;
}

static bool is_one_of(const char *value, const char *choices)
{
    size_t length = strlen(value);
    while (*choices) {
        size_t choice = strcspn(choices, " ");
        if (choice == length && g_ascii_strncasecmp(choices, value, length) == 0)
            return true;
        choices += choice + (choices[choice] == ' ');
    }
    return false;
}

static bool is_unlimited(const char *value)
{
    return is_one_of(value, "UNLIMITED INFINITE -1");
}

bool config_set_text(const struct config_key *key, void *target, const char *value, GError **error)
{
    *(const char **)config_key_member(key, target) = value;
    return true;
}

bool config_set_yes_no(const struct config_key *key, void *target, const char *value,
                       GError **error)
{
    bool yes = is_one_of(value, "yes y true up 1");
    if (!yes && !is_one_of(value, "no n false down 0"))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is neither YES nor NO", value);
    return number_set(key, target, yes);
}

bool config_set_count(const struct config_key *key, void *target, const char *value, GError **error)
{
    uint64_t count = number_max(key);
    return (is_one_of(value, "UNLIMITED INFINITE") ||
            count_parse(value, key->constant, number_max(key), &count, error)) &&
           number_set(key, target, count);
}

bool config_set_limit(const struct config_key *key, void *target, const char *value, GError **error)
{
    if (is_unlimited(value))
        return number_set(key, target, 0);
    const char *suffix = value;
    uint64_t count;
    if (digits_read(&suffix, &count) && is_one_of(suffix, "K M")) {
        int shift = is_one_of(suffix, "K") ? 10 : 20;
        if (count > 0 && count <= number_max(key) >> shift)
            return number_set(key, target, count << shift);
    }
    return config_set_count(key, target, value, error);
}

bool config_set_memory(const struct config_key *key, void *target, const char *value,
                       GError **error)
{
    uint64_t mib = 0;
    return (is_unlimited(value) || memory_parse(value, &mib, error)) &&
           number_set(key, target, mib);
}

bool config_set_minutes(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    uint32_t minutes = 0;
    bool none = key->zero && is_one_of(value, key->zero);
    return (none || minutes_parse(value, &minutes, error)) && number_set(key, target, minutes);
}

bool config_set_weights(const struct config_key *key, void *target, const char *value,
                        GError **error)
{
    g_autoptr(GArray) weights = weights_parse(value, error);
    return weights && config_set_text(key, target, value, error);
}

bool config_set_constant(const struct config_key *key, void *target, const char *value,
                         GError **error)
{
    return number_set(key, target, key->constant);
}

bool config_set_bits(const struct config_key *key, void *target, const char *value, GError **error)
{
    return number_set(key, target, number_load(target, key->offset, key->size) | key->constant);
}

bool config_findings_check(const struct config_findings *findings, GError **error)
{
    const GString *lines = findings->unsupported;
    return lines->len == 0 ||
           fault_set(error, FAULT__CODE__UNSUPPORTED, "%.*s", (int)lines->len - 1, lines->str);
}

const struct config_key *config_key_find(const struct config_key *keys, const char *name)
{
    for (; keys->name; keys++)
        if (g_ascii_strcasecmp(keys->name, name) == 0)
            return keys;
    return NULL;
}

static const struct config_key *word_find(const struct config_key *words, const char *name)
{
    for (; words->name; words++) {
        const char *slash = strchr(words->name, '/');
        size_t stem = strcspn(words->name, "*");
        if (g_ascii_strncasecmp(words->name, name, stem + !words->name[stem]) == 0 ||
            (slash && g_ascii_strcasecmp(slash + 1, name) == 0))
            return words;
    }
    return NULL;
}

static bool unknown_refuse(const struct config_key *keys, const char *name, const char *complaint,
                           GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; keys->name; keys++)
        g_ptr_array_add(names, (char *)keys->name);
    fault_set(error, FAULT__CODE__BAD_INPUT, "%s", complaint);
    return fault_suggest(error, name, names);
}

void config_unsupported_add(struct config_findings *findings, const struct config_pair *pair,
                            const char *name, const char *reason)
{
    g_autofree char *finding =
        g_strdup_printf("%s is not supported%s%s\n", name, reason ? ": " : "", reason ?: "");
    g_autofree char *placed = g_strconcat(": ", finding, NULL);
    if (strstr(findings->unsupported->str, placed))
        return;
    g_autofree char *line = config_pair_remark(pair, "%s", finding);
    g_string_append(findings->unsupported, line);
}

static void note_add(GPtrArray *notes, const struct config_pair *pair, const char *name,
                     const char *text)
{
    g_autofree char *finding = g_strconcat(name, ": ", text, NULL);
    for (guint i = 0; notes && i < notes->len; i++)
        if (g_str_has_suffix(notes->pdata[i], finding))
            return;
    if (notes)
        g_ptr_array_add(notes, config_pair_remark(pair, "%s", finding));
}

void config_difference_add(struct config_findings *findings, const struct config_pair *pair,
                           const char *name, const char *difference)
{
    note_add(findings->notes, pair, name, difference);
}

void config_loss_add(struct config_findings *findings, const struct config_pair *pair,
                     const char *name, const char *loss)
{
    note_add(findings->lint ? findings->lint->losses : findings->notes, pair, name, loss);
}

static void row_accept(const struct use *use, const struct config_key *row, const char *name)
{
    const struct config_lint *lint = use->findings->lint;
    if (row->difference && row->support == SUPPORT_NOT_NEEDED)
        config_loss_add(use->findings, use->pair, name, row->difference);
    else if (row->difference && lint)
        config_difference_add(use->findings, use->pair, name, row->difference);
    else if (lint && row->support == SUPPORT_UNSUPPORTED)
        lint->used(&(struct support_row){ use->pair->path, name, SUPPORT_NOT_NEEDED,
                                          "Its value asks for nothing." },
                   lint->context);
    else if (lint)
        lint->used(&(struct support_row){ use->pair->path, name, row->support, row->remark },
                   lint->context);
}

/* `name` is what a finding calls the row. `value` is NULL for a word that has none. */
static bool row_apply(const struct use *use, const struct config_key *row, const char *name,
                      const char *value, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (row->support == SUPPORT_UNSUPPORTED &&
        (!value || (*value && !is_one_of(value, row->harmless ?: "")))) {
        config_unsupported_add(use->findings, use->pair, name, row->remark);
    } else if (!row->set || row->set(row, use->target, value ?: "", &failure)) {
        row_accept(use, row, name);
    } else if (fault_code(failure) == FAULT__CODE__UNSUPPORTED) {
        config_unsupported_add(use->findings, use->pair, name, failure->message);
    } else {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return true;
}

/* Sites have plugins of their own, and each release of Slurm adds to these lists. */
static bool list_is_open(const struct config_key *key)
{
    return g_str_has_suffix(key->name, "Type") || strstr(key->name, "Plugin") ||
           strstr(key->name, "Param") || g_str_equal(key->name, "AutoDetect") ||
           g_str_equal(key->name, "Flags");
}

/* Takes "word", "word=value" or "word:value", and writes in it. */
static bool word_apply(const struct use *use, const struct config_key *key, char *word,
                       GError **error)
{
    char *value = strpbrk(word, "=:");
    if (value)
        *value++ = '\0';
    const struct config_key *found = word_find(key->words, word);
    g_autofree char *name = g_strconcat(key->name, "=", word, NULL);
    if (!found && use->findings->lint && list_is_open(key)) {
        g_autoptr(GError) typo = NULL;
        unknown_refuse(key->words, word, "it is not a known value", &typo);
        config_unsupported_add(use->findings, use->pair, name, typo->message);
        return true;
    }
    if (!found) {
        g_autofree char *complaint = g_strdup_printf("\"%.80s\" is not one of its values", word);
        return unknown_refuse(key->words, word, complaint, error);
    }
    struct config_key row = *found;
    if (!row.size) {
        row.offset = key->offset;
        row.size = key->size;
    }
    return row_apply(use, &row, name, value, error);
}

static bool key_apply(const struct use *use, const struct config_key *key, GError **error)
{
    if (!key->words)
        return row_apply(use, key, key->name, use->pair->value, error);
    g_auto(GStrv) words = g_strsplit_set(use->pair->value, ", ", -1);
    for (char **word = words; *word; word++)
        if (**word && !word_apply(use, key, *word, error))
            return false;
    return true;
}

bool config_pair_apply(const struct config_key *keys, const struct config_pair *pair, void *target,
                       struct config_findings *findings, GError **error)
{
    const struct config_key *key = config_key_find(keys, pair->key);
    if (!key)
        unknown_refuse(keys, pair->key, "there is no such key here", error);
    else if (key_apply(&(struct use){ pair, target, findings }, key, error))
        return true;
    return config_pair_fail(pair, error);
}

bool config_line_apply(const struct config_key *keys, const GArray *line, void *target,
                       struct config_findings *findings, GError **error)
{
    for (guint i = 0; i < line->len; i++)
        if (!config_pair_apply(keys, config_line_pair(line, i), target, findings, error))
            return false;
    return true;
}

void config_default_apply(const struct config_key *key, void *target)
{
    if (!key->default_value)
        return;
    g_autoptr(GString) unsupported = g_string_new(NULL);
    struct config_findings findings = { .unsupported = unsupported };
    struct config_pair pair = { key->name, key->default_value };
    if (!key_apply(&(struct use){ &pair, target, &findings }, key, NULL) || unsupported->len)
        g_error("the default of %s is not valid", key->name);
}

void config_defaults_apply(const struct config_key *keys, void *target)
{
    for (; keys->name; keys++)
        config_default_apply(keys, target);
}

static bool number_format(GString *out, const struct config_key *key, const void *target)
{
    uint64_t number = number_load(target, key->offset, key->size);
    if (number == 0 && key->exclusive_offset &&
        (!key->zero || number_load(target, key->exclusive_offset, key->size)))
        return false;
    if (number == 0 && key->zero)
        g_string_append(out, key->zero);
    else if (key->set == config_set_yes_no && key->default_value &&
             !g_ascii_isdigit(*key->default_value))
        g_string_append(out, number ? "yes" : "no");
    else if (number == UINT32_MAX && key->size == sizeof(uint32_t))
        g_string_append(out, "UNLIMITED");
    else
        count_format(out, number);
    return true;
}

bool config_key_format(GString *out, const struct config_key *key, const void *target,
                       const char *written)
{
    if (key->set == config_set_text || key->is_text) {
        const char *text = *(char **)config_key_member(key, (void *)target);
        g_string_append(out, text && text != protobuf_c_empty_string ? text : "(null)");
    } else if (key->set && key->size) {
        if (!number_format(out, key, target))
            return false;
    } else if (key->default_value || (written && key->support == SUPPORT_WORKS)) {
        const char *text = written ?: key->default_value;
        g_autofree char *capitals = key->shown_in_capitals ? g_ascii_strup(text, -1) : NULL;
        g_string_append(out, capitals ?: text);
    } else {
        return false;
    }
    if (key->unit)
        g_string_append_printf(out, " %s", key->unit);
    return true;
}

static void row_visit(const struct config_key *row, const char *section, const char *name,
                      support_visitor *visit, void *context)
{
    g_autoptr(GString) remark = g_string_new(row->remark);
    if (row->harmless) {
        g_auto(GStrv) values = g_strsplit(row->harmless, " ", -1);
        g_autofree char *list = g_strjoinv(", ", values);
        g_string_append_printf(remark, "%sAccepted as %s.", remark->len ? " " : "", list);
    } else if (row->default_value && *row->default_value && row->support == SUPPORT_WORKS) {
        g_string_append_printf(remark, "%sThe default is %s.", remark->len ? " " : "",
                               row->default_value);
    }
    if (row->difference && row->support == SUPPORT_WORKS && !row->remark)
        g_string_append_printf(remark, "%s%s", remark->len ? " " : "", row->difference);
    visit(&(struct support_row){ section, name, row->support, remark->str }, context);
}

void config_key_table_visit(const struct config_key *keys, const char *section,
                            support_visitor *visit, void *context)
{
    for (const struct config_key *key = keys; key->name; key++) {
        if (!key->words)
            row_visit(key, section, key->name, visit, context);
        for (const struct config_key *word = key->words; word && word->name; word++) {
            g_autofree char *name = g_strconcat(key->name, "=", word->name, NULL);
            row_visit(word, section, name, visit, context);
        }
    }
}

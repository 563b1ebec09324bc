#include "format/field.h"

#include "base/fault.h"
#include "base/text.h"

const struct field *field_find_letter(const struct field_set *set, char letter, GError **error)
{
    for (size_t i = 0; letter && i < set->count; i++)
        if (set->fields[i].letter == letter)
            return &set->fields[i];
    fault_set(error, FAULT__CODE__BAD_INPUT, "Invalid field requested: \"%%%c\"",
              g_ascii_isprint(letter) ? letter : '?');
    return NULL;
}

static bool name_is(const char *candidate, const char *name)
{
    return candidate && g_ascii_strcasecmp(candidate, name) == 0;
}

/* The error's own line stays as tools know it. */
static void name_refuse(const struct field_set *set, const char *name, GPtrArray *notes,
                        GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < set->count; i++)
        if (set->fields[i].name)
            g_ptr_array_add(names, (char *)set->fields[i].name);
    char *suggestion = notes ? text_suggestion(name, names) : NULL;
    if (suggestion)
        g_ptr_array_add(notes, suggestion);
    fault_set(error, FAULT__CODE__BAD_INPUT, "Invalid field requested: \"%.80s\"", name);
}

const struct field *field_find_name(const struct field_set *set, const char *name, bool abbreviated,
                                    GPtrArray *notes, GError **error)
{
    const struct field *longer = NULL;
    for (const struct field *field = set->fields; field < set->fields + set->count; field++) {
        if (name_is(field->name, name) || name_is(field->alias, name))
            return field;
        if (abbreviated && !longer && *name && field->name && text_has_prefix(field->name, name))
            longer = field;
    }
    if (!longer && error)
        name_refuse(set, name, notes, error);
    return longer;
}

void fields_visit(const struct field_set *set, support_visitor *visit, void *context)
{
    for (const struct field *field = set->fields; field < set->fields + set->count; field++) {
        g_autoptr(GString) name = g_string_new(field->name);
        if (field->letter)
            g_string_append_printf(name, "%s%%%c", field->name ? ", " : "", field->letter);
        bool works = field->get || field->get_keyed;
        g_autofree char *remark = works           ? g_strdup("")
                                  : *field->fixed ? g_strdup_printf("Always %s.", field->fixed)
                                                  : g_strdup("Always empty.");
        enum support support = works ? SUPPORT_WORKS : SUPPORT_NOT_NEEDED;
        visit(&(struct support_row){ set->section, name->str, support, remark }, context);
    }
}

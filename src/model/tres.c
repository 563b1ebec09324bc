#include "model/tres.h"

#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"
#include "proto/message.h"

enum { MAX_ITEMS = 256 };

static const char *const types[] = { "cpu", "mem", "node", "billing", "gres/", "license/" };

int tres_type(const char *name)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(types[i], "/")
                ? g_str_has_prefix(name, types[i]) && name_is_plain(name + strlen(types[i]), ":")
                : g_str_equal(name, types[i]))
            return i;
    return -1;
}

static int items_compare(const void *first, const void *second)
{
    const char *a = (*(Tres__Item *const *)first)->name, *b = (*(Tres__Item *const *)second)->name;
    return tres_type(a) - tres_type(b) ?: strcmp(a, b);
}

const Tres__Item *tres_find(const Tres *tres, const char *name)
{
    for (size_t i = 0; tres && i < tres->n_items; i++)
        if (g_str_equal(tres->items[i]->name, name))
            return tres->items[i];
    return NULL;
}

uint64_t tres_count(const Tres *tres, const char *name)
{
    const Tres__Item *item = tres_find(tres, name);
    return item ? item->count : 0;
}

static void tres_remove(Tres *tres, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < tres->n_items; i++)
        if (g_str_equal(tres->items[i]->name, name))
            message_free(tres->items[i]);
        else
            tres->items[kept++] = tres->items[i];
    tres->n_items = kept;
}

void tres_set(Tres *tres, const char *name, uint64_t count)
{
    Tres__Item *item = message_new(&tres__item__descriptor);
    message_text_set(&item->name, name);
    item->count = count;
    tres_remove(tres, item->name);
    tres->items = g_renew(Tres__Item *, tres->items, tres->n_items + 1);
    tres->items[tres->n_items++] = item;
    qsort(tres->items, tres->n_items, sizeof(Tres__Item *), items_compare);
}

static void gres_count(Tres *tres, const Grant *grant, const char *type)
{
    g_autofree char *written = g_strconcat("gres/", grant->name, *type ? ":" : "", type, NULL);
    g_autofree char *name = g_ascii_strdown(written, -1);
    tres_set(tres, name, tres_count(tres, name) + grant->count);
}

void tres_gres_add(Tres *tres, const NodeAlloc *alloc)
{
    for (size_t i = 0; i < alloc->n_gres; i++) {
        const Grant *grant = alloc->gres[i];
        if (grant->count)
            gres_count(tres, grant, "");
        if (grant->count && *grant->type)
            gres_count(tres, grant, grant->type);
    }
}

static bool item_amend(Tres *tres, char *amount, GError **error)
{
    g_autofree char *name = g_ascii_strdown(strsep(&amount, "="), -1);
    if (tres_type(name) < 0 || !amount)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not cpu, mem, node, billing, gres/NAME or license/NAME "
                         "with an amount, as in cpu=4",
                         name);
    if (g_str_equal(amount, "-1")) {
        tres_remove(tres, name);
        return true;
    }
    uint64_t count;
    if (g_str_equal(name, "mem") ? !memory_parse(amount, &count, error)
                                 : !count_parse(amount, 0, INT64_MAX, &count, error))
        return false;
    tres_set(tres, name, count);
    return tres->n_items <= MAX_ITEMS ||
           fault_set(error, FAULT__CODE__TOO_LARGE, "a list has at most %d resources", MAX_ITEMS);
}

bool tres_amend(Tres *tres, const char *text, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++)
        if (!item_amend(tres, *item, error))
            return false;
    return true;
}

void tres_format(GString *out, const Tres *tres)
{
    for (size_t i = 0; i < tres->n_items; i++) {
        const Tres__Item *item = tres->items[i];
        g_string_append_printf(out, "%s%s=", i ? "," : "", item->name);
        if (g_str_equal(item->name, "mem") && item->count)
            memory_format(out, item->count);
        else
            count_format(out, item->count);
    }
}

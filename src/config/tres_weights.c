#include "config/tres_weights.h"

#include <math.h>

#include "base/fault.h"
#include "config/config.h"

static void weight_clear(void *weight)
{
    g_free(((struct weight *)weight)->resource);
}

/* A unit says how much of the resource the weight is for. */
static bool value_parse(const char *text, bool is_memory, double *value)
{
    static const char units[] = "KMGTP";
    char *end;
    *value = g_ascii_strtod(text, &end);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    if (end == text || end[unit != NULL] || !isfinite(*value) || *value < 0 || *value > UINT32_MAX)
        return false;
    if (unit) /* Not with pow(), for which every command would load libm. */
        *value *= (is_memory ? 1024.0 : 1.0 / 1024) / (double)(UINT64_C(1) << 10 * (unit - units));
    return true;
}

GArray *weights_parse(const char *text, GError **error)
{
    g_autoptr(GArray) weights = g_array_new(false, true, sizeof(struct weight));
    g_array_set_clear_func(weights, weight_clear);
    g_auto(GStrv) items = g_strsplit(text ?: "", ",", -1);
    for (char **item = items; *item; item++) {
        const char *equals = strchr(*item, '=');
        g_autofree char *resource = g_ascii_strdown(*item, (gssize)strcspn(*item, "="));
        struct weight weight;
        if (!equals || tres_type(resource) < 0 ||
            !value_parse(equals + 1, g_str_equal(resource, "mem"), &weight.value)) {
            fault_set(error, FAULT__CODE__BAD_INPUT,
                      "\"%.80s\" is not CPU, Mem, Node, Billing, GRES/NAME or License/NAME with a "
                      "weight, as in Mem=0.25G",
                      *item);
            return NULL;
        }
        weight.resource = g_steal_pointer(&resource);
        g_array_append_val(weights, weight);
    }
    return g_steal_pointer(&weights);
}

/* Whether the resource is one of those of which only the highest cost counts (MAX_TRES). */
static bool is_in_max(const char *resource, uint32_t flags)
{
    if (tres_type(resource) == TRES_LICENSE)
        return false;
    if (flags & PRIORITY_MAX_TRES_GRES)
        return tres_type(resource) != TRES_GRES;
    return flags & PRIORITY_MAX_TRES;
}

double billing_of(const Tres *tres, const char *weights, uint32_t priority_flags)
{
    if (!*weights)
        return (double)tres_count(tres, "cpu");
    g_autoptr(GArray) parsed = weights_parse(weights, NULL);
    double sum = 0, highest = 0;
    for (guint i = 0; parsed && i < parsed->len; i++) {
        const struct weight *weight = &g_array_index(parsed, struct weight, i);
        double price = weight->value * (double)tres_count(tres, weight->resource);
        if (is_in_max(weight->resource, priority_flags))
            highest = MAX(highest, price);
        else if (!g_str_equal(weight->resource, "billing"))
            sum += price;
    }
    return MIN(sum + highest, INT32_MAX);
}

#include "model/preemption.h"

#include "base/fault.h"
#include "base/names.h"

/* In the order of the bits. */
static const char *const mode_names[] = { "off",    "gang",    "priority", "within",
                                          "cancel", "requeue", "suspend" };

uint32_t preempt_mode_of(const char *names)
{
    uint32_t mode = 0;
    for (size_t i = 0; *names && i < G_N_ELEMENTS(mode_names); i++)
        mode |= (uint32_t)names_contain(names, mode_names[i]) << i;
    return mode;
}

bool preempt_mode_parse(const char *text, uint32_t *mode, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) words = g_strsplit(lower, ",", -1);
    for (char **word = words; *word; word++)
        if (!preempt_mode_of(*word) && !g_str_equal(*word, "cluster"))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.80s\" is none of OFF, CANCEL, REQUEUE, SUSPEND, GANG, PRIORITY "
                             "and WITHIN",
                             *word);
    uint32_t actions = preempt_mode_of(lower) & PREEMPT_ACTIONS;
    if (actions & (actions - 1))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "only one of OFF, CANCEL, REQUEUE and SUSPEND can apply");
    *mode = preempt_mode_of(lower);
    return true;
}

GString *preempt_mode_format(GString *out, uint32_t mode)
{
    const char *comma = "";
    for (size_t i = 0; i < G_N_ELEMENTS(mode_names); i++) {
        if (!((mode ?: PREEMPT_OFF) >> i & 1))
            continue;
        g_autofree char *name = g_ascii_strup(mode_names[i], -1);
        g_string_append(g_string_append(out, comma), name);
        comma = ",";
    }
    return out;
}

GString *oversubscribe_format(GString *out, const PartitionInfo *partition)
{
    if (partition->exclusive || !partition->cpu_sharers)
        return g_string_append(out, partition->exclusive ? "EXCLUSIVE" : "NO");
    g_string_append_printf(out, "%s:%u", partition->forces_sharing ? "FORCE" : "YES",
                           partition->cpu_sharers);
    return out;
}

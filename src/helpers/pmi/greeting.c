#include "helpers/pmi/greeting.h"

static enum pmi_greeting_state rank_read(struct pmi_greeting *greeting, const char *digits)
{
    guint64 rank;
    if (!digits || !g_ascii_string_to_unsigned(digits, 10, 0, UINT32_MAX, &rank, NULL))
        return GREETING_BAD;
    greeting->rank = (uint32_t)rank;
    return GREETING_WHOLE;
}

/* PMI-1 starts with "initack". PMI-2 agrees on the version first, and then sends "fullinit". */
enum pmi_greeting_state pmi_greeting_read(struct pmi_greeting *greeting, GString *reply)
{
    g_auto(GStrv) pairs = NULL;
    ssize_t used = pmi_message_parse(greeting->version, greeting->unread->str,
                                     greeting->unread->len, &pairs, NULL);
    if (used <= 0)
        return used < 0 ? GREETING_BAD : GREETING_PARTIAL;
    if (greeting->version == PMI_2)
        return rank_read(greeting, pmi_value_find(pairs, "pmirank"));
    if (g_strcmp0(pmi_value_find(pairs, "pmi_version"), "2") != 0)
        return rank_read(greeting, pmi_value_find(pairs, "pmiid"));
    g_string_append(reply, "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
    g_string_erase(greeting->unread, 0, used);
    greeting->version = PMI_2;
    return pmi_greeting_read(greeting, reply);
}

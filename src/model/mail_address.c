#include "model/mail_address.h"

#include "base/fault.h"

enum { MAX_LIST_BYTES = 1024 };

/* Mail programs read a leading - as an option, and |, / or + as a command, file or mailbox. */
static bool address_is_plain(const char *address)
{
    static const char allowed[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "@._+-='";
    return (g_ascii_isalnum(*address) || *address == '_') && !address[strspn(address, allowed)];
}

bool mail_addresses_check(const char *list, GError **error)
{
    bool is_plain = strlen(list) <= MAX_LIST_BYTES;
    g_auto(GStrv) addresses = g_strsplit(is_plain ? list : "", ",", -1);
    for (char **address = addresses; *address; address++)
        is_plain &= address_is_plain(g_strstrip(*address));
    return is_plain ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a plain mail address", list);
}

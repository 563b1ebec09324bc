/* Remarks that go back to a command with its reply. */
#include "core/state/state.h"

void note_add(GPtrArray *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* An action on many jobs would otherwise say the same of each. */
    if (notes && !(notes->len && g_str_equal(note, g_ptr_array_index(notes, notes->len - 1))))
        g_ptr_array_add(notes, g_steal_pointer(&note));
}

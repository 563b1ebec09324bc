/* scontrol show reservation, and sinfo --reservation */
#include "views/reservation_show.h"

#include "base/units.h"
#include "cli/tool.h"
#include "format/record.h"
#include "format/table.h"
#include "model/user_list.h"
#include "views/cluster_view.h"

/* Defines a getter whose cell is an expression in `reservation`. */
#define GETTER(name, value)                                                                        \
    static struct cell name(const void *row)                                                       \
    {                                                                                              \
        const Reservation *reservation = row;                                                      \
        return value;                                                                              \
    }

static struct cell flags_cell(const Reservation *reservation)
{
    uint32_t flags = reservation->flags;
    GString *text = cell_buffer();
    message_flags_format(text, &reservation__flag__descriptor, flags);
    if (flags & RESERVATION__FLAG__PURGE_COMP) /* It is the last. */
        minutes_format(g_string_append_c(text, '='), reservation->purge_minutes, DURATION_FULL);
    return cell_text(text->str);
}

/* `name_of` is for a list of numbers, and otherwise NULL. */
static struct cell people_cell(const char *list, bool denied, const char *(*name_of)(uint32_t))
{
    GString *text = cell_buffer();
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item; item++)
        g_string_append_printf(text, "%s%s%s", text->len ? "," : "", denied ? "-" : "",
                               name_of ? name_of(g_ascii_strtoull(*item, NULL, 10)) : *item);
    return cell_text_or(text->str, "(null)");
}

static struct cell users_cell(const Reservation *reservation)
{
    GString *text = cell_buffer();
    g_autofree char *list = g_strdup(reservation_users(reservation));
    g_autoptr(GArray) users = user_list_split(list);
    for (guint i = 0; i < users->len; i++) {
        struct user_id user = g_array_index(users, struct user_id, i);
        g_string_append_printf(text, "%s%s%s", i ? "," : "", reservation->denies_users ? "-" : "",
                               user.name ?: user_name(user.uid));
    }
    return cell_text_or(text->str, "(null)");
}

GETTER(get_name, cell_text(reservation->name))
GETTER(get_start, cell_date(reservation->start_time, "Unknown"))
GETTER(get_end, cell_date(reservation->end_time, "Unknown"))
GETTER(get_duration, cell_duration(reservation->end_time - reservation->start_time))
GETTER(get_nodes, cell_text_or(reservation->nodes, "(null)"))
GETTER(get_node_count, cell_count(reservation->node_count))
GETTER(get_cores, cell_count(reservation->cores))
GETTER(get_features, cell_text_or(reservation->features, "(null)"))
GETTER(get_partition, cell_text_or(reservation->partition, "(null)"))
GETTER(get_flags, flags_cell(reservation))
GETTER(get_tres,
       reservation->cpus ? cell_printf("cpu=%u", reservation->cpus) : cell_text_or(NULL, "(null)"))
GETTER(get_users, users_cell(reservation))
GETTER(get_groups, people_cell(reservation->groups, false, group_name))
GETTER(get_accounts, people_cell(reservation->accounts, reservation->denies_accounts, NULL))
GETTER(get_licenses, cell_text_or(reservation->licenses, "(null)"))
GETTER(get_state, cell_text(reservation->is_active ? "ACTIVE" : "INACTIVE"))
GETTER(get_comment, cell_free_text(reservation->comment, NULL))

static const struct record_key keys[] = {
    { "ReservationName", get_name },
    { "StartTime", get_start },
    { "EndTime", get_end },
    { "Duration", get_duration, .ends_line = true },
    { "Nodes", get_nodes },
    { "NodeCnt", get_node_count },
    { "CoreCnt", get_cores },
    { "Features", get_features },
    { "PartitionName", get_partition },
    { "Flags", get_flags, .ends_line = true },
    { "TRES", get_tres, .ends_line = true },
    { "Users", get_users },
    { "Groups", get_groups },
    { "Accounts", get_accounts },
    { "Licenses", get_licenses },
    { "State", get_state },
    { "BurstBuffer", .fixed = "(null)", .ends_line = true },
    { "MaxStartDelay", .fixed = "(null)", .ends_line = true },
    { "Comment", get_comment, .ends_line = true },
};

GETTER(get_flag_names, cell_text(g_strdelimit((char *)flags_cell(reservation).text, "=", '\0')))
GETTER(get_purge_seconds, cell_count((int64_t)reservation->purge_minutes * 60))

const struct json_member reservation_members[] = {
    { "accounts", json_as_text, get_accounts },
    { "core_count", json_count, get_cores },
    { "end_time", json_as_amount, get_end },
    { "features", json_as_text, get_features },
    { "flags", json_as_words, get_flag_names },
    { "groups", json_as_text, get_groups },
    { "licenses", json_as_text, get_licenses },
    { "name", json_as_text, get_name },
    { "node_count", json_count, get_node_count },
    { "node_list", json_as_text, get_nodes },
    { "partition", json_as_text, get_partition },
    JSON_OBJECT("purge_completed", { "time", json_as_limit, get_purge_seconds }),
    { "start_time", json_as_amount, get_start },
    { "tres", json_as_text, get_tres },
    { "users", json_as_text, get_users },
    { 0 },
};

void reservation_record_append(GString *out, const Reservation *reservation, bool one_line)
{
    record_append(out, keys, G_N_ELEMENTS(keys), reservation, one_line);
}

void reservations_append(GString *out, const ClusterInfo *info, bool with_heading)
{
    static const struct field fields[] = {
        { "Name", 'n', "RESV_NAME", get_name },    { "State", 't', "STATE", get_state },
        { "Start", 's', "START_TIME", get_start }, { "End", 'e', "END_TIME", get_end },
        { "Time", 'd', "DURATION", get_duration }, { "Nodes", 'N', "NODELIST", get_nodes },
    };
    static const struct field_set set = { NULL, fields, G_N_ELEMENTS(fields) };
    if (info->n_reservations == 0) {
        g_string_append(out, with_heading ? "No reservations in the system\n" : "");
        return;
    }
    struct table_layout layout = { .style.durations = DURATION_FULL, .whole_durations = true };
    g_autoptr(Table) table =
        table_parse(&set, TABLE_LETTERS, "%#n  %.8t  %.19s  %.19e  %.11d  %N", &layout, NULL, NULL);
    for (size_t i = 0; i < info->n_reservations; i++)
        table_fit(table, info->reservations[i]);
    if (with_heading)
        table_append_heading(table, out);
    for (size_t i = 0; i < info->n_reservations; i++)
        table_append_row(table, out, info->reservations[i]);
}

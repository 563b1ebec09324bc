/* The reservations and licences that a pending job waits for. */
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "cmd/why/why.h"
#include "model/job.h"
#include "model/license.h"

static void reservation_print(const char *label, const Reservation *reservation)
{
    why_line(label, "reservation %s has %s from %s until %s", reservation->name,
             *reservation->nodes ? reservation->nodes : reservation->licenses,
             why_date(reservation->start_time), why_date(reservation->end_time));
}

static bool reservation_matters(const Reservation *reservation, const Job *job, GStrv own)
{
    bool is_own = g_strv_contains((const char *const *)own, reservation->name);
    if (job->reason == JOB__REASON__Reservation)
        return is_own;
    if (is_own || (job_outlook(job)->expected_start &&
                   reservation->start_time >= job_outlook(job)->expected_start))
        return false;
    if (job->reason == JOB__REASON__ReservedForMaintenance)
        return reservation->flags & RESERVATION__FLAG__MAINT;
    return *(job->reason == JOB__REASON__Licenses ? reservation->licenses : reservation->nodes);
}

void why_reservations_print(const Job *job, const Shape *shape)
{
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_part(tool_client(), CLUSTER_RESERVATIONS, arena, NULL);
    g_auto(GStrv) own = g_strsplit(shape->reservation, ",", -1);
    const char *label = job->reason == JOB__REASON__Reservation ? "Awaits" : "Reserved";
    size_t count = 0; /* PrivateData may hide them. */
    for (size_t i = 0; reply && i < reply->cluster_info->n_reservations; i++) {
        const Reservation *reservation = reply->cluster_info->reservations[i];
        if (reservation_matters(reservation, job, own) && count++ < WHY_MAX_LISTED)
            reservation_print(count == 1 ? label : "", reservation);
    }
    if (count > WHY_MAX_LISTED)
        why_line("", "and %s", why_count(count - WHY_MAX_LISTED, "other reservation"));
}

void why_licenses_print(const Shape *shape)
{
    g_autoptr(Arena) arena = arena_new();
    const Reply *reply = cluster_info_fetch_part(tool_client(), CLUSTER_LICENSES, arena, NULL);
    for (size_t i = 0; reply && i < reply->cluster_info->n_licenses; i++) {
        const LicenseInfo *license = reply->cluster_info->licenses[i];
        uint64_t wanted = licenses_count(shape->licenses, license->name);
        if (!wanted)
            continue;
        why_line("Licence", "it needs %" PRIu64 " of %s; of %u, %u are in use and %u reserved",
                 wanted, license->name, license->total, license->used, license->reserved);
        why_holders_print("Blocker", (struct job_selection){ .licenses = license->name }, NULL);
    }
}

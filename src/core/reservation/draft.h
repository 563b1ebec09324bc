/* A reservation while a request changes it. */
#pragma once

#include "core/reservation/private.h"

#define LAST_MOMENT INT64_C(253402300799) /* In the year 9999. */
#define FLAGS_OF_NODES (RESERVATION__FLAG__SPEC_NODES | RESERVATION__FLAG__ALL_NODES)

/* What a request says beyond the members of the record. */
struct draft {
    struct cluster *cluster;
    struct reservation *reservation;
    Reservation *record;
    const char *user_names;      /* As in ReservationUpdate. */
    int64_t start, end, seconds; /* 0 if not given. */
    uint64_t node_count;
    bool names_nodes, wants_all_nodes, rescopes;
};

bool draft_setting_read(struct draft *draft, const Setting *setting, GError **error);

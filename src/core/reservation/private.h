/* What the files of this directory share. */
#pragma once

#include "core/reservation/reservation.h"

#define RESERVATION_RECURS                                                                         \
    (RESERVATION__FLAG__HOURLY | RESERVATION__FLAG__DAILY | RESERVATION__FLAG__WEEKDAY |           \
     RESERVATION__FLAG__WEEKEND | RESERVATION__FLAG__WEEKLY)

#define RESERVATION_HAS(reservation, flag)                                                         \
    (((reservation)->record->flags & RESERVATION__FLAG__##flag) != 0)

struct reservation {
    Reservation *record;
    struct bitmap *nodes;
    int64_t used_time; /* For PURGE_COMP: when it was last known to have a job. */
    struct reservation *next;
};

typedef struct reservation ReservationDraft;

struct calendar {
    struct reservation *first; /* The oldest. */
    uint32_t last_id;
    int64_t due; /* When one next begins or ends. */
    bool unsaved;
};

/* calendar.c */
void calendar_touch(struct cluster *cluster); /* Has it saved and looked at again. */
void calendar_add(struct cluster *cluster, struct reservation *reservation);
void reservation_end(struct cluster *cluster, struct reservation *reservation); /* Frees it. */
/* Passes over its present or next time. One that does not recur ends, and is freed. */
void reservation_skip(struct cluster *cluster, struct reservation *reservation);
/* A job that runs in it or waits for it alone, or NULL. */
struct job *reservation_job(const struct cluster *cluster, const struct reservation *reservation);
void reservation_free(struct reservation *reservation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReservationDraft, reservation_free)
/* Its first time that ends after this moment. It is from NEVER if there is none. */
struct interval reservation_window(const struct reservation *reservation, int64_t moment);
bool reservation_is_active(const struct cluster *cluster, const struct reservation *reservation);
bool reservations_coincide(const struct reservation *first, const struct reservation *second);
void reservation_nodes_set(const struct cluster *cluster, struct reservation *reservation,
                           const struct bitmap *nodes);

/* nodes.c */
/* Those of its partition that have its features. Caller frees. */
struct bitmap *reservation_scope(const struct cluster *cluster,
                                 const struct reservation *reservation, GError **error);
/* Makes its nodes `count` of those in `scope`, and keeps what it can of those that it has. */
bool reservation_nodes_choose(const struct cluster *cluster, struct reservation *reservation,
                              const struct bitmap *scope, size_t count, GError **error);
bool reservation_overlap_check(const struct cluster *cluster, const struct reservation *reservation,
                               GError **error);
bool reservation_jobs_check(const struct cluster *cluster, const struct reservation *reservation,
                            GError **error);
void reservation_nodes_replace(struct cluster *cluster, struct reservation *reservation);

/* access.c */
bool reservation_admits(const struct cluster *cluster, const struct reservation *reservation,
                        struct user_id user, const char *account);
bool reservation_is_for(const struct cluster *cluster, const struct reservation *reservation,
                        const struct actor *actor); /* In any of their accounts. */
void reservation_members_seek(const struct cluster *cluster, struct reservation *reservation);

/* licenses.c */
/*
 * 0 if they can be had throughout the bounds' period. Otherwise when to ask again, which may be
 * NEVER.
 */
int64_t licenses_wait(const struct cluster *cluster, const char *list,
                      const struct reservation *within, const struct plan_bounds *bounds);

#define RESERVATION_FOREACH(each, cluster)                                                         \
    for (struct reservation * (each) = (cluster)->calendar->first; each; (each) = (each)->next)

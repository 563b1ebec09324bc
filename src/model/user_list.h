/* Telling users apart when a uid may change hands, and lists of them, as in "4101:ada,4102". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/node.pb-c.h"

struct user_id {
    uint32_t uid;
    const char *name; /* NULL or empty if it is not known. */
};

/* The names decide if both are known, and otherwise the uids. */
bool user_id_equal(struct user_id a, struct user_id b);

/* Of struct user_id. The names point into the list, which is cut up. Caller frees. */
GArray *user_list_split(char *list);
bool user_list_holds(const char *list, struct user_id user);
/* The name that the list gives a uid, or NULL. Caller frees. */
char *user_list_name(const char *list, uint32_t uid);
char *user_list_uids(const char *list); /* The same list without its names. Caller frees. */

/* One that 0.1.0 stored has only uids. */
static inline const char *reservation_users(const Reservation *reservation)
{
    return *reservation->named_users ? reservation->named_users : reservation->users;
}

/* Each changes a string of a heap message. */
void user_list_add(char **list, struct user_id user);
void user_list_remove(char **list, struct user_id user);

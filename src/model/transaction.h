/* How an administrative change is worded. */
#pragma once

#include <glib.h>

#include "proto/accounts.pb-c.h"

/* Appends "Key=old->new" to a transaction's info, unless the two are equal. Either may be NULL. */
void transaction_info_append(GString *info, const char *key, const char *before, const char *after);
/*
 * The same for each plain field of two messages of one type, with "time_limit" as "TimeLimit".
 * Either may be NULL.
 */
void transaction_fields_append(GString *info, const void *before, const void *after);

/* A transaction as it is listed. Each text is its own. */
struct transaction_text {
    const Transaction *transaction;
    char *action; /* As in "Modify Users". */
    char *subject;
    char *info;
    char *users; /* Those whom it affects, comma-separated. */
    char *account;
};
typedef struct transaction_text TransactionText;

struct transaction_text *transaction_text_new(const Transaction *transaction); /* Borrows it. */
void transaction_text_free(struct transaction_text *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TransactionText, transaction_text_free)

char *transaction_actions_list(void); /* Every action, comma-separated. Caller frees. */

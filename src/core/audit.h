/*
 * The record of who changed what. A transaction is stored in the same commit as the round in which
 * it is recorded, so record it where the change is made, once that has succeeded.
 */
#pragma once

#include "core/cluster.h"
#include "model/transaction.h"

/* As in TRANSACTION_OF(MODIFY, PARTITIONS, name, info->str). It borrows both texts. */
#define TRANSACTION_OF(verb_name, topic_name, what, how)                                           \
    transaction_make(TRANSACTION__VERB__##verb_name, TRANSACTION__TOPIC__##topic_name, what, how)
Transaction transaction_make(Transaction__Verb verb, Transaction__Topic topic, const char *subject,
                             const char *info);

/* Copies the transaction, and adds who and when. A NULL actor is the controller itself. */
void audit_record(struct cluster *cluster, const struct actor *actor, Transaction transaction);

/* Does transaction_info_append() for each key of two lists. Either list may be NULL. */
void audit_settings_append(GString *info, const Settings *before, const Settings *after);

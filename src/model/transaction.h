/* How an administrative change is worded. */
#pragma once

#include <glib.h>

#include "proto/accounts.pb-c.h"

/* Appends "Key=old->new" to a transaction's info, unless the two are equal. Either may be NULL. */
void transaction_info_append(GString *info, const char *key, const char *before, const char *after);

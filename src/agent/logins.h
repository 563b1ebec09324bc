/* Answers pam_drover: offers each login to its user's jobs, newest first, until one takes it. */
#pragma once

#include "agent/attempt.h"

/* Borrows the table of attempts, which is by AttemptId. */
struct logins *logins_new(const struct runtime *runtime, GHashTable *attempts, GError **error);
void logins_answer_take(struct logins *logins, const Adoption *adoption);

/* drover import: Slurm's ended jobs, into history and into the usage that fair share goes by. */
#pragma once

#include "config/config.h"
#include "store/store.h"

/* Imports all of the file or nothing, and prints what it did. "-" is standard input. */
bool history_import(struct store *store, const struct config *config, const char *path,
                    GError **error);

/* Tells which kind of MPI start-up a program needs, from the libraries that it links. */
#pragma once

/*
 * "pmix", "pmi2", or NULL for any other file, or none. The program is looked for as a task with
 * this working directory and environment would look for it. It is only read, and never run.
 */
const char *mpi_detect(const char *program, const char *work_dir, char *const *environment);

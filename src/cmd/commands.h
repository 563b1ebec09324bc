/* Each command's entry point. argv[0] is the command's name, and the result its exit status. */
#pragma once

#include "cli/options.h"

int check_main(int argc, char **argv);
int compatibility_main(int argc, char **argv);
int down_main(int argc, char **argv);
int env_main(int argc, char **argv);
int init_main(int argc, char **argv);
int recover_main(int argc, char **argv);
int simulate_main(int argc, char **argv);
int store_main(int argc, char **argv);
int up_main(int argc, char **argv);
int wait_main(int argc, char **argv);
int events_main(int argc, char **argv);
int web_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int why_main(int argc, char **argv);
int seff_main(int argc, char **argv);
int sattach_main(int argc, char **argv);
int sbatch_main(int argc, char **argv);
int sbcast_main(int argc, char **argv);
int salloc_main(int argc, char **argv);
int srun_main(int argc, char **argv);
int scancel_main(int argc, char **argv);
int scontrol_main(int argc, char **argv);
int sdiag_main(int argc, char **argv);
int sinfo_main(int argc, char **argv);
int squeue_main(int argc, char **argv);
int sacct_main(int argc, char **argv);
int sstat_main(int argc, char **argv);

/* For docs/compatibility.md. */
extern const struct option_table scancel_options;
extern const struct option_table sattach_options;
extern const struct option_table sdiag_options;
extern const struct option_table sbcast_options;
extern const struct option_table seff_options;
void sstat_visit(support_visitor *visit, void *context);
int sacctmgr_main(int argc, char **argv);
int sprio_main(int argc, char **argv);
int sreport_main(int argc, char **argv);
int sshare_main(int argc, char **argv);
void sprio_visit(support_visitor *visit, void *context);
void sshare_visit(support_visitor *visit, void *context);
extern const struct option_table sacctmgr_option_table, sreport_option_table;
void sacctmgr_visit(support_visitor *visit, void *context);

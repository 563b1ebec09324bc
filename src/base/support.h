/* Every Slurm option and configuration key is in one of three classes. None is silently ignored. */
#pragma once

enum support {
    SUPPORT_WORKS,
    SUPPORT_NOT_NEEDED,  /* Accepted, since it changes no result here. Its row gives the reason. */
    SUPPORT_UNSUPPORTED, /* Refused by name. */
};

/* A row of docs/compatibility.md. Each table of options or keys can visit its rows as these. */
struct support_row {
    const char *section;
    const char *name;
    enum support support;
    const char *remark;
};

typedef void support_visitor(const struct support_row *row, void *context);

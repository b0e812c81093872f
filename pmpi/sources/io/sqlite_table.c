/*
 * SQLite makes its system calls through a table, so that they can be replaced, and compares none of
 * its pointers. Other tables are left alone. The library is often a part of the program, where no
 * symbol tells of it, so the table is known by the names in its first rows.
 */
#include "pmpi/sources/io/wrapped.h"

/* The functions that are wrapped are among so many rows. */
enum { SEARCHED_ROWS = 16 };

struct system_call_row {
    const char *name;
    void *function, *original; /* the second is set once the program has replaced the first */
};

static bool has_name(const struct system_call_row *row, const char *wanted)
{
    const char *address;
    char name[sizeof "access"];
    return safe_read_once(&row->name, &address, sizeof address) &&
           safe_read_once(address, name, strlen(wanted) + 1) &&
           memcmp(name, wanted, strlen(wanted) + 1) == 0;
}

bool sqlite_table_holds(void *const *place)
{
    const struct system_call_row *row = (const void *)(place - 1);
    for (const struct system_call_row *second = row; second > row - SEARCHED_ROWS; second--)
        if (has_name(second, "close") && has_name(second - 1, "open") &&
            has_name(second + 1, "access") && has_name(second + 2, "getcwd"))
            return !row->original;
    return false;
}

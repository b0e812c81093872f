#include "viewer/cli/memory_cap.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/spill/spill.h"
#include "trace/read/memory.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/interrupts.h"

static void put(const char *text)
{
    (void)file_write(STDERR_FILENO, text, strlen(text));
}

/* In a signal handler, perhaps on several threads. */
static void abandon(const char *folder)
{
    static atomic_flag has_spoken = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&has_spoken))
        pause();
    put(program_invocation_short_name);
    if (folder) {
        put(": cannot use a scratch file in ");
        put(folder);
        put(": set TMPDIR to a folder on a disk with room\n");
    } else {
        put(": out of memory, even with scratch files\n");
    }
    interrupts_fail();
}

void memory_cap_start(uint64_t memory, const struct team *team)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!spill_cap())
        spill_start(
            &(struct spill_request){memory ? memory : memory_available(team), cli_note, abandon});
    pthread_mutex_unlock(&lock);
}

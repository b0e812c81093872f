#include "pmpi/launcher/untraced.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pmpi/launcher/launch.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

static int open_program(const char *program)
{
    if (strchr(program, '/'))
        return open(program, O_RDONLY | O_CLOEXEC);
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        int length = strcspn(folder, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", program);
        if (access(path, X_OK) == 0)
            return open(path, O_RDONLY | O_CLOEXEC);
        folder += length + (folder[length] == ':');
    }
    return -1;
}

static bool lacks_loader(int file)
{
    ElfW(Ehdr) header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    for (int i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t at = header.e_phoff + i * sizeof segment;
        if (pread(file, &segment, sizeof segment, at) != sizeof segment ||
            segment.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static _Noreturn void watch(const char *program, int process, int listener)
{
    /* Whoever waits for the program's output or its launcher's sockets must not wait for us. */
    for (int file = 0; file < 1024; file++)
        if (file != STDERR_FILENO && file != process && file != listener)
            close(file);
    struct pollfd events[] = {{.fd = listener, .events = POLLIN},
                              {.fd = process, .events = POLLIN}};
    if (poll(events, 2, -1) > 0 && !events[0].revents)
        fprintf(stderr,
                "mpitrace: %s never called MPI through a shared library on this host, so it left "
                "no trace here\n",
                program);
    _exit(0);
}

/*
 * The launcher is replaced by the program, which may be a script, close its standard error or end
 * with _exit(). So a detached process waits until the program or a descendant calls MPI, or the
 * program ends.
 */
static void start_watcher(const char *program)
{
    char name[64];
    snprintf(name, sizeof name, "%d-%lld", getpid(), (long long)time(NULL));
    struct sockaddr_un address = launch_watcher_address(name);
    int process = syscall(SYS_pidfd_open, getpid(), 0); /* closes on exec */
    int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (process < 0 || listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address))
        return;
    setenv(LAUNCH_WATCHER_VARIABLE, name, 1);
    pid_t child = fork();
    if (child == 0) {
        if (fork() == 0)
            watch(program, process, listener);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

void untraced_explain(const char *program)
{
    int file = launch_is_first_rank() ? open_program(program) : -1;
    if (file < 0)
        return;
    if (lacks_loader(file))
        fprintf(stderr,
                "mpitrace: %s is linked statically, so it runs untraced; link it to a shared "
                "MPI library\n",
                program);
    else
        start_watcher(program);
    close(file);
}

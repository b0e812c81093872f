#include "pmpi/guest/guest.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Atomic unsigned guest_thread_count;

static const int write_signals[] = {SIGXFSZ, SIGPIPE};

/* Defined if the program has LeakSanitizer, which looks for pointers only where it is told to. */
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *start,
                                                                              size_t size);

void *guest_map(size_t size)
{
    KEEP_ERRNO;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (__lsan_register_root_region)
        __lsan_register_root_region(memory, size);
    return memory;
}

void guest_print(const char *format, ...)
{
    char line[4096] = "mpitrace: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length++] = '\n';
    sigset_t before;
    guest_block_write_signals(&before);
    (void)!write(STDERR_FILENO, line, length);
    guest_unblock_write_signals(&before);
}

int guest_file_open(struct guest_file *file, const char *path, int flags)
{
    struct stat status;
    file->descriptor = open(path, flags | O_CLOEXEC, 0666);
    /* What the program prints to a standard stream that it has closed must not land in our file. */
    if (file->descriptor >= 0 && file->descriptor <= STDERR_FILENO) {
        int standard = file->descriptor;
        file->descriptor = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(standard);
    }
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return errno;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

bool guest_file_is_open(const struct guest_file *file)
{
    struct stat status;
    return fstat(file->descriptor, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

void guest_file_close(struct guest_file *file)
{
    if (guest_file_is_open(file))
        close(file->descriptor);
    file->descriptor = -1;
}

void guest_block_write_signals(sigset_t *before)
{
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof write_signals / sizeof *write_signals; i++)
        sigaddset(&held, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

void guest_unblock_write_signals(const sigset_t *before)
{
    sigset_t ours; /* one that the program had blocked may be pending for its own reasons */
    sigemptyset(&ours);
    for (size_t i = 0; i < sizeof write_signals / sizeof *write_signals; i++)
        if (!sigismember(before, write_signals[i]))
            sigaddset(&ours, write_signals[i]);
    while (sigtimedwait(&ours, NULL, &(struct timespec){0}) > 0)
        ;
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool guest_start_thread(pthread_t *thread, void *(*run)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_setname_np(*thread, "mpitrace");
    guest_thread_count += started;
    return started;
}

void guest_join_thread(pthread_t thread)
{
    pthread_join(thread, NULL);
    guest_thread_count--;
}

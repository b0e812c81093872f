#include "pmpi/guest/guest.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Of the kernel's signal frame. Newer kernels give the size under this key, and some need more. */
enum { USUAL_FRAME_SIZE = 4096 };
#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum { MOST_OWN_THREADS = 8 };

_Atomic unsigned guest_thread_count;

static struct own_thread {
    void *(*run)(void *);
    _Atomic pid_t id;
} own_threads[MOST_OWN_THREADS];

static bool is_silent;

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

void guest_silence(void)
{
    is_silent = true;
}

void guest_print(const char *format, ...)
{
    if (is_silent)
        return;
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

/*
 * NFS writes a file's dirty pages to the server before it answers fstat(), and Lustre asks the
 * servers for its size. What the kernel has cached will do. Old kernels and sandboxes lack statx().
 * Returns the type of the file, or 0.
 */
static mode_t describe(int descriptor, struct guest_file *file, uint64_t *size)
{
    struct statx cached;
    struct stat status;
    if (syscall(SYS_statx, descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_TYPE | STATX_INO | (size ? STATX_SIZE : 0), &cached) == 0)
        status = (struct stat){.st_dev = makedev(cached.stx_dev_major, cached.stx_dev_minor),
                               .st_ino = cached.stx_ino,
                               .st_mode = cached.stx_mode,
                               .st_size = cached.stx_size};
    else if (errno == EBADF || fstat(descriptor, &status) != 0)
        return 0;
    *file = (struct guest_file){descriptor, status.st_dev, status.st_ino};
    if (size)
        *size = status.st_size;
    /* An eventfd and the like have no type. */
    return status.st_mode & S_IFMT ? status.st_mode & S_IFMT : S_IFIFO;
}

mode_t guest_file_identify(int descriptor, struct guest_file *file)
{
    return describe(descriptor, file, NULL);
}

int guest_file_open(struct guest_file *file, const char *path, int flags)
{
    file->descriptor = open(path, flags | O_CLOEXEC, 0666);
    /* What the program prints to a standard stream that it has closed must not land in our file. */
    if (file->descriptor >= 0 && file->descriptor <= STDERR_FILENO) {
        int standard = file->descriptor;
        file->descriptor = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(standard);
    }
    return file->descriptor >= 0 && describe(file->descriptor, file, NULL) ? 0 : errno;
}

bool guest_file_size(const struct guest_file *file, uint64_t *size)
{
    struct guest_file found;
    return file->descriptor >= 0 && describe(file->descriptor, &found, size) &&
           found.device == file->device && found.inode == file->inode;
}

bool guest_file_is_open(const struct guest_file *file)
{
    return guest_file_size(file, NULL);
}

int guest_file_close(struct guest_file *file)
{
    int error = guest_file_is_open(file) && close(file->descriptor) != 0 ? errno : 0;
    file->descriptor = -1;
    return error == EINTR ? 0 : error;
}

size_t guest_signal_frame_size(void)
{
    KEEP_ERRNO;
    size_t size = getauxval(AT_MINSIGSTKSZ);
    return size > USUAL_FRAME_SIZE ? size : USUAL_FRAME_SIZE;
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

static void *run_own_thread(void *argument)
{
    struct own_thread *own = argument;
    own->id = syscall(SYS_gettid);
    void *result = own->run(NULL);
    own->id = 0;
    return result;
}

bool guest_is_own_thread(pid_t id)
{
    for (size_t i = 0; i < MOST_OWN_THREADS; i++)
        if (own_threads[i].id == id)
            return true;
    return false;
}

bool guest_start_thread(pthread_t *thread, void *(*run)(void *))
{
    static _Atomic unsigned ever_started;
    unsigned place = ever_started++;
    if (place >= MOST_OWN_THREADS)
        return false;
    own_threads[place].run = run;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run_own_thread, &own_threads[place]) == 0;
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

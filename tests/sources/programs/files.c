/* files CASE...: does file I/O in the present folder. Each count that it prints is its own. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

enum { CREATE = O_RDWR | O_CREAT | O_TRUNC, MANY = 20000, THREADS = 3 };

static char data[1 << 18];
static int early;
static volatile size_t hundred = 100; /* so that fortified calls stay such */

static NOINLINE void checkpoint(void)
{
    int file = open("synchronous", CREATE | O_SYNC, 0644);
    for (int i = 0; i < 3; i++)
        REQUIRE(write(file, data, 4096) == 4096); /* the checkpoint's line */
    REQUIRE(close(file) == 0);
}

static void posix(void)
{
    char some[200];
    struct iovec parts[] = {{data, 10}, {data, 20}};
    int file = openat(AT_FDCWD, "posix", CREATE, 0644), copy = dup(file);
    long written = write(file, data, sizeof data) + pwrite(copy, data, 1000, 5) +
                   writev(file, parts, 2) + pwritev(file, parts, 2, 0) +
                   pwritev2(file, parts, 2, 0, 0);
    REQUIRE(fsync(file) == 0 && fdatasync(copy) == 0 && lseek(file, 0, SEEK_SET) == 0);
    long taken = read(file, some, hundred) + pread(file, some, hundred, sizeof data) +
                 readv(file, parts, 2) + preadv(copy, parts, 2, 1);
    close(copy);
    close(file);
    REQUIRE(write(early, data, 77) == 77);
    REQUIRE(open("missing", O_RDONLY) < 0 && errno == ENOENT);
    errno = EDOM;
    checkpoint();
    REQUIRE(errno == EDOM);
    printf("written %ld\nread %ld\n", written, taken);
}

static int print_list(FILE *stream, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int result = vfprintf(stream, format, list);
    va_end(list);
    return result;
}

/* All of the file is read, so both counts are its size. */
static void stdio(void)
{
    FILE *stream = fopen("stdio", "w+");
    for (int i = 0; i < MANY; i++)
        fprintf(stream, "%d %f %Lf %s %d %d %d %d\n", i, i / 2., i / 4.L, "x", 1, 2, 3, i);
    print_list(stream, "%e\n", 1.5);
    fputs("a line\n", stream);
    fputc('\n', stream);
    fwrite(data, 8, 1000, stream);
    fwrite_unlocked(data, 1, hundred, stream);
    for (int i = 0; i < 10000; i++)
        putc_unlocked('c', stream);
    fflush(stream);
    rewind(stream);
    for (int i = 0, first, last; i < MANY; i++) {
        double half;
        long double quarter;
        REQUIRE(fscanf(stream, "%d %lf %Lf x 1 2 3 %d\n", &first, &half, &quarter, &last) == 4);
        REQUIRE(first == i && half == i / 2. && quarter == i / 4.L && last == i);
    }
    char some[200], *line = NULL;
    size_t size;
    REQUIRE(fgets(some, hundred, stream) && getline(&line, &size, stream) > 0);
    REQUIRE(fgetc(stream) == '\n' && fread(some, 2, hundred, stream) == hundred);
    REQUIRE(ungetc(getc(stream), stream) != EOF && getc(stream) != EOF);
    REQUIRE(ungetc(getc_unlocked(stream), stream) != EOF);
    while (getc_unlocked(stream) != EOF)
        continue;
    fclose(stream);
    stream = open_memstream(&line, &size);
    fprintf(stream, "in memory %d", 1);
    fclose(stream);
    REQUIRE(freopen("printed", "w", stdout));
    printf("%d\n", 12345);
    puts("text");
    putchar('c');
    fflush(stdout);
    dprintf(fileno(stdout), "%f", 1.0);
}

/* Each number is a file's first, and is then written to as something else. */
static void reuse(void)
{
    for (int way = 0; way < 3; way++) {
        int file = open("file", O_WRONLY | O_CREAT | O_APPEND, 0644), ends[2];
        REQUIRE(write(file, data, 1) == 1);
        if (way == 0)
            close(file);
        else if (way == 1)
            syscall(SYS_close, file);
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        REQUIRE(way == 2 ? dup2(ends[0], file) == file : ends[0] == file);
        REQUIRE(write(file, data, 100) == 100 && read(ends[1], data, 100) == 100);
    }
    REQUIRE(read(open("/proc/self/stat", O_RDONLY), data, 10) == 10);
    MPI_File shared;
    MPI_File_open(MPI_COMM_SELF, "mpi", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &shared);
    MPI_File_write(shared, data, 500, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    pid_t child = fork();
    if (child == 0)
        _exit(write(open("child", CREATE, 0644), data, 5) != 5);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void steps(void)
{
    FILE *streams[] = {fopen("first", "w"), fopen("second", "w")};
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < MANY; i++) {
            fwrite(data, 1, 8, streams[0]);
            fwrite(data, 1, i % 2 ? 3 : 40, streams[1]);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void many_files(void)
{
    for (int i = 0; i < 1500; i++) {
        char name[20];
        snprintf(name, sizeof name, "file.%d", i);
        int file = creat(name, 0644);
        REQUIRE(write(file, data, 3) == 3 && close(file) == 0 && unlink(name) == 0);
    }
}

static pthread_barrier_t have_written;

static void *write_and_stay(void *stays)
{
    FILE *own = fopen("threads", "a");
    for (int i = 0; i < MANY; i++)
        fwrite(data, 1, 5, own);
    pthread_barrier_wait(&have_written);
    if (stays == (void *)1)
        REQUIRE(read(STDIN_FILENO, data, 1) < 0);
    while (stays)
        pause();
    return NULL;
}

static void *read_input(void *unused)
{
    pthread_barrier_wait(&have_written);
    REQUIRE(read(STDIN_FILENO, data, 1) < 0);
    return unused;
}

static void make_input_silent(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
}

static void threads(void)
{
    pthread_t writers[THREADS], reader;
    make_input_silent();
    pthread_barrier_init(&have_written, NULL, THREADS + 2);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&writers[i], NULL, write_and_stay, (void *)i);
    pthread_create(&reader, NULL, read_input, NULL);
    pthread_barrier_wait(&have_written);
    pthread_join(writers[0], NULL);
    pthread_cancel(reader);
    pthread_join(reader, NULL);
}

static atomic_long written_so_far;

static void *write_for_ever(void *stream)
{
    for (;; written_so_far++)
        REQUIRE(fwrite(data, 1, 1, stream) == 1);
}

/* The thread goes on through MPI_Finalize, on the least stack that there is. */
static void busy(void)
{
    pthread_t writer;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    REQUIRE(pthread_create(&writer, &attributes, write_for_ever, fopen("busy", "w")) == 0);
    while (written_so_far < MANY)
        usleep(100);
    printf("%ld\n", written_so_far);
}

static void team(void)
{
    FILE *stream = fopen("team", "w");
    for (int step = 0; step < MANY; step += 100) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(2)
#endif
        for (int i = 0; i < 200; i++)
            fprintf(stream, "%d\n", step + i);
    }
    fclose(stream);
}

static int handlers_file;
static volatile sig_atomic_t handled;
static sigjmp_buf timed_out;

static void write_in_handler(int signal)
{
    if (write(handlers_file, &signal, 1) != 1)
        _exit(1);
    handled++;
}

static void jump_out(int signal)
{
    siglongjmp(timed_out, signal);
}

static void signals(void)
{
    FILE *stream = fopen("main", "w");
    handlers_file = creat("handler", 0644);
    signal(SIGALRM, write_in_handler);
    raise(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int i = 0; handled < 40; i++) {
        fwrite(data, 1, 2, stream);
        if (i % 512 == 0)
            MPI_Barrier(MPI_COMM_SELF);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    make_input_silent();
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(timed_out, 1)) {
        ualarm(20000, 0);
        REQUIRE(read(STDIN_FILENO, data, 1) < 0);
    }
    checkpoint();
}

static void *kill_soon(void *main_thread)
{
    char path[64], state[200];
    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", (long)main_thread);
    for (long call = -1, argument = -1; call != SYS_read || argument != 0; usleep(10000)) {
        FILE *stream = fopen(path, "r");
        if (!stream) { /* a sandbox */
            sleep(2);
            break;
        }
        if (fgets(state, sizeof state, stream))
            sscanf(state, "%ld %li", &call, &argument);
        fclose(stream);
    }
    raise(SIGKILL);
    return NULL;
}

static void stuck(void)
{
    pthread_t killer;
    make_input_silent();
    checkpoint();
    pthread_create(&killer, NULL, kill_soon, (void *)syscall(SYS_gettid));
    REQUIRE(read(STDIN_FILENO, data, 1) < 0); /* the stuck line */
}

static void killed_after(void)
{
    FILE *stream = fopen("file", "w");
    for (int i = 0; i < MANY; i++)
        fwrite(data, 1, 8, stream);
    REQUIRE(open("/dev/null", O_RDONLY) >= 0);
    raise(SIGKILL);
}

static const void *dynamic_entry(int tag)
{
    const Elf64_Dyn *entry = _DYNAMIC;
    while (entry->d_tag != tag)
        entry++;
    return (const void *)entry->d_un.d_ptr;
}

/* Prints whose `write` the program calls. */
static void binding(void)
{
    const Elf64_Sym *symbols = dynamic_entry(DT_SYMTAB);
    const char *names = dynamic_entry(DT_STRTAB);
    const Elf64_Rela *slot = dynamic_entry(DT_JMPREL);
    while (strcmp(names + symbols[ELF64_R_SYM(slot->r_info)].st_name, "write") != 0)
        slot++;
    Dl_info program, object;
    REQUIRE(write(STDOUT_FILENO, "", 0) == 0 && dladdr(symbols, &program));
    REQUIRE(dladdr(*(void **)((char *)program.dli_fbase + slot->r_offset), &object));
    printf("%s\n", basename(object.dli_fname));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"posix", posix},     {"stdio", stdio},         {"reuse", reuse},
                 {"steps", steps},     {"many", many_files},     {"threads", threads},
                 {"signals", signals}, {"killed", killed_after}, {"stuck", stuck},
                 {"team", team},       {"binding", binding},     {"busy", busy}};
    int provided;
    early = creat("early", 0644);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    for (char **name = argv + 1; *name; name++)
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (strcmp(*name, cases[i].name) == 0)
                cases[i].run();
    MPI_Finalize();
    return 0;
}

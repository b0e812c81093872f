/* NVTX's ranges. With NVTX_LIBRARY it uses libnvToolsExt, and else the headers of version 3. */
#ifdef NVTX_LIBRARY
#include <nvToolsExt.h>
#else
#include <nvtx3/nvToolsExt.h>
#endif
#include <dlfcn.h>
#include <errno.h>
#include <mpitrace.h>
#include <pthread.h>
#include <sys/wait.h>

#include "work.h"

static nvtxEventAttributes_t event_of(int type, const void *message)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .color = 0xff00ff00,
                                   .messageType = type,
                                   .message.ascii = message};
}

static void push_in(nvtxDomainHandle_t domain, int type, const void *message)
{
    nvtxEventAttributes_t event = event_of(type, message);
    nvtxDomainRangePushEx(domain, &event);
}

static void visit(const char *name)
{
    nvtxRangePushA(name);
    nvtxRangePop();
}

static void on_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    pthread_join(thread, NULL);
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void *work_and_leave_open(void *unused)
{
    nvtxRangePop();
    visit("worker");
    nvtxRangePushA("left open");
    return unused;
}

static void add_in_a_range(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    visit("inside MPI");
}

static void forms(void)
{
    errno = EDOM;
    int level = nvtxRangePushA("bytes");
    MPI_Barrier(MPI_COMM_WORLD);
    errno = EDOM;
    nvtxRangePushW(L"wide \u00e9\u20ac\U0001f600");
    printf("levels: %d %d, errno %d\n", level, nvtxRangePop(), errno);
    nvtxRangePop();

    nvtxEventAttributes_t event = event_of(NVTX_MESSAGE_TYPE_ASCII, "event");
    nvtxRangePushEx(&event);
    nvtxMarkEx(&event);
    nvtxMarkA("mark");
    nvtxMarkW(L"mark");
    nvtxRangeEnd(nvtxRangeStartEx(&event));
    nvtxRangeEnd(nvtxRangeStartA("started"));
    nvtxRangeEnd(nvtxRangeStartW(L"started"));
    nvtxRangePop();

    char text[] = "registered";
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxStringHandle_t handle = nvtxDomainRegisterStringA(domain, text);
    text[0] = '!';
    push_in(domain, NVTX_MESSAGE_TYPE_REGISTERED, handle);
    nvtxDomainMarkEx(domain, &event);
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
    nvtxDomainRangePop(nvtxDomainCreateW(L"solver"));
    push_in(NULL, NVTX_MESSAGE_TYPE_REGISTERED, nvtxDomainRegisterStringW(NULL, L"registered"));
    nvtxRangePop();
    nvtxDomainRangePop(domain); /* one too many */
    nvtxDomainDestroy(domain);

    on_thread(work_and_leave_open, NULL);
    MPI_Op add;
    MPI_Op_create(add_in_a_range, 1, &add);
    MPI_Reduce_local(&level, &(int){0}, 1, MPI_INT, add);
    if (fork() == 0) {
        visit("child");
        _exit(0);
    }
    wait(NULL);
}

static void odd_names(void)
{
    char name[1000] = {0};
    visit(memset(name, 'x', sizeof name - 1));
    visit("<b>\"%s\n\xff");
    visit("MPI_Send");
    visit("");
    visit(NULL);
    nvtxRangePushEx(NULL);
    nvtxRangePop();
    push_in(NULL, 77, "of an unknown type");
    nvtxRangePop();
    nvtxRangePushW((const wchar_t[]){0xd800, -1, 0});
    nvtxRangePop();
    nvtxRangeEnd(0);
    nvtxRangeEnd(123456);
}

/* Each barrier is in just the ranges that are open. */
static void overlap(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("d");
    nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartA("second");
    nvtxRangeEnd(first);
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxRangeEnd(second);

    nvtxRangePushA("default");
    push_in(domain, NVTX_MESSAGE_TYPE_ASCII, "other");
    mpitrace_region_begin("marker");
    nvtxRangePop();
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxRangePushA("late");
    mpitrace_region_end("marker");
    nvtxDomainRangePop(domain);
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxRangePop();

    double began = MPI_Wtime();
    nvtxRangeId_t passed = nvtxRangeStartA("passed");
    usleep(20000);
    on_thread(end_range, &passed);
    printf("passed %f\n", MPI_Wtime() - began);
    usleep(100000);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Begins and ends at random, and prints what is open at each barrier. */
static void chaos(void)
{
    nvtxDomainHandle_t domains[] = {NULL, nvtxDomainCreateA("d")};
    nvtxRangeId_t ids[4] = {0};
    int depths[2] = {0}, is_marked = 0;
    srand(1);
    for (int i = 0; i < 2000; i++) {
        int which = rand() % 4, stack = which % 2, action = rand() % 5;
        if (action == 0 && depths[stack] < 5) {
            push_in(domains[stack], NVTX_MESSAGE_TYPE_ASCII, (char[]){'0' + depths[stack]++, 0});
        } else if (action == 1 && depths[stack]) {
            depths[stack]--;
            nvtxDomainRangePop(domains[stack]);
        } else if (action == 2 && !ids[which]) {
            ids[which] = nvtxRangeStartA((char[]){'a' + which, 0});
        } else if (action == 2) {
            stack ? on_thread(end_range, &ids[which]) : nvtxRangeEnd(ids[which]);
            ids[which] = 0;
        } else if (action == 3) {
            (is_marked ^= 1) ? mpitrace_region_begin("m") : mpitrace_region_end("m");
        } else if (action == 4) {
            printf("open: all%s", is_marked ? " m" : "");
            for (int k = 0; k < depths[0] + depths[1]; k++)
                printf(k < depths[0] ? " %d" : " d:%d", k < depths[0] ? k : k - depths[0]);
            for (int k = 0; k < 4; k++)
                if (ids[k])
                    printf(" %c", 'a' + k);
            puts("");
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }
}

/* The library has a copy of NVTX of its own, and is gone when its range ends. */
static void plugin(const char *path)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(library, "annotate"))();
        dlclose(library);
        nvtxRangePop();
    }
}

static void paused(void)
{
    nvtxRangePushA("before");
    MPI_Pcontrol(0);
    visit("in the pause");
    nvtxRangePushA("begun in the pause");
    MPI_Pcontrol(1);
    nvtxRangePop();
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxRangePop();
}

static void *use_new_names(void *stack)
{
    nvtxRangeId_t id = nvtxRangeStartW(L"new");
    push_in(nvtxDomainCreateW(L"new domain"), NVTX_MESSAGE_TYPE_UNICODE, L"newer");
    nvtxRangeEnd(id);
    const char *deepest = stack;
    while (*deepest == 'U')
        deepest++;
    printf("stack %td\n", (char *)__builtin_frame_address(0) - deepest);
    return NULL;
}

static void small_stack(void)
{
    static _Alignas(4096) char stack[1 << 18];
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memset(stack, 'U', sizeof stack), sizeof stack);
    pthread_create(&thread, &attributes, use_new_names, stack);
    pthread_join(thread, NULL);
}

static void many(void)
{
    char name[32];
    for (int i = 0; i < 50000; i++) {
        visit("tiny");
        snprintf(name, sizeof name, "step %d", i);
        visit(name);
    }
    visit("step ");
    nvtxRangeId_t ids[100];
    for (int i = 0; i < 100; i++)
        ids[i] = nvtxRangeStartA("in flight");
    for (int i = 100; i--;)
        nvtxRangeEnd(ids[i]);
    nvtxRangePushA("outer");
    for (int i = 0; i < 300; i++)
        nvtxRangePushA("deep");
    for (int i = 0; i < 300; i++)
        nvtxRangePop();
    MPI_Barrier(MPI_COMM_WORLD);
    nvtxRangePop();
}

static void distinct(void)
{
    for (int i = 0; i < 50000; i++)
        visit((char[]){'a' + i % 26, 'a' + i / 26 % 26, 'a' + i / 676 % 26, 'a' + i / 17576, 0});
}

#ifdef _OPENMP
static void openmp(void)
{
    nvtxRangeId_t around = nvtxRangeStartA("around");
#pragma omp parallel num_threads(2)
    {
        nvtxRangePushA("part");
        usleep(2000);
        nvtxRangePop();
#pragma omp master
        nvtxRangeEnd(around);
        nvtxRangePushA("left open");
    }
    nvtxRangePop();
    MPI_Barrier(MPI_COMM_WORLD);
}
#endif

static void at_exit(void)
{
    visit("at exit");
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "late") != 0) {
        nvtxRangeId_t gone = nvtxRangeStartA("ended by another thread");
        visit("ended before MPI");
        nvtxRangePushA("all");
        on_thread(end_range, &gone);
    }
    atexit(at_exit);
    if (strcmp(argv[1], "no-mpi") == 0)
        return printf("%d\n", nvtxRangePop()) < 0;
    MPI_Init(&argc, &argv);
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "late") == 0)
            nvtxRangePushA("all");
        else if (strcmp(*word, "forms") == 0)
            forms();
        else if (strcmp(*word, "odd") == 0)
            odd_names();
        else if (strcmp(*word, "overlap") == 0)
            overlap();
        else if (strcmp(*word, "chaos") == 0)
            chaos();
        else if (strcmp(*word, "paused") == 0)
            paused();
        else if (strcmp(*word, "small-stack") == 0)
            small_stack();
        else if (strcmp(*word, "many") == 0)
            many();
        else if (strcmp(*word, "distinct") == 0)
            distinct();
#ifdef _OPENMP
        else if (strcmp(*word, "openmp") == 0)
            openmp();
#endif
        else
            plugin(*word);
    }
    finish();
    nvtxRangePop();
}

// What the recorder needs of libc, Python and CUPTI on 64-bit Linux. It is built with none of their headers.

typedef unsigned long word;
typedef unsigned int u32;
typedef unsigned char u8;

#define EXPORT __attribute__((visibility("default")))
#define IMPORT extern __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND 1000000ul

typedef struct { word state[8]; } mutex;
struct timespec { long seconds, nanoseconds; };
struct program_header { u32 type, flags; word offset, address, physical, file_size, size, alignment; };
struct library { word base; const char *path; const struct program_header *headers; unsigned short count; };
struct bytes { word start, stop; };

enum { CLOCK_REALTIME = 0, CLOCK_MONOTONIC = 1, RTLD_NOW = 2, PT_LOAD = 1, LINE_BUFFERED = 1 };
enum { O_RDWR = 2, O_CREAT = 0x40, O_CLOEXEC = 0x80000, READ_AND_WRITE = 3 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_ANONYMOUS = 0x20, MAP_POPULATE = 0x8000 };

IMPORT void *memcpy(void *, const void *, word), *memset(void *, int, word), *calloc(word, word), free(void *);
IMPORT word strlen(const char *);
IMPORT int strcmp(const char *, const char *), strncmp(const char *, const char *, word);
IMPORT char *strstr(const char *, const char *), *strdup(const char *), *getenv(const char *);
IMPORT int snprintf(char *, word, const char *, ...), atoi(const char *);
IMPORT int setenv(const char *, const char *, int), unsetenv(const char *), setvbuf(void *, char *, int, word);
IMPORT int open(const char *, int, ...), close(int), posix_fallocate(int, long, long), munmap(void *, word);
IMPORT void *mmap(void *, word, int, int, int, long), *stdout, _exit(int);
IMPORT int access(const char *, int), *__errno_location(void);
IMPORT void *dlopen(const char *, int), *dlsym(void *, const char *);
IMPORT int dl_iterate_phdr(int (*)(const struct library *, word, void *), void *), backtrace(void **, int);
IMPORT int pthread_mutex_lock(mutex *), pthread_mutex_unlock(mutex *), pthread_getname_np(word, char *, word);
IMPORT int pthread_create(word *, void *, void *(*)(void *), void *);
IMPORT word pthread_self(void);
IMPORT int __cxa_atexit(void (*)(void), void *, void *), __register_atfork(void *, void *, void *, void *);

// Null in a program that isn't Python.
#define PYTHON IMPORT __attribute__((weak))
PYTHON word *PyGILState_GetThisThreadState(void), PyCode_Type;
PYTHON long PyUnicode_GetLength(word);
PYTHON u32 PyUnicode_ReadChar(word, long);
PYTHON int PyCode_Addr2Location(word, int, int *, int *, int *, int *);
PYTHON int PyBytes_AsStringAndSize(void *, char **, long *);
PYTHON void *PyCFunction_NewEx(void *, void *, void *), Py_IncRef(void *);

enum { DRIVER_CALLS = 1, RUNTIME_CALLS = 2 };
struct callback_data {
    int is_exit;
    const char *function;
    const u8 *parameters;
    const int *status;
    const char *symbol;
    word context;
    u32 context_id;
    word *unused;
    u32 correlation;
};

#define CUPTI(X) \
    X(Subscribe) X(Unsubscribe) X(EnableCallback) X(EnableDomain) X(GetCallbackName) X(ActivityEnable) \
    X(ActivityDisable) X(ActivityFlushAll) X(ActivityGetNextRecord) X(ActivityRegisterCallbacks) \
    X(ActivityRegisterTimestampCallback)
#define DRIVER(X) \
    X(CtxGetDevice) X(DeviceGetName) X(DeviceGetAttribute) X(FuncGetParamInfo) X(KernelGetParamInfo) \
    X(MemHostRegister_v2) X(MemHostGetDevicePointer_v2)
#define MEMBER(name) int (*name)();
static struct { CUPTI(MEMBER) } cupti;
static struct { DRIVER(MEMBER) } driver;

// libc's own, since native.h puts others in their place.
static void *libc;
static int (*real_clock_gettime)(int, struct timespec *), (*real_nanosleep)(const struct timespec *, void *);

static void find_libc(void) {
    libc = dlopen("libc.so.6", RTLD_NOW);
    real_nanosleep = dlsym(libc, "nanosleep");
    real_clock_gettime = dlsym(libc, "clock_gettime");
}

static word read_clock(int clock) {
    struct timespec time;
    real_clock_gettime(clock, &time);
    return time.seconds * 1000 * MILLISECOND + time.nanoseconds;
}

// As time.perf_counter_ns().
static word now(void) { return read_clock(CLOCK_MONOTONIC); }
static void pause_for(word nanoseconds) { real_nanosleep(&(struct timespec){0, nanoseconds}, 0); }
static int holds(struct bytes some, word address) { return some.start <= address && address < some.stop; }
static word mixed(word hash, word more) { return (hash ^ more) * 0x9E3779B97F4A7C15 + (hash >> 29); }

static void start_thread(void *(*run)(void *)) {
    word thread;
    pthread_create(&thread, 0, run, 0);
}

// A hash table that only grows. A key is never 0.
struct table { mutex lock; word size, used; struct entry { word key, value; } *entries; };

static struct entry *entry_for(const struct table *table, word key) {
    word at = mixed(key, 0) >> 20;
    while (table->entries[at % table->size].key && table->entries[at % table->size].key != key) at++;
    return &table->entries[at % table->size];
}

// Returns 0 if there is none.
static word look_up(struct table *table, word key) {
    pthread_mutex_lock(&table->lock);
    word value = table->size ? entry_for(table, key)->value : 0;
    pthread_mutex_unlock(&table->lock);
    return value;
}

static word store(struct table *table, word key, word value) {
    pthread_mutex_lock(&table->lock);
    if (2 * table->used >= table->size) {
        struct entry *old = table->entries;
        word count = table->size;
        table->entries = calloc(table->size = count ? 2 * count : 256, sizeof *old);
        while (count--)
            if (old[count].key) *entry_for(table, old[count].key) = old[count];
        free(old);
    }
    struct entry *entry = entry_for(table, key);
    table->used += !entry->key;
    *entry = (struct entry){key, value};
    pthread_mutex_unlock(&table->lock);
    return value;
}

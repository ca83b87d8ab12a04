// The recorder: writes a program's calls to CUDA's driver into the journal, whichever library makes them.
// __init__.py is its interface.
//
// It is C because CUPTI calls back from inside the driver, on any thread and whoever holds the GIL. Python
// there could deadlock a correct program, and would slow a long one.

#include "system.h"

#include "generated.h"

#include "journal.h"
#include "sites.h"

#include "watches.h"

#include "activity.h"
#include "calls.h"
#include "native.h"
#include "ranges.h"

#include "kit.h"

enum { MISSING_FUNCTION = -1 };

static void *subscriber;

// A forked child shares the journal's memory, but not its position.
static void stop_in_child(void) {
    is_open = is_recording = 0;
    if (is_guarding) guard.stop();
}

static word real_time(void) { return read_clock(CLOCK_REALTIME); }

// Returns 0, or CUPTI's status. The journal goes on in the file numbered `first_segment`.
EXPORT int recorder_start(const char *run_folder, int first_segment, const char *cupti_path, const char *guard) {
    find_libc();
    void *library = dlopen(cupti_path, RTLD_NOW);
#define FIND_IN_CUPTI(name) if (!library || !(cupti.name = dlsym(library, "cupti" #name))) return MISSING_FUNCTION;
    CUPTI(FIND_IN_CUPTI)
    int status = cupti.Subscribe(&subscriber, on_call, (void *)0);
    if (status) return status;
    // With the journal's clock, so that the GPU's times can be set beside the host's.
    status = cupti.ActivityRegisterTimestampCallback(now);
    if (!status) status = cupti.ActivityRegisterCallbacks(lend_buffer, take_buffer);
    for (word at = 0; !status && at < LENGTH(activity_kinds); at++) status = cupti.ActivityEnable(activity_kinds[at]);
    if (status) return cupti.Unsubscribe(subscriber), status;
    folder = strdup(run_folder), guard_path = guard ? strdup(guard) : 0;
    segment.number = first_segment;
    control = map_file("control", CONTROL_BYTES);
    is_open = is_recording = 1;
    thread_number();
    __register_atfork(0, 0, stop_in_child, 0);
    intercept_calls(subscriber);
    start_thread(report_progress);
    return 0;
}

// Leaves CUPTI as it was found, for another profiler.
EXPORT void recorder_release(void) {
    if (!is_recording) return;
    recorder_await_spans();
    cupti.ActivityFlushAll(1);
    is_recording = 0;
    stop_watching();
    for (word at = 0; at < LENGTH(activity_kinds); at++) cupti.ActivityDisable(activity_kinds[at]);
    cupti.ActivityRegisterTimestampCallback(real_time);
    cupti.Unsubscribe(subscriber);
}

EXPORT void recorder_close(void) {
    is_open = is_recording = 0;
    stop_watching();
}

EXPORT int recorder_thread(void) { return thread_number(); }
EXPORT void recorder_want_arguments(void) { wants_arguments = 1; }

EXPORT void recorder_watch_nothing(void) {
    is_watching_off = 1;
    stop_watching();
}

static void *append_bytes(void *self, void *bytes) {
    char *start;
    long size;
    if (PyBytes_AsStringAndSize(bytes, &start, &size)) return 0;
    append(start, size);
    this_thread.in_wrapped_launch = !strncmp(start, "[\"LaunchEnter", 13);
    return Py_IncRef(bytes), bytes;
}

// A built-in function, which is several times as quick to call as one of ctypes.
EXPORT void *recorder_appender(void) {
    enum { ONE_ARGUMENT = 8 };
    static struct { const char *name; void *function; int flags; const char *help; } definition = {
        "append", append_bytes, ONE_ARGUMENT};
    return PyCFunction_NewEx(&definition, 0, 0);
}

// Takes a variable that worker/gpu/native.py set, so that the program and its children don't see it.
static const char *take_variable(const char *name) {
    const char *value = getenv(name);
    if (value) value = strdup(value);
    unsetenv(name);
    return value;
}

__attribute__((constructor)) static void start_if_preloaded(void) {
    const char *run_folder = take_variable("CUDALAB_RECORDER_FOLDER");
    if (!run_folder) return;
    const char *preloaded = take_variable("CUDALAB_RECORDER_PRELOAD");
    preloaded ? setenv("LD_PRELOAD", preloaded, 1) : unsetenv("LD_PRELOAD");
    is_native = wants_arguments = 1;
    dl_iterate_phdr(note_library, 0);
    // The first one loads a library, which a signal handler must not.
    backtrace(&(void *){0}, 1);
    // Or a kill would lose what it has printed.
    setvbuf(stdout, 0, LINE_BUFFERED, 0);
    if (take_variable("CUDALAB_RECORDER_FUSE"))
        fuse_page = mmap((void *)FUSE_ADDRESS, PAGE, READ_AND_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int first_segment = atoi(take_variable("CUDALAB_RECORDER_SEGMENT"));
    const char *cupti_path = take_variable("CUDALAB_RECORDER_CUPTI"), *guard = take_variable("CUDALAB_RECORDER_GUARD");
    int status = recorder_start(run_folder, first_segment, cupti_path, guard);
    if (status || (fuse_page && (word)fuse_page != FUSE_ADDRESS)) {
        folder = run_folder, segment.number += is_open ? 0 : first_segment, is_open = 1;
        write_text("Refused", status ? CUPTI_REFUSED : "The fuse's address is taken. Try --no-fuse.");
        _exit(CANNOT_RUN);
    }
    // Before the driver starts its threads, so that they can't block the guard's signals.
    if (guard) start_guard();
    renew_lease(NO_DEADLINE_MS);
    start_thread(keep_lease);
    __cxa_atexit(finish, 0, 0);
    if (take_variable("CUDALAB_RECORDER_STARTS_DRIVER")) start_driver();
}

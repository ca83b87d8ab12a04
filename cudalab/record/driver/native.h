// What the worker does for a Python program, done here for one that has taken the worker's place: the fuse's
// lease, the end of the run, and reads of the clock. worker/gpu/lease_renewer.py has the reasons.

static volatile u32 *fuse_page;
static mutex ending;
// When the last lease runs out.
static volatile word expiry;

static void renew_lease(word ms) {
    static u32 renewals;
    if (ms > LONGEST_LEASE_MS) ms = LONGEST_LEASE_MS;
    if (fuse_page) fuse_page[LEASE_OFFSET / 4] = ms << LEASE_COUNTER_BITS | ++renewals % (1 << LEASE_COUNTER_BITS);
}

static void end_if_cut(void) {
    if (!is_native || !(control[CUT] || (fuse_page && fuse_page[BLOWN_OFFSET / 4]))) return;
    pthread_mutex_lock(&ending);
    struct line line;
    if (!control[CUT]) {
        control[CUT] = 1;
        begin(&line, "Cut"), put_number(&line, expiry < now() ? expiry : now()), put(&line, "null,"), write_line(&line);
    }
    renew_lease(0);
    pause_for(TIME_TO_BLOW_MS * MILLISECOND);
    begin(&line, "Blown"), put(&line, "null,[");
    for (int slot = 0; fuse_page && slot < PAGE - SLOTS_OFFSET && line.end < line.text + LONGEST_TEXT; slot++)
        if (((volatile u8 *)fuse_page)[SLOTS_OFFSET + slot]) put_number(&line, slot);
    close_list(&line), write_line(&line);
    recorder_flush_spans();
    _exit(1);
}

static void *keep_lease(void *unused) {
    for (;; pause_for(10 * MILLISECOND)) {
        end_if_cut();
        long left = control[DEADLINE] ? (control[DEADLINE] - (long)now()) / (long)MILLISECOND + GRACE_MS : NO_DEADLINE_MS;
        if (left < 0) left = 0;
        expiry = now() + left * MILLISECOND;
        pthread_mutex_lock(&ending);
        renew_lease(left);
        pthread_mutex_unlock(&ending);
    }
}

static void finish(void) {
    if (!is_open) return;
    recorder_await_spans();
    end_if_cut();
    pthread_mutex_lock(&ending);
    struct line line;
    begin(&line, "Finished"), put_number(&line, now()), write_line(&line);
    recorder_flush_spans();
    renew_lease(0);
    is_open = is_recording = 0;
    if (is_guarding) guard.stop();
}

// The kernels were built with the page's address, which must be the same on the device.
static void map_fuse_page(void) {
    enum { PORTABLE_AND_MAPPED = 3 };
    word on_device = 0;
    driver.MemHostRegister_v2(fuse_page, (word)PAGE, PORTABLE_AND_MAPPED);
    if (driver.MemHostGetDevicePointer_v2(&on_device, fuse_page, 0) || on_device == (word)fuse_page) return;
    write_text("Refused", "This GPU can't map the fuse where the kernels expect it. Try --no-fuse.");
    _exit(CANNOT_RUN);
}

static void describe_device(void) {
    enum { MULTIPROCESSORS = 16, THREADS_PER_MULTIPROCESSOR = 39 };
    int device = 0, multiprocessors = 0, threads = 0;
    char name[256] = "";
    driver.CtxGetDevice(&device);
    driver.DeviceGetName(name, (int)sizeof name, device);
    driver.DeviceGetAttribute(&multiprocessors, MULTIPROCESSORS, device);
    driver.DeviceGetAttribute(&threads, THREADS_PER_MULTIPROCESSOR, device);
    struct line line;
    begin(&line, "DeviceFound"), put_name(&line, name), put_number(&line, multiprocessors), put_number(&line, threads);
    put(&line, "[");
    for (word at = 0; at < LENGTH(variables); at++)
        getenv(variables[at]) ? put_name(&line, getenv(variables[at])) : put(&line, "null,");
    close_list(&line), write_line(&line);
}

// For a call that CUPTI doesn't tell of.
static void begin_unseen(const char *function, const char *name, const char *action, int site) {
    struct line line;
    begin_call(&line, "ApiEnter", site), put_name(&line, function), put_name(&line, name);
    put_name(&line, action), write_line(&line);
}

static void end_unseen(void) {
    struct line line;
    begin(&line, "ApiExit"), put_number(&line, thread_number()), put_number(&line, now()), write_line(&line);
}

// The runtime does this unseen, and its tenths of a second would count as the program's.
static void start_driver(void) {
    int (*init)(u32) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    begin_unseen("cuInit", "cuInit", "other", NO_SITE);
    this_thread.in_own_call = 1;
    if (init) init(0);
    this_thread.in_own_call = 0;
    end_unseen();
}

// The first call in a context comes after the runtime has started, and before any capture.
static void enter_context(const struct callback_data *call) {
    static struct table seen;
    static __thread u32 last;
    static mutex lock;
    if (last == call->context_id + 1) return;
    last = call->context_id + 1;
    pthread_mutex_lock(&lock);
    this_thread.in_own_call = 1;
    // Our own setting up is no part of the program's running time.
    int is_start_up = is_native && !seen.used;
    if (is_start_up) begin_unseen("cuInit", "cuInit", "other", NO_SITE);
    if (!seen.used) {
        void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define FIND_IN_DRIVER(name) driver.name = dlsym(library, "cu" #name);
        DRIVER(FIND_IN_DRIVER)
        describe_device();
        if (is_native) dl_iterate_phdr(note_library, 0);
        // Registered after the runtime's own, so it runs while the context is still there.
        if (is_native) __cxa_atexit(finish, 0, 0);
    }
    if (!look_up(&seen, last) && fuse_page) map_fuse_page();
    store(&seen, last, 1);
    if (is_start_up) end_unseen();
    this_thread.in_own_call = 0;
    pthread_mutex_unlock(&lock);
}

static int is_programs(void *caller) {
    if (!real_clock_gettime) find_libc();
    return is_native && is_recording && !this_thread.in_call && holds(program_code, (word)caller);
}

static void note_clock(const char *name, void *caller) {
    static __thread word last_time, last_count;
    static __thread void *last_caller;
    if (!is_programs(caller)) return;
    // A loop that does nothing but read it would fill the disk.
    if (caller == last_caller && segment.used == last_count && now() - last_time < MILLISECOND) return;
    struct line line;
    begin_call(&line, "Instant", recorder_site()), put_name(&line, "clock"), put_name(&line, name), write_line(&line);
    last_caller = caller, last_count = segment.used, last_time = now();
}

#define CALLER __builtin_return_address(0)

EXPORT long _ZNSt6chrono3_V212steady_clock3nowEv(void) {
    note_clock("steady_clock::now", CALLER);
    return now();
}

EXPORT long _ZNSt6chrono3_V212system_clock3nowEv(void) {
    note_clock("system_clock::now", CALLER);
    return read_clock(CLOCK_REALTIME);
}

EXPORT int clock_gettime(int clock, struct timespec *time) {
    note_clock("clock_gettime", CALLER);
    return real_clock_gettime(clock, time);
}

EXPORT int gettimeofday(long *time, void *zone) {
    static int (*real)(long *, void *);
    note_clock("gettimeofday", CALLER);
    if (!real) real = dlsym(libc, "gettimeofday");
    return real(time, zone);
}

static int sleep_as(const char *action, const char *name, const struct timespec *length, void *left) {
    begin_unseen("", name, action, recorder_site());
    int result = real_nanosleep(length, left);
    end_unseen();
    return result;
}

static int sleep_for(const struct timespec *length, void *left, void *caller) {
    return is_programs(caller) ? sleep_as("sleep", "sleep", length, left) : real_nanosleep(length, left);
}

EXPORT int nanosleep(const struct timespec *length, void *left) { return sleep_for(length, left, CALLER); }

EXPORT int usleep(u32 length) {
    return sleep_for(&(struct timespec){length / 1000000, length % 1000000 * 1000}, 0, CALLER);
}

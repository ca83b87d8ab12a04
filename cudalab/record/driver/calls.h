// CUPTI's callbacks. Each call is written down before it is made, as journal/intercepted.py lays it out.

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2, NOT_READY = 600, MOST_IDS = 2048, MOST_ARGUMENT_BYTES = 4096 };

// By CUPTI's number for the function.
static struct { const struct row *row; int is_per_thread; } intercepted[MOST_IDS];
static volatile int wants_arguments;

// In native.h.
static void enter_context(const struct callback_data *call), end_if_cut(void);

static __thread struct {
    word values[SLOTS];
    // The runtime's call that it is in, and whether a driver call within that has failed.
    const char *runtime_name;
    int has_failed;
} this_call;

static void read_fields(const struct row *row, const u8 *parameters, int is_exit) {
    for (const struct field *field = row->fields; field->size; field++) {
        if (field->is_result != is_exit) continue;
        const u8 *start = field->through < 0 ? parameters : *(u8 **)(parameters + field->through);
        const u8 *place = start + field->offset;
        this_call.values[field->slot] = !start ? 0 : field->size == 4 ? *(u32 *)place : *(word *)place;
    }
}

static void put_fields(struct line *line, const struct row *row, int is_exit) {
    put(line, "[");
    for (const struct field *field = row->fields; field->size; field++)
        if (field->is_result == is_exit && field->slot > LAST_UNLISTED) put_number(line, this_call.values[field->slot]);
    close_list(line);
}

struct signature { word generation, count, size; struct { word offset, size; } parameters[]; };
static struct table signatures;
// A handle may come to stand for another kernel once a module has been unloaded.
static volatile word generation;

// For a launch of what is no kernel, CUPTI's name for it points nowhere. The system says so, without a crash.
static int is_readable(const char *text) {
    enum { EFAULT = 14 };
    int before = *__errno_location(), is_bad = access(text, 0) && *__errno_location() == EFAULT;
    *__errno_location() = before;
    return !is_bad;
}

static const struct signature *signature_of(word function, const char *symbol) {
    struct signature *known = (void *)look_up(&signatures, function | 1);
    word offset, size, count = 0, current = 2 * generation + wants_arguments;
    if (known && known->generation == current) return known;
    // The handle is of one of two kinds.
    int (*describe)() = wants_arguments ? driver.FuncGetParamInfo : 0;
    if (describe && describe(function, 0ul, &offset, &size)) describe = driver.KernelGetParamInfo;
    while (describe && !describe(function, count, &offset, &size)) count++;
    struct signature *found = calloc(1, sizeof *found + count * sizeof *found->parameters);
    *found = (struct signature){current, count};
    while (count--) describe(function, count, &found->parameters[count].offset, &found->parameters[count].size);
    if (found->count) found->size = found->parameters[found->count - 1].offset + found->parameters[found->count - 1].size;
    struct line line;
    begin(&line, "SymbolSeen"), put_number(&line, function), put_name(&line, is_readable(symbol) ? symbol : "");
    write_line(&line);
    return (void *)store(&signatures, function | 1, (word)found);
}

// Packed as the kernel gets them. Returns their size.
static word pack_arguments(const struct callback_data *call, word *packed) {
    this_thread.in_own_call = 1;
    const struct signature *signature = signature_of(this_call.values[FUNCTION], call->symbol);
    this_thread.in_own_call = 0;
    void **each = (void **)this_call.values[ARGUMENTS], **extra = (void **)this_call.values[EXTRA];
    word size = signature->size;
    if (!size || size > MOST_ARGUMENT_BYTES) return 0;
    memset(packed, 0, size);
    for (word at = 0; each && at < signature->count; at++)
        memcpy((u8 *)packed + signature->parameters[at].offset, each[at], signature->parameters[at].size);
    if (each) return size;
    // Pairs of a key and a value: 1 for the packed arguments, and 2 for a pointer to their size.
    void *given = 0;
    for (; extra && *extra; extra += 2) {
        if (*extra == (void *)1) given = extra[1];
        if (*extra == (void *)2 && *(word *)extra[1] < size) size = *(word *)extra[1];
    }
    if (given) memcpy(packed, given, size);
    return given ? size : 0;
}

static void watch_before(const struct row *row, const word *arguments, word size) {
    word *values = this_call.values, stream = values[STREAM];
    unmute(thread_number());
    if (row->role == LAUNCHES) watch_pointers(arguments, size / 8, stream);
    if (row->role == UNPINS) remove_block(values[ADDRESS]);
    if (row->role == ENDS_CONTEXT) remove_blocks((struct bytes){0, -1});
}

static void watch_after(const struct row *row) {
    word *values = this_call.values, stream = values[STREAM];
    switch (row->role) {
    case COPIES:
        if (values[SIZE]) watch_bytes(values[SOURCE], values[SIZE], WATCH_WRITES, stream);
        if (values[SIZE]) watch_bytes(values[TARGET], values[SIZE], WATCH_ALL, stream);
        break;
    case TOUCHES: watch_pointers(values + LAST_UNLISTED + 1, SLOTS - LAST_UNLISTED - 1, stream); break;
    case LAUNCHES_GRAPH: watch_captured(stream); break;
    case RECORDS: note_record(values[EVENT], stream); break;
    case AWAITS_STREAM: release(stream, -1); break;
    case AWAITS_EVENT: release_recorded(values[EVENT]); break;
    case AWAITS_CONTEXT: release(ANY_STREAM, -1); break;
    case PINS: add_block(values[MADE], values[MADE] + values[SIZE]); break;
    case REGISTERS:
        // The pages at its ends hold other things, which a system call may use.
        add_block((values[ADDRESS] + PAGE - 1) & -(word)PAGE, (values[ADDRESS] + values[SIZE]) & -(word)PAGE);
        break;
    case BEGINS_CAPTURE: pinned.captures++; break;
    default: break;
    }
}

static void enter_driver(const struct row *row, int is_per_thread, const struct callback_data *call) {
    word *values = memset(this_call.values, 0, sizeof this_call.values), arguments[MOST_ARGUMENT_BYTES / 8];
    if (call->context) enter_context(call);
    read_fields(row, call->parameters, 0);
    // Each thread's default stream gets a key that is too small to be a handle.
    if (values[STREAM] == PER_THREAD_STREAM || (!values[STREAM] && is_per_thread)) values[STREAM] = 1 + thread_number();
    else if (values[STREAM] == LEGACY_STREAM) values[STREAM] = 0;
    word size = row->role == LAUNCHES ? pack_arguments(call, arguments) : 0;
    if (row->role == UNLOADS) generation++;
    if (pinned.block_count) LOCKED(watch_before(row, arguments, size));
    if (is_guarding) guard.set_unreported(1);
    struct line line;
    begin_call(&line, "DriverEnter", recorder_site()), put_number(&line, row - rows);
    put_number(&line, call->correlation), put_number(&line, call->context), put_number(&line, values[STREAM]);
    put_fields(&line, row, 0), put_name(&line, this_call.runtime_name);
    if (values[NAME]) put_bytes(&line, (char *)values[NAME], strlen((char *)values[NAME]));
    if (size) put_bytes(&line, arguments, size);
    write_line(&line);
}

static void exit_driver(const struct row *row, const struct callback_data *call) {
    int status = *call->status;
    if (!status) read_fields(row, call->parameters, 1);
    this_call.has_failed |= status != 0;
    has_faulted |= status >= 700 && status < 800;
    if (is_guarding) guard.set_unreported(0);
    if (!status && row->role && row->role != LAUNCHES) LOCKED(watch_after(row));
    if (row->role == ENDS_CAPTURE) LOCKED(pinned.captures -= pinned.captures > 0);
    struct line line;
    begin(&line, "DriverExit"), put_number(&line, thread_number()), put_number(&line, now());
    put_number(&line, status), put_fields(&line, row, 1), write_line(&line);
    end_if_cut();
}

// Only for C++, which may ignore an error. It notes what the driver never hears of, and each look at an error.
static void exit_runtime(const struct callback_data *call) {
    const char *name = call->function;
    if (strncmp(name, "cuda", 4) || !strcmp(name, "cudaCreateChannelDesc")) return;
    int explains = !strncmp(name, "cudaGetError", 12), looks = explains || strstr(name, "LastError");
    int status = explains ? *(int *)call->parameters : *call->status;
    if (!status || status == NOT_READY || (this_call.has_failed && !looks)) return;
    struct line line;
    begin_call(&line, "RuntimeStatus", recorder_site()), put_name(&line, name), put_number(&line, status);
    put_flag(&line, looks), write_line(&line);
}

static void write_correlation(const struct callback_data *call) {
    struct line line;
    begin(&line, "Correlated"), put_number(&line, pthread_self()), put_number(&line, call->correlation);
    write_line(&line);
}

static void on_call(void *unused, int domain, u32 id, const struct callback_data *call) {
    if (!is_recording || this_thread.in_own_call) return;
    this_thread.in_call += call->is_exit ? -1 : 1;
    if (domain == RUNTIME_CALLS) {
        if (call->is_exit) exit_runtime(call);
        this_call.runtime_name = call->is_exit ? 0 : call->function;
        this_call.has_failed = 0;
    } else if (this_thread.in_wrapped_launch) {
        if (!call->is_exit) write_correlation(call);
    } else if (call->is_exit) {
        exit_driver(intercepted[id].row, call);
    } else {
        enter_driver(intercepted[id].row, intercepted[id].is_per_thread, call);
    }
}

// A function's versions end in _v2 and so on, and its forms for the per-thread default stream in _ptsz or _ptds.
static void intercept_calls(void *subscriber) {
    for (u32 id = 1; id < MOST_IDS; id++) {
        const char *name = 0;
        if (cupti.GetCallbackName(DRIVER_CALLS, id, &name) || !name) continue;
        for (const struct row *row = rows; row < rows + LENGTH(rows); row++) {
            word length = strlen(row->name);
            if (strncmp(name, row->name, length)) continue;
            const char *rest = name + length + (strncmp(name + length, "_v", 2) ? 0 : 3);
            if (*rest && strncmp(rest, "_pt", 3)) continue;
            intercepted[id].row = row, intercepted[id].is_per_thread = *rest != 0;
            cupti.EnableCallback(1, subscriber, DRIVER_CALLS, id);
        }
    }
    if (is_native) cupti.EnableDomain(1, subscriber, RUNTIME_CALLS);
}

// Writes records as journal/writer.py does, and carries on from the last of its files.

enum { SEGMENT_BYTES = 2 << 20, LONGEST_TEXT = 8000 };

static const char *folder;
static volatile long *control;
// Whether the journal is open, and whether calls are being written into it.
static volatile int is_open, is_recording;
static struct { mutex lock; char *start; word used, size; int number; } segment;

static void *map_file(const char *name, word size) {
    char path[4200];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    // A sparse file on a full disk would be a bus error later.
    int failed = file < 0 || posix_fallocate(file, 0, size);
    void *start = failed ? 0 : mmap(0, size, READ_AND_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    close(file);
    if (start && start != (void *)-1) return start;
    if (control) control[NO_ROOM] = 1;
    _exit(CANNOT_RUN);
    return 0;
}

static void append(const char *lines, word size) {
    if (!is_open) return;
    pthread_mutex_lock(&segment.lock);
    if (segment.used + size > segment.size) {
        char name[32];
        snprintf(name, sizeof name, "calls.%d", segment.number++);
        if (segment.start) munmap(segment.start, segment.size);
        segment.start = map_file(name, segment.size = SEGMENT_BYTES + size);
        segment.used = 0;
    }
    memcpy(segment.start + segment.used, lines, size);
    segment.used += size;
    pthread_mutex_unlock(&segment.lock);
}

// One record, as an array in JSON. Each value is followed by a comma, which the closing bracket replaces.
struct line { char *end, text[2 * LONGEST_TEXT]; };

static void put(struct line *line, const char *text) {
    while (*text) *line->end++ = *text++;
}

static void put_number(struct line *line, long number) {
    char digits[24], *first = digits + sizeof digits;
    *--first = 0, *--first = ',';
    word left = number < 0 ? -(word)number : number;
    do *--first = '0' + left % 10;
    while (left /= 10);
    if (number < 0) *--first = '-';
    put(line, first);
}

static void put_optional(struct line *line, long number) {
    number < 0 ? put(line, "null,") : put_number(line, number);
}

static void put_flag(struct line *line, int flag) { put(line, flag ? "true," : "false,"); }

// For names that are ASCII.
static void put_name(struct line *line, const char *name) {
    *line->end++ = '"';
    for (char *stop = line->end + LONGEST_TEXT; name && *name && line->end < stop; name++) {
        if (*name == '"' || *name == '\\') *line->end++ = '\\';
        *line->end++ = *name < ' ' || *name > '~' ? '?' : *name;
    }
    put(line, "\",");
}

// In base64.
static void put_bytes(struct line *line, const void *start, word size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const u8 *bytes = start;
    if (size > LONGEST_TEXT) size = LONGEST_TEXT;
    *line->end++ = '"';
    for (word at = 0; at < size; at += 3) {
        u32 bits = bytes[at] << 16 | (at + 1 < size ? bytes[at + 1] << 8 : 0) | (at + 2 < size ? bytes[at + 2] : 0);
        for (int digit = 0; digit < 4; digit++)
            *line->end++ = at + digit <= size ? digits[bits >> 6 * (3 - digit) & 63] : '=';
    }
    put(line, "\",");
}

static void close_list(struct line *line) {
    line->end -= line->end[-1] == ',';
    put(line, "],");
}

static void begin(struct line *line, const char *tag) {
    line->end = line->text;
    put(line, "[\""), put(line, tag), put(line, "\",");
}

static void write_line(struct line *line) {
    close_list(line);
    line->end[-1] = '\n';
    append(line->text, line->end - line->text);
}

static void write_text(const char *tag, const char *text) {
    struct line line;
    begin(&line, tag), put_name(&line, text), write_line(&line);
}

static __thread struct {
    // One more than its number in the journal.
    int number;
    // It is inside a call to CUDA, and inside one that the recorder itself makes.
    int in_call, in_own_call;
    // The last that Python wrote for it is the start of a launch, which needn't be written down again.
    int in_wrapped_launch;
} this_thread;

static int thread_number(void) {
    static int threads;
    static char process[16];
    if (!this_thread.number) {
        this_thread.number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
        // A thread that was given no name has that of the first.
        char name[16] = "";
        pthread_getname_np(pthread_self(), this_thread.number == 1 ? process : name, sizeof name);
        struct line line;
        begin(&line, "ThreadSeen"), put_number(&line, this_thread.number - 1), put_number(&line, pthread_self());
        put_name(&line, strcmp(name, process) ? name : ""), put_flag(&line, 0), write_line(&line);
    }
    return this_thread.number - 1;
}

// For the records that begin with a thread, a site and the time.
static void begin_call(struct line *line, const char *tag, int site) {
    int thread = thread_number();
    begin(line, tag), put_number(line, thread), put_optional(line, site), put_number(line, now());
}

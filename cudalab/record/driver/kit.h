// What <cudalab/kit.h> and <cudalab/exercise.h> look for in a C++ program's process.

EXPORT void cudalab_host_work(const char *name, long nanoseconds) {
    struct timespec length = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    is_open ? sleep_as("work", name, &length, 0) : real_nanosleep(&length, 0);
}

// With a line, an expectation failed. Without, the program asked for an input that isn't there.
EXPORT void cudalab_failed(const char *message, long number) {
    if (!is_open) return;
    struct line line;
    begin(&line, "Raised"), put_name(&line, message), put_flag(&line, number != 0), put(&line, "null,");
    put_number(&line, number), write_line(&line);
}

EXPORT void cudalab_solve_called(const char *unused, long number) {
    struct line line;
    if (is_open && !number) begin(&line, "SolveCalled"), put_number(&line, now()), write_line(&line);
}

EXPORT void cudalab_solve_returned(const char *unused, long number) {
    struct line line;
    if (is_open) begin(&line, "SolveReturned"), put_number(&line, now()), write_line(&line);
}

// An exercise's `main`: it reads the inputs, calls `solve`, and writes down the answer.
// classroom/arrays.py is the other end of both files. It needs only C's library, so no libc++ has to be built.
#pragma once

#include <cudalab/kit.h>
#include <string.h>

namespace kit {

// One of the inputs. It is in pageable memory, row after row.
template <class T> struct Array {
    T *data;
    int size, shape[4];
    T &operator[](size_t index) const { return data[index]; }
};

namespace detail {

struct Header { char name[64], type[8]; long long size, shape[4]; };

// As numpy writes it: "i4" for an int.
template <class T> void name_type(char *type) {
    snprintf(type, sizeof Header::type, "%c%d", T(0.5) != T(0) && T(2) != T(1) ? 'f' : T(-1) < T(0) ? 'i' : 'u',
             (int)sizeof(T));
}

// C++'s name for such a type.
inline const char *spell_type(const char *type) {
    const char *const names[][2] = {
        {"i1", "int8_t"}, {"i2", "short"}, {"i4", "int"}, {"i8", "long long"}, {"u1", "unsigned char"},
        {"u2", "unsigned short"}, {"u4", "unsigned"}, {"u8", "unsigned long long"}, {"f4", "float"}, {"f8", "double"},
    };
    for (auto &each : names)
        if (!strcmp(each[0], type)) return each[1];
    return type;
}

[[noreturn]] inline void fail(const char *format, const char *first, const char *second = "", const char *third = "") {
    char message[256];
    snprintf(message, sizeof message, format, first, second, third);
    fprintf(stderr, "%s\n", message);
    notify("cudalab_failed", message, 0);
    exit(1);
}

}  // namespace detail

struct Inputs {
    // A fresh copy. T must be the type that the task gives.
    template <class T> Array<T> get(const char *name) const {
        FILE *file = fopen(path, "rb");
        detail::Header header;
        while (file && fread(&header, sizeof header, 1, file) && strcmp(header.name, name))
            fseek(file, header.size * atoi(header.type + 1), SEEK_CUR);
        if (!file || feof(file)) detail::fail("there is no input called \"%s\"", name);
        char wanted[sizeof header.type];
        detail::name_type<T>(wanted);
        if (strcmp(wanted, header.type))
            detail::fail("the input \"%s\" holds `%s`, and was asked for as `%s`", name, detail::spell_type(header.type),
                         detail::spell_type(wanted));
        Array<T> array{(T *)malloc(header.size * sizeof(T)), (int)header.size};
        for (int axis = 0; axis < 4; axis++) array.shape[axis] = header.shape[axis];
        if (fread(array.data, sizeof(T), header.size, file) != (size_t)header.size)
            detail::fail("the input \"%s\" is cut short", name);
        fclose(file);
        return array;
    }

    const char *path;
};

// Each `set` copies the values at once, from the host's memory.
struct Answer {
    template <class T> void set(const char *name, const T *values, size_t count) const {
        detail::Header header{};
        snprintf(header.name, sizeof header.name, "%d/%s", call, name);
        detail::name_type<T>(header.type);
        header.size = header.shape[0] = count;
        // In one go, since writing to a file would give late work the time to end.
        T *copy = (T *)memcpy(malloc(count * sizeof(T) + 1), values, count * sizeof(T));
        fwrite(&header, sizeof header, 1, file), fwrite(copy, sizeof(T), count, file);
        if (prints) {
            printf(strcmp(name, "answer") ? "solve gave \"%s\":" : "solve gave:", name);
            for (size_t at = 0; at < count && at < 12; at++) printf(" %.10g", (double)copy[at]);
            puts(count > 12 ? " ..." : "");
        }
        free(copy);
    }
    template <class T> void set(const volatile T *values, size_t count) const { set("answer", values, count); }
    template <class T> void set(const char *name, const volatile T *values, size_t count) const {
        set(name, (const T *)values, count);
    }
    template <class T> void set(const char *name, T number) const { set(name, &number, 1); }

    FILE *file;
    int call;
    bool prints;
};

}  // namespace kit

void solve(kit::Inputs inputs, kit::Answer answer);

int main(int count, char **arguments) {
    FILE *file = count == 5 ? fopen(arguments[2], "wb") : NULL;
    if (!file) return fprintf(stderr, "This is an exercise. Run it with `cudalab check` or `cudalab trace`.\n"), 2;
    // So that starting CUDA is no part of what `solve` does.
    cudaFree(0);
    for (int call = 0; call < atoi(arguments[3]); call++) {
        kit::detail::notify("cudalab_solve_called", "", call);
        solve({arguments[1]}, {file, call, atoi(arguments[4]) != 0});
        // An empty name says that it returned.
        kit::detail::Header end{};
        fwrite(&end, sizeof end, 1, file), fflush(file);
    }
    fclose(file);
    // The answer is written. As at the end of a Python program, what is still queued gets to run.
    kit::detail::notify("cudalab_solve_returned", "", 0);
    cudaDeviceSynchronize();
    return 0;
}

// What lab programs need and CUDA lacks. They also work when built by plain nvcc, with this folder's parent in -I.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#ifndef CUDALAB_SIMULATED
#include <dlfcn.h>
#include <unistd.h>
#endif

namespace kit {

namespace detail {

// Tells the simulator, or the recorder if it is loaded. Returns whether either heard.
inline bool notify(const char *event, const char *text, long long number) {
#ifdef CUDALAB_SIMULATED
    return __cudalab_call(event, text, number), true;
#else
    auto listener = (void (*)(const char *, long long))dlsym(RTLD_DEFAULT, event);
    if (listener) listener(text, number);
    return listener;
#endif
}

}  // namespace detail

// Keeps a kernel's thread busy by the clock, so it lasts as long on any GPU.
__device__ inline void work_for(double ms) {
    unsigned long long ns = ms * 1e6, start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

// Stands in for `ms` milliseconds of work on this host thread. Timelines show it under `name`.
inline void host_work(const char *name, double ms) {
    [[maybe_unused]] bool is_done = detail::notify("cudalab_host_work", name, ms * 1e6);
#ifndef CUDALAB_SIMULATED
    if (!is_done) usleep(ms * 1e3);
#endif
}

// Ends the program as `wrong` unless the condition holds. An assert would abort, and lose the GPU's last times.
inline void expect(bool condition, const char *message, int line = __builtin_LINE()) {
    if (condition) return;
    fprintf(stderr, "%s\n", message);
    detail::notify("cudalab_failed", message, line);
    exit(1);
}

}  // namespace kit

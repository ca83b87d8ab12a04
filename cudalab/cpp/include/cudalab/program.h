// What nvcc gives a whole program without an #include: the kernels' prelude, much of C's library, the runtime.
#pragma once

#define CUDALAB_SIMULATED
#define CUDALAB_HAS_LIBC
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cudalab/prelude.h>

// After the prelude, so that std has the kernels' overloads too.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <utility>

#include <cuda_runtime.h>

// clang has these only for HIP. instrument.py knows them by the section.
#ifdef __CUDA_ARCH__
#define __managed__ __device__
#else
#define __managed__ __device__ __attribute__((section("__DATA,managed")))
#endif

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rcbrt(double x) { return 1 / cbrt(x); }
inline float rcbrtf(float x) { return 1 / cbrtf(x); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return normcdf((double)x); }
CUDALAB_INLINE void *operator new(size_t, void *place) noexcept { return place; }

// As much of CUDA as the kernels use, so that their source runs unchanged on the host.
//
// The threads of a block are fibers that take turns. With REAL_THREADS they are the system's, for
// ThreadSanitizer. There only a barrier orders memory: as on a card, a shuffle or an atomic does not.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <math.h>
#include <utility>

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __align__(bytes)
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __clzll(x) ((x) ? __builtin_clzll(x) : 64)

struct Position { unsigned x; };
static Position blockIdx;
extern "C" { alignas(16) unsigned char shared[256 * 1024]; }

#ifdef REAL_THREADS
#include <pthread.h>
#include <sched.h>
static thread_local Position threadIdx;
static void let_others_run() { sched_yield(); }
#else
#include <csetjmp>
#include <ucontext.h>
static Position threadIdx;
static void let_others_run();
#endif

// Returns once `count` threads have come, without ordering any memory.
static void meet(uint64_t* arrivals, unsigned count) {
  uint64_t all = (__atomic_fetch_add(arrivals, 1, __ATOMIC_RELAXED) / count + 1) * count;
  while (__atomic_load_n(arrivals, __ATOMIC_RELAXED) < all) let_others_run();
}

static uint64_t warp_arrivals[32], offers[2][1024];
static unsigned shuffles[1024];

template <class T> T __shfl_sync(unsigned, T value, unsigned lane) {
  unsigned me = threadIdx.x;
  uint64_t word = 0, *offered = offers[shuffles[me]++ % 2];
  memcpy(&word, &value, sizeof value);
  __atomic_store_n(offered + me, word, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);  // for the processor: ThreadSanitizer ignores fences
  meet(warp_arrivals + me / 32, 32);
  word = __atomic_load_n(offered + me / 32 * 32 + lane, __ATOMIC_RELAXED);
  memcpy(&value, &word, sizeof value);
  return value;
}

template <class T, class Change> void atomically(T* place, Change change) {
  T old = __atomic_load_n(place, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(place, &old, change(old), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}
template <class T> void atomicAdd(T* place, T x) { __atomic_fetch_add(place, x, __ATOMIC_RELAXED); }
template <class T> void atomicMin(T* place, T x) { atomically(place, [=](T y) { return x < y ? x : y; }); }
template <class T> void atomicMax(T* place, T x) { atomically(place, [=](T y) { return x > y ? x : y; }); }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
#define sinpi(x) sin(M_PI * remainder(x, 2))
#define cospi(x) cos(M_PI * remainder(x, 2))
#define sinpif sinpi
#define cospif cospi
inline double erfinv(double y) {
  if (!(fabs(y) < 1)) return fabs(y) == 1 ? y * INFINITY : NAN;
  // Winitzki's approximation, then Newton's method.
  double l = log1p(-y * y), c = 2 / (M_PI * 0.147) + l / 2, x = sqrt(fmax(sqrt(c * c - l / 0.147) - c, 0));
  for (int step = 0; step < 4; step++)
    x -= (x < 0.5 ? erf(x) - fabs(y) : 1 - fabs(y) - erfc(x)) * exp(x * x) / M_2_SQRTPI;
  return copysign(x, y);
}
inline float erfinvf(float y) { return erfinv(y); }
#define lgamma(x) ([](double y) { int sign; return lgamma_r(y, &sign); })(x)
#define lgammaf lgamma

static void __syncthreads();
#include "kernel.cu"

static void** pointers;
template <class... Pointer, size_t... n> void enter(void (*kernel)(Pointer...), std::index_sequence<n...>) {
  kernel((Pointer)pointers[n]...);
}
template <class... Pointer> void enter(void (*kernel)(Pointer...)) {
  enter(kernel, std::index_sequence_for<Pointer...>());
}

#ifdef REAL_THREADS

// Two in turn: ThreadSanitizer would let a thread that is already at the next barrier order memory
// for one that has not yet left this one.
static pthread_barrier_t barriers[2];
static thread_local unsigned barriers_passed;
static void __syncthreads() { pthread_barrier_wait(barriers + barriers_passed++ % 2); }

static void run_block(bool) {
  pthread_t threads[THREADS];
  for (auto& barrier : barriers) pthread_barrier_init(&barrier, nullptr, THREADS);
  auto run = [](void* number) -> void* { threadIdx.x = (size_t)number; enter(fused); return nullptr; };
  for (size_t t = 0; t < THREADS; t++) pthread_create(threads + t, nullptr, run, (void*)t);
  for (auto thread : threads) pthread_join(thread, nullptr);
  for (auto& barrier : barriers) pthread_barrier_destroy(&barrier);
}

#else

static jmp_buf scheduler, fibers[THREADS];
static uint64_t block_arrivals;
static unsigned finished;
static void let_others_run() { if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1); }
static void __syncthreads() { meet(&block_arrivals, THREADS); }

static void fiber() {
  enter(fused);
  finished++;
  while (true) let_others_run();
}

static void take_turn(bool first) {
  constexpr size_t STACK = 256 * 1024;
  static char* stacks = (char*)malloc(STACK * THREADS);
  static ucontext_t start;
  if (_setjmp(scheduler)) return;
  if (!first) _longjmp(fibers[threadIdx.x], 1);
  getcontext(&start);
  start.uc_stack = {};
  start.uc_stack.ss_sp = stacks + threadIdx.x * STACK;
  start.uc_stack.ss_size = STACK - threadIdx.x % 64 * 64;
  makecontext(&start, fiber, 0);
  setcontext(&start);
}

// A warp goes on until all its threads wait at a barrier, so it gets as far ahead as a real one can.
static void run_block(bool backward) {
  static bool begun[THREADS];
  memset(begun, 0, sizeof begun);
  for (finished = 0; finished < THREADS;)
    for (unsigned warp = 0; warp < THREADS / 32; warp++) {
      uint64_t *shuffled = warp_arrivals + (backward ? THREADS / 32 - 1 - warp : warp), before;
      do {
        before = *shuffled;
        for (unsigned t = 32 * warp; t < 32 * warp + 32; t++) {
          threadIdx.x = backward ? THREADS - 1 - t : t;
          take_turn(!std::exchange(begun[t], true));
        }
      } while (*shuffled != before);
    }
}

#endif

extern "C" void launch(void** given, unsigned blocks, size_t shared_bytes, bool backward) {
  pointers = given;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    memset(shared, 0xA5, shared_bytes + 64);
    run_block(backward);
    for (size_t past = shared_bytes; past < shared_bytes + 64; past++)
      if (shared[past] != 0xA5) abort();
  }
}

#ifdef REAL_THREADS
#include <cstdio>

// Reads the blocks, the shared bytes, the number of buffers, then each buffer after its size.
int main() {
  uint64_t head[3], sizes[512];
  void* buffers[512];
  fread(head, sizeof head, 1, stdin);
  for (size_t n = 0; n < head[2]; n++) {
    fread(sizes + n, sizeof *sizes, 1, stdin);
    fread(buffers[n] = malloc(sizes[n]), 1, sizes[n], stdin);
  }
  launch(buffers, head[0], head[1], false);
  for (size_t n = 0; n < head[2]; n++) fwrite(buffers[n], 1, sizes[n], stdout), free(buffers[n]);
}
#endif

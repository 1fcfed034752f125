// XLA's arithmetic where C's differs from it or is undefined.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define INLINE static __device__ __forceinline__

template <class To, class From> INLINE To bit_cast(From x) {
  union { From from; To to; } both = {x};
  return both.to;
}

// A NaN wins.
template <class T> INLINE T most(T a, T b) { return a > b || a != a ? a : b; }
template <class T> INLINE T least(T a, T b) { return a < b || a != a ? a : b; }

template <class T> INLINE bool is_minus_one(T x) { return (T)-1 < 0 && x == (T)-1; }
template <class T> INLINE T quotient(T a, T b) {
  return b == 0 ? (T)-1 : is_minus_one(b) ? (T)(0 - (u64)a) : (T)(a / b);
}
template <class T> INLINE T modulo(T a, T b) { return b == 0 ? a : is_minus_one(b) ? 0 : (T)(a % b); }

template <class T, class Real> INLINE T saturate(Real x, T low, T high) {
  return x != x ? 0 : x <= (Real)low ? low : x >= (Real)high ? high : (T)x;
}

// Integers that put -NaN first, -0 before 0, and NaN last.
INLINE i32 total_order(f32 x) { i32 n = bit_cast<i32>(x); return n < 0 ? n ^ (~0U >> 1) : n; }
INLINE i64 total_order(f64 x) { i64 n = bit_cast<i64>(x); return n < 0 ? n ^ (~0ULL >> 1) : n; }

INLINE int count_ones(u32 x) { return __popc(x); }
INLINE int count_ones(u64 x) { return __popcll(x); }

INLINE void add_atomically(i64* total, i64 x) { atomicAdd((u64*)total, (u64)x); }
template <class T> INLINE void add_atomically(T* total, T x) { atomicAdd(total, x); }

// Every lane of the warp must call it. The lane's number counts modulo 32.
template <class T> INLINE T from_lane(T x, u32 lane) { return (T)__shfl_sync(~0U, +x, lane % 32); }

// The block's threads share the elements. Element 0 falls to thread `first`, so that small stages
// with no barrier between them run in different warps.
#define EACH(count, first) \
  _Pragma("unroll 1") for (u32 i = (threadIdx.x - first) % THREADS; i < count; i += THREADS)

// A stand-in for libcusolver. It checks what cuSOLVER demands and LAPACK does not, and then has the
// OpenBLAS that Millrace has loaded compute on a stand-in stream. Its vectors get the other sign.
#include <dlfcn.h>

#include <algorithm>
#include <complex>

#include "stand_in.h"

#define EXPORT extern "C" int

namespace {
const int COLUMN_MAJOR = 102;

struct Handle : Object {
  using Object::Object;
  Stream* stream = nullptr;
};

int status(int driver) { return driver < 20 ? driver : 6; }

// A size that depends on the problem, so that a workspace for another is refused.
int workspaceFor(int m, int n) { return 3 * m + n + 1; }

char triangle(int fill) { return fill == 0 ? 'L' : 'U'; }

template <typename T, char LETTER>
struct Solver {
  template <typename U>
  static U* array(const Handle& handle, uint64_t address, long count) {
    return count == 0 ? nullptr : (U*)translate(handle.gpu, address, count * sizeof(U), sizeof(U));
  }

  template <typename... Arguments>
  static int lapack(const char* name, Arguments... arguments) {
    void* library = dlopen("libopenblas.so.0", RTLD_NOLOAD | RTLD_LAZY);
    require(library, "OpenBLAS is not loaded");
    const std::string symbol = std::string("LAPACKE_") + LETTER + name;
    return ((int (*)(int, Arguments...))dlsym(library, symbol.c_str()))(COLUMN_MAJOR, arguments...);
  }

  static void negate(T* values, long count) {
    for (long i = 0; i < count; i++) values[i] = -values[i];
  }

  static int size(const char* function, Handle* handle, int m, int n, int* count) {
    return status(guarded(function, CONTEXT, [&] { check(handle), *count = workspaceFor(m, n); }));
  }

  // The body gets the matrix, and gives the status.
  static int run(const char* function, Handle* handle, int m, int n, uint64_t a, int lda, uint64_t work, int count,
                 uint64_t info, bool isAllowed, std::function<int(const Handle&, T*)> body) {
    return status(guarded(function, CONTEXT, [&] {
      check(handle);
      require(handle->stream, "the solver has no stream");
      require(isAllowed && m > 0 && n > 0 && lda >= m, "cuSOLVER refuses these arguments");
      require(count >= workspaceFor(m, n), "the workspace is too small");
      enqueue(handle->stream, [=, own = *handle] {
        memset((void*)array<T>(own, work, count), 0xff, count * sizeof(T));
        *array<int>(own, info, 1) = body(own, array<T>(own, a, (long)lda * n));
      });
    }));
  }
};

using S = Solver<float, 's'>;
using D = Solver<double, 'd'>;
using C = Solver<std::complex<float>, 'c'>;
using Z = Solver<std::complex<double>, 'z'>;
}  // namespace

#define GUARDED(...) return status(guarded(__func__, CONTEXT, [&] { __VA_ARGS__; }))

EXPORT cusolverDnCreate(Handle** handle) { GUARDED(*handle = new Handle("cuSOLVER handle")); }
EXPORT cusolverDnDestroy(Handle* handle) { GUARDED(release(handle)); }
EXPORT cusolverDnSetStream(Handle* handle, Stream* stream) { GUARDED(check(handle), handle->stream = stream); }

#define ROUTINES(L, T, Real, EVD, GQR) \
  EXPORT cusolverDn##L##EVD##_bufferSize(Handle* h, int, int, int n, uint64_t, int, uint64_t, int* count) { \
    return L::size(__func__, h, n, n, count); \
  } \
  EXPORT cusolverDn##L##EVD(Handle* h, int job, int fill, int n, uint64_t a, int lda, uint64_t w, uint64_t work, int count, uint64_t info) { \
    return L::run(__func__, h, n, n, a, lda, work, count, info, (job | fill) <= 1, [=](const Handle& own, T* matrix) { \
      const int result = L::lapack(#EVD, job ? 'V' : 'N', triangle(fill), n, matrix, lda, L::array<Real>(own, w, n)); \
      return L::negate(matrix, (long)lda * n), result; \
    }); \
  } \
  EXPORT cusolverDn##L##gesvd_bufferSize(Handle* h, int m, int n, int* count) { return L::size(__func__, h, m, n, count); } \
  EXPORT cusolverDn##L##gesvd(Handle* h, signed char jobu, signed char jobvt, int m, int n, uint64_t a, int lda, uint64_t s, \
                              uint64_t u, int ldu, uint64_t vt, int ldvt, uint64_t work, int count, uint64_t, uint64_t info) { \
    const long lefts = (long)ldu * (jobu == 'A' ? m : jobu == 'S' ? n : 0), rights = jobu == 'N' ? 0 : (long)ldvt * n; \
    const bool isAllowed = m >= n && jobu == jobvt && ldu >= m && ldvt >= n; \
    return L::run(__func__, h, m, n, a, lda, work, count, info, isAllowed, [=](const Handle& own, T* matrix) { \
      T *left = L::array<T>(own, u, lefts), *right = L::array<T>(own, vt, rights); \
      const int result = L::lapack("gesdd", (char)jobu, m, n, matrix, lda, L::array<Real>(own, s, n), left, ldu, right, ldvt); \
      return L::negate(left, lefts), L::negate(right, rights), result; \
    }); \
  } \
  EXPORT cusolverDn##L##getrf_bufferSize(Handle* h, int m, int n, uint64_t, int, int* count) { return L::size(__func__, h, m, n, count); } \
  EXPORT cusolverDn##L##getrf(Handle* h, int m, int n, uint64_t a, int lda, uint64_t work, uint64_t pivots, uint64_t info) { \
    return L::run(__func__, h, m, n, a, lda, work, workspaceFor(m, n), info, true, [=](const Handle& own, T* matrix) { \
      return L::lapack("getrf", m, n, matrix, lda, L::array<int>(own, pivots, std::min(m, n))); \
    }); \
  } \
  EXPORT cusolverDn##L##potrf_bufferSize(Handle* h, int, int n, uint64_t, int, int* count) { return L::size(__func__, h, n, n, count); } \
  EXPORT cusolverDn##L##potrf(Handle* h, int fill, int n, uint64_t a, int lda, uint64_t work, int count, uint64_t info) { \
    return L::run(__func__, h, n, n, a, lda, work, count, info, fill <= 1, \
                  [=](const Handle&, T* matrix) { return L::lapack("potrf", triangle(fill), n, matrix, lda); }); \
  } \
  EXPORT cusolverDn##L##geqrf_bufferSize(Handle* h, int m, int n, uint64_t, int, int* count) { return L::size(__func__, h, m, n, count); } \
  EXPORT cusolverDn##L##geqrf(Handle* h, int m, int n, uint64_t a, int lda, uint64_t tau, uint64_t work, int count, uint64_t info) { \
    return L::run(__func__, h, m, n, a, lda, work, count, info, true, [=](const Handle& own, T* matrix) { \
      return L::lapack("geqrf", m, n, matrix, lda, L::array<T>(own, tau, std::min(m, n))); \
    }); \
  } \
  EXPORT cusolverDn##L##GQR##_bufferSize(Handle* h, int m, int n, int, uint64_t, int, uint64_t, int* count) { \
    return L::size(__func__, h, m, n, count); \
  } \
  EXPORT cusolverDn##L##GQR(Handle* h, int m, int n, int k, uint64_t a, int lda, uint64_t tau, uint64_t work, int count, uint64_t info) { \
    return L::run(__func__, h, m, n, a, lda, work, count, info, m >= n && n >= k, \
                  [=](const Handle& own, T* matrix) { return L::lapack(#GQR, m, n, k, matrix, lda, L::array<T>(own, tau, k)); }); \
  }

ROUTINES(S, float, float, syevd, orgqr)
ROUTINES(D, double, double, syevd, orgqr)
ROUTINES(C, std::complex<float>, float, heevd, ungqr)
ROUTINES(Z, std::complex<double>, double, heevd, ungqr)

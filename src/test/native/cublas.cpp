// A stand-in for libcublas: plain column-major products, queued on a stand-in stream.
#include <immintrin.h>

#include <bit>
#include <vector>

#include "stand_in.h"

#define EXPORT extern "C" int

namespace {
enum Type { F32 = 0, F64 = 1, F16 = 2, C64 = 4, C128 = 5, BF16 = 14 };
enum Compute { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_TF32 = 77 };

struct Handle : Object {
  using Object::Object;
  Stream* stream = nullptr;
  uint64_t workspace = 0, workspaceBytes = 0;
};

struct Matrix {
  uint64_t address;
  int type, leading;
  long stride;
  int rows, columns;
  bool transposed;

  int parts() const { return type == C64 || type == C128 ? 2 : 1; }
  int partBytes() const { return type == F64 || type == C128 ? 8 : type == F16 || type == BF16 ? 2 : 4; }
  int bytes() const { return parts() * partBytes(); }
  long position(long row, long column) const { return transposed ? row * leading + column : column * leading + row; }

  char* locate(const Gpu* gpu, int batch, bool indirect) const {
    const uint64_t start =
        indirect ? *(uint64_t*)translate(gpu, address + 8 * batch, 8, 8) : address + batch * stride * bytes();
    return translate(gpu, start, (position(rows - 1, columns - 1) + 1) * bytes(), indirect ? 16 : bytes());
  }

  // The real or the imaginary parts, row by row.
  std::vector<double> read(const char* data, int part, bool tf32) const {
    std::vector<double> values;
    for (long n = 0; n < (long)rows * columns; n++) {
      const long at = position(n / columns, n % columns) * parts() + part;
      values.push_back(partBytes() == 8 ? ((double*)data)[at]
                       : type == F16    ? _cvtsh_ss(((uint16_t*)data)[at])
                       : type == BF16   ? std::bit_cast<float>((uint32_t)((uint16_t*)data)[at] << 16)
                                        : std::bit_cast<float>(((uint32_t*)data)[at] & (tf32 ? ~0x1fffu : ~0u)));
    }
    return values;
  }

  void write(char* data, int part, const std::vector<double>& values) const {
    for (long n = 0; n < (long)rows * columns; n++) {
      const long at = position(n / columns, n % columns) * parts() + part;
      const float single = values[n];
      const uint32_t bits = std::bit_cast<uint32_t>(single);
      if (partBytes() == 8) ((double*)data)[at] = values[n];
      if (partBytes() == 4) ((float*)data)[at] = single;
      if (type == F16) ((uint16_t*)data)[at] = _cvtss_sh(single, 0);
      if (type == BF16) ((uint16_t*)data)[at] = single != single ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
  }
};

void multiply(const Gpu* gpu, const Matrix& a, const Matrix& b, const Matrix& c, int batch, bool indirect, bool tf32) {
  std::vector<double> sums[2];
  for (auto& sum : sums) sum.resize((long)c.rows * c.columns);
  for (int left = 0; left < a.parts(); left++) {
    for (int right = 0; right < b.parts(); right++) {
      const auto x = a.read(a.locate(gpu, batch, indirect), left, tf32);
      const auto y = b.read(b.locate(gpu, batch, indirect), right, tf32);
      double* sum = sums[left ^ right].data();
      for (long n = 0; n < (long)x.size(); n++) {
        const double factor = left & right ? -x[n] : x[n];
        const long row = n / a.columns * c.columns, depth = n % a.columns * c.columns;
        for (int j = 0; j < c.columns; j++) sum[row + j] += factor * y[depth + j];
      }
    }
  }
  for (int part = 0; part < c.parts(); part++) c.write(c.locate(gpu, batch, indirect), part, sums[part]);
}

// Turns a driver's status into cuBLAS's own; the small ones can be injected as they are.
int status(int driver) { return driver < 20 ? driver : 13; }

int gemm(const char* function, Handle* handle, Matrix a, Matrix b, Matrix c, const void* alpha,
         const void* beta, int count, int compute, bool indirect) {
  return status(guarded(function, CONTEXT, [&] {
    check(handle);
    const bool wide = a.partBytes() == 8;
    require(a.type == b.type && (c.type == a.type || (c.type == F32 && a.bytes() == 2)), "the types do not go together");
    require(wide ? compute == COMPUTE_64F : compute == COMPUTE_32F || (compute == COMPUTE_TF32 && a.type == F32), "wrong compute type");
    for (int part = 0; part < a.parts(); part++) {
      require(wide ? ((double*)alpha)[part] == 1 - part && ((double*)beta)[part] == 0
                   : ((float*)alpha)[part] == 1 - part && ((float*)beta)[part] == 0, "only C = A B is known");
    }
    for (const Matrix& m : {a, b, c}) {
      require(m.rows > 0 && m.columns > 0 && m.leading >= (m.transposed ? m.columns : m.rows), "a leading dimension is too small");
    }
    require(handle->workspaceBytes || !isCapturing(handle->stream), "a captured product needs a workspace");
    enqueue(handle->stream, [=, own = *handle] {
      memset(translate(own.gpu, own.workspace, own.workspaceBytes, 256), 0xff, std::min<uint64_t>(own.workspaceBytes, 1 << 16));
      for (int batch = 0; batch < count; batch++) multiply(own.gpu, a, b, c, batch, indirect, compute == COMPUTE_TF32);
    });
  }));
}
}  // namespace

#define GUARDED(...) return status(guarded(__func__, CONTEXT, [&] { __VA_ARGS__; }))

EXPORT cublasCreate_v2(Handle** handle) {
  GUARDED({
    requireNoCapture();
    *handle = new Handle("cuBLAS handle");
    require(CUDA_MAJOR < 13 || (*handle)->gpu->architecture != 70, "cuBLAS 13 does not run on sm_70");
  });
}

EXPORT cublasDestroy_v2(Handle* handle) { GUARDED(release(handle)); }
EXPORT cublasSetMathMode(Handle* handle, int) { GUARDED(check(handle)); }
EXPORT cublasSetStream_v2(Handle* handle, Stream* stream) { GUARDED(check(handle), handle->stream = stream); }

EXPORT cublasSetWorkspace_v2(Handle* handle, uint64_t address, uint64_t bytes) {
  GUARDED(check(handle), handle->workspace = address, handle->workspaceBytes = bytes);
}

EXPORT cublasGemmStridedBatchedEx(Handle* handle, int opA, int opB, int m, int n, int k, const void* alpha,
                                  uint64_t a, int typeA, int lda, long strideA, uint64_t b, int typeB, int ldb, long strideB,
                                  const void* beta, uint64_t c, int typeC, int ldc, long strideC, int count, int compute, int) {
  return gemm(__func__, handle, {a, typeA, lda, strideA, m, k, opA != 0}, {b, typeB, ldb, strideB, k, n, opB != 0},
              {c, typeC, ldc, strideC, m, n, false}, alpha, beta, count, compute, false);
}

EXPORT cublasGemmBatchedEx(Handle* handle, int opA, int opB, int m, int n, int k, const void* alpha,
                           uint64_t a, int typeA, int lda, uint64_t b, int typeB, int ldb,
                           const void* beta, uint64_t c, int typeC, int ldc, int count, int compute, int) {
  return gemm(__func__, handle, {a, typeA, lda, 0, m, k, opA != 0}, {b, typeB, ldb, 0, k, n, opB != 0},
              {c, typeC, ldc, 0, m, n, false}, alpha, beta, count, compute, true);
}

EXPORT cublasGemmEx(Handle* handle, int opA, int opB, int m, int n, int k, const void* alpha,
                    uint64_t a, int typeA, int lda, uint64_t b, int typeB, int ldb,
                    const void* beta, uint64_t c, int typeC, int ldc, int compute, int) {
  return gemm(__func__, handle, {a, typeA, lda, 0, m, k, opA != 0}, {b, typeB, ldb, 0, k, n, opB != 0},
              {c, typeC, ldc, 0, m, n, false}, alpha, beta, 1, compute, false);
}
